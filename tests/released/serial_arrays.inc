! The body of a subroutine that makes each call on arrays of kind wp, by position and by keyword.
real(wp) :: x(1, 5), lists(1, 3, 3), scalars(1, 4), d(2, 1), x3(5, 1, 1), x4(5, 1, 1, 1)
real(wp), parameter :: two = 2, target_values(1) = 4
integer(int64) :: found1(3), found3(3, 1, 1, 2), found4(3, 1, 1, 1, 2), best1, best3(1, 1), best4(1, 1, 1)
type(topk_partial) :: partial, other

x(1, :) = real(ROW, wp)
call ok(topk_select(context, x, indices, lists(:, :, 1), lists(:, :, 2), lists(:, :, 3), scalars(:, 1), &
  scalars(:, 2), argmax, scalars(:, 3), scalars(:, 4), ranks, 3, 2, two, .true., .false., targets, 1_int64, ids))
call check_results(real(lists, real64), real(scalars, real64))
lists = 0; scalars = 0
call ok(topk_select(context=context, x=x, indices=indices, values=lists(:, :, 1), probabilities=lists(:, :, 2), &
  log_probabilities=lists(:, :, 3), logsumexp=scalars(:, 1), entropy=scalars(:, 2), argmax=argmax, &
  argmax_value=scalars(:, 3), target_log_probability=scalars(:, 4), target_rank=ranks, k=3, dim=2, &
  temperature=two, smallest=.true., renormalize=.false., targets=targets, first_column=11_int64))
call check_results(real(lists, real64), real(scalars, real64))
call ok(topk_select(context, x, probabilities=lists(:, :2, 1), dim=2, smallest=.true., renormalize=.true., column_ids=ids))
call check(all(abs(lists(:, :2, 1) - 0.5) < 1e-5), 'renormalize')

call ok(topk_argmax(context, x, argmax, scalars(:, 1), 2, .true., 1_int64, ids))
call check_argmax(real(scalars(:, 1), real64))
call ok(topk_argmax(context=context, x=x, argmax=argmax, argmax_value=scalars(:, 2), dim=2, smallest=.true., &
  first_column=1_int64, column_ids=ids))
call check_argmax(real(scalars(:, 2), real64))

call ok(topk_partial_create(context, partial, x, EVERY_OUTPUT, 3, 2, two, .true., .false.))
call ok(topk_partial_create(context=context, partial=other, mold=x, wanted=EVERY_OUTPUT, k=3, dim=2, &
  temperature=two, smallest=.true., renormalize=.false.))
call ok(topk_partial_add(partial, x(:, :2), 1_int64, ids(:2), 2, targets, target_values))
call ok(topk_partial_add(partial=other, x=x(:, 3:), first_column=1_int64, column_ids=ids(3:), dim=2, &
  targets=targets, target_values=target_values))
call ok(topk_partial_merge(partial=partial, other=other))
lists = 0; scalars = 0
call ok(topk_partial_finish(partial, x, indices, lists(:, :, 1), lists(:, :, 2), lists(:, :, 3), scalars(:, 1), &
  scalars(:, 2), argmax, scalars(:, 3), scalars(:, 4), ranks, 2))
call check_results(real(lists, real64), real(scalars, real64))
lists = 0; scalars = 0
call ok(topk_partial_finish(partial=partial, mold=x, indices=indices, values=lists(:, :, 1), &
  probabilities=lists(:, :, 2), log_probabilities=lists(:, :, 3), logsumexp=scalars(:, 1), entropy=scalars(:, 2), &
  argmax=argmax, argmax_value=scalars(:, 3), target_log_probability=scalars(:, 4), target_rank=ranks, dim=2))
call check_results(real(lists, real64), real(scalars, real64))
call topk_partial_destroy(partial=partial)
call topk_partial_destroy(other)

! The other ranks of x.
x3(:, 1, 1) = x(1, :)
x4(:, 1, 1, 1) = x(1, :)
call ok(topk_select(context, x(1, :), found1))
call ok(topk_select(context, x3, found3(:, :, :, 1)))
call ok(topk_select(context, x4, found4(:, :, :, :, 1)))
call ok(topk_argmax(context, x(1, :), best1))
call ok(topk_argmax(context, x3, best3))
call ok(topk_argmax(context, x4, best4))
call ok(topk_partial_create(context, partial, x(1, :), TOPK_WANT_INDICES, 3))
call ok(topk_partial_add(partial, x(1, :)))
call ok(topk_partial_finish(partial, x(1, :), indices(1, :)))
call topk_partial_destroy(partial)
call ok(topk_partial_create(context, partial, x3, TOPK_WANT_INDICES, 3))
call ok(topk_partial_add(partial, x3))
call ok(topk_partial_finish(partial, x3, found3(:, :, :, 2)))
call topk_partial_destroy(partial)
call ok(topk_partial_create(context, partial, x4, TOPK_WANT_INDICES, 3))
call ok(topk_partial_add(partial, x4))
call ok(topk_partial_finish(partial, x4, found4(:, :, :, :, 2)))
call topk_partial_destroy(partial)
call check(all([found1, indices, found3, found4] == [spread([5, 3, 1], 2, 6)]), 'lists of every rank')
call check(all([best1, best3, best4] == 5), 'argmax of every rank')

x3(:4, 1, 1) = [1, 2, 3, 4]
call ok(topk_reduce_splitk(context, reshape(x3, [2, 1, 2]), d, two, -1.0_wp, reshape(x(1, :), [2, 1])))
call check(all(nint(d(:, 1)) == [5, 11]), 'split-K by position')
call ok(topk_reduce_splitk(context=context, partials=reshape(x3, [2, 1, 2]), d=d, alpha=two, beta=1.0_wp, &
  c=reshape(x(1, :), [2, 1])))
call check(all(nint(d(:, 1)) == [11, 13]), 'split-K by keyword')
