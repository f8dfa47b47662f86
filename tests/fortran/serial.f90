program serial
  use, intrinsic :: iso_c_binding
  use checks
  implicit none

  call refused(topk_create(context, -7), 'device -7')
  call ok(topk_create(context, TOPK_DEVICE_CPU))
  call check(topk_device(context) == TOPK_DEVICE_CPU, 'the device')
  call check(verify(topk_version(), '0123456789.') == 0 .and. len(topk_version()) >= 5, topk_version())
  call ok(topk_set_stream(context, c_null_ptr))
  call refused(topk_set_threads(context, -3), 'threads is -3')
  call refused(topk_set_memory(context, 5_int64), 'memory is 5')
  call test_every_output(sample(300))
  call test_every_dim(reshape(sample(360), [4, 6, 5, 3]))
  call test_sections(reshape(sample(360), [20, 18]))
  call test_pieces(reshape(sample(360), [120, 3]))
  call test_splitk(reshape(sample(360), [8, 9, 5]))
  call test_lengths(reshape(sample(30), [10, 3]))
  call test_top_p()
  call test_structs()
  call test_refusals(reshape(sample(360), [20, 18]))
  call ok(topk_synchronize(context))
  call topk_destroy(context)
  call topk_destroy(context)

contains

  subroutine test_every_output(x)
    real(real64), intent(in) :: x(:)
    integer(int64) :: order(size(x)), indices(9), argmax, place
    real(real64) :: logs(size(x)), values(9), p(9), log_p(9), log_z, entropy, peak, likelihood
    order = best(x, size(x))
    logs = x / 2 - log(sum(exp(x / 2)))
    call ok(topk_select(context, x, indices, values, p, log_p, log_z, entropy, argmax, peak, likelihood, place, &
      temperature=2.0_real64, targets=order(77)))
    call check(all(indices == order(:9)) .and. all(values == x(indices)), 'indices and values')
    call check(all(near(p, exp(logs(indices)))) .and. all(near(log_p, logs(indices))), 'softmax')
    call check(near(log_z, log(sum(exp(x / 2)))) .and. near(entropy, -sum(logs * exp(logs))), 'sums')
    call check(argmax == maxloc(x, 1) .and. peak == maxval(x), 'argmax')
    call check(near(likelihood, logs(order(77))) .and. place == 76, 'the target')
    call ok(topk_select(context, x, target_rank=place, targets=-1_int64))
    call check(place == -1, 'an ignored target')
    call ok(topk_select(context, x, indices, probabilities=p, smallest=.true., renormalize=.true.))
    call check(all(indices == best(-x, 9)) .and. near(sum(p), 1.0_real64), 'smallest, renormalized')
  end subroutine

  subroutine test_every_dim(x)
    real(real64), intent(in) :: x(:,:,:,:)
    integer(int64), allocatable :: argmax(:,:,:)
    integer(int64) :: indices(4, 2, 5, 3), plane(4, 5), line(4)
    integer :: dim
    do dim = 1, 4
      argmax = 0 * maxloc(x, dim)
      call ok(topk_argmax(context, x, argmax, dim=dim))
      call check(all(argmax == maxloc(x, dim)), 'maxloc')
      call ok(topk_argmax(context, real(x, real32), argmax, dim=dim, smallest=.true.))
      call check(all(argmax == minloc(x, dim)), 'minloc')
    end do
    call ok(topk_select(context, x, indices, dim=2))
    call check(all(indices(3, :, 4, 2) == best(x(3, :, 4, 2), 2)), 'lists along dim 2')
    call ok(topk_argmax(context, x(:, :, :, 2), plane, dim=2))
    call ok(topk_argmax(context, x(:, :, 1, 2), line, dim=2))
    call check(all(plane == maxloc(x(:, :, :, 2), 2)) .and. all(line == plane(:, 1)), 'ranks 3 and 2')
  end subroutine

  subroutine test_sections(x)
    real(real64), intent(in) :: x(:,:)
    integer(int64) :: indices(2, 4), ids(20), none(4, 0), i
    indices = 0
    call ok(topk_select(context, x(3, 17:1:-2), indices(2, :)))
    call check(all(indices(2, :) == best(x(3, 17:1:-2), 4)) .and. all(indices(1, :) == 0), 'strided sections')
    call ok(topk_select(context, x(:, 1), indices(1, :), first_column=2_int64**33))
    call check(all(indices(1, :) == best(x(:, 1), 4) + 2_int64**33 - 1), 'first_column')
    ids = [-1_int64, (10 * i, i = 1, 18), -1_int64]
    call ok(topk_select(context, x(:, 1), indices(1, :), column_ids=ids))
    call check(all(indices(1, :) == 10 * best(x(2:19, 1), 4)), 'column_ids')
    call ok(topk_select(context, x(:, 1), indices(1, :), column_ids=ids(20:1:-1)))
    call check(all(indices(1, :) == 10 * best(x(19:2:-1, 1), 4)), 'falling column_ids')
    call ok(topk_select(context, x(:, 1) - 7, indices(1, :), magnitude=.true.))
    call check(all(indices(1, :) == best(abs(x(:, 1) - 7), 4)), 'magnitude')
    call ok(topk_select(context, x(:, 1:0), none))
  end subroutine

  subroutine test_pieces(x)
    real(real64), intent(in) :: x(:,:)
    integer, parameter :: wanted = TOPK_WANT_INDICES + TOPK_WANT_TARGET_RANK
    type(topk_partial) :: early, late
    integer(int64) :: indices(5, 3), targets(3), places(3), order(120)
    real(real64) :: held(3)
    integer :: row
    do row = 1, 3
      order = best(x(:, row), 120)
      targets(row) = order(30 * row)
      held(row) = x(targets(row), row)
    end do
    call ok(topk_partial_create(context, early, x, wanted, k=5))
    call ok(topk_partial_create(context, late, x, wanted, k=5))
    call refused(topk_partial_add(early, x), 'targets is absent')
    call ok(topk_partial_add(early, x + 50, targets=targets))
    call ok(topk_partial_reset(early))
    call ok(topk_partial_add(late, x(51:, :), 51_int64, targets=targets, target_values=held))
    call ok(topk_partial_add(early, x(:50, :), targets=targets, target_values=held))
    call ok(topk_partial_merge(early, late))
    call refused(topk_partial_finish(early, real(x, real32), indices), 'differ in type')
    call ok(topk_partial_finish(early, x, indices, target_rank=places))
    call check(all(indices(:, 3) == order(:5)) .and. all(places == [29, 59, 89]), 'pieces')
    call topk_partial_destroy(early)
    call topk_partial_destroy(late)
  end subroutine

  subroutine test_lengths(x)
    real(real64), intent(in), target, contiguous :: x(:,:)
    integer(int64), target :: lengths(3), counts(3)
    integer(int64) :: indices(4, 3), again(4, 3), argmax(3), places(3)
    type(topk_partial) :: partial
    lengths = [0, 2, 7]
    call ok(topk_select(context, x, indices, argmax=argmax, target_rank=places, targets=[1_int64, 3_int64, 7_int64], &
      lengths=lengths, count=counts))
    call check(all(counts == [0, 2, 4]) .and. all(indices(:, 1) == -1) .and. argmax(1) == -1, 'counts')
    call check(all(indices(:, 2) == [best(x(:2, 2), 2), -1_int64, -1_int64]), 'a short list')
    call check(all(indices(:, 3) == best(x(:7, 3), 4)), 'a whole list')
    call check(all(places(:2) == -1) .and. places(3) >= 0, 'targets past the length')
    call ok(topk_partial_create(context, partial, x, TOPK_WANT_INDICES + TOPK_WANT_COUNT, k=4, ragged=.true.))
    call ok(topk_partial_add(partial, x(3:, :), 3_int64, lengths=lengths))
    call ok(topk_partial_add(partial, x(:2, :), lengths=lengths))
    call ok(topk_partial_finish(partial, x, again, count=counts))
    call check(all(again == indices), 'lengths in pieces')
    call topk_partial_destroy(partial)
    call ok(topk_select(context, topk_input(c_loc(x), TOPK_F64, 3, 10), &
      topk_options(k=20, lengths=c_loc(lengths), unsorted=.true.), topk_output(count=c_loc(counts))))
    call check(all(counts == lengths), 'lengths in structs')
  end subroutine

  subroutine test_top_p()
    integer, parameter :: wanted = TOPK_WANT_TAIL_PROBABILITY + TOPK_WANT_SAMPLE
    real(real64), target :: x(4, 2), u(2), tail(2)
    integer(int64), target :: drawn(2)
    integer(int64) :: indices(3, 2), counts(2)
    type(topk_partial) :: partial
    x = log(reshape([1, 4, 2, 3, 7, 1, 1, 1], [4, 2]) / 10.0_real64)
    u = 0.6_real64
    call ok(topk_select(context, x, indices, top_p=0.65_real64, count=counts, tail_probability=tail, &
      sample=drawn, uniforms=u))
    call check(all(indices == reshape([2, 4, -1, 1, -1, -1], [3, 2])) .and. all(counts == [2, 1]), 'top_p')
    call check(all(near(tail, 0.3_real64)) .and. all(drawn == [4, 1]), 'tail and sample')
    call refused(topk_select(context, x, indices, sample=drawn, uniforms=u(:1)), 'size(uniforms, 1) is 1')
    call ok(topk_partial_create(context, partial, x, wanted, k=3, top_p=0.75_real64))
    call ok(topk_partial_add(partial, x(3:, :), 3_int64))
    call ok(topk_partial_add(partial, x(:2, :)))
    call refused(topk_select(context, x, indices, temperature=0.0_real64), 'temperature is 0')
    call refused(topk_select(context, x, indices, top_p=0.0_real64), 'top_p is 0')
    call refused(topk_partial_finish(partial, x, sample=drawn), 'uniforms is absent')
    u = 0.95_real64
    call ok(topk_partial_finish(partial, x, tail_probability=tail, sample=drawn, uniforms=u))
    call check(all(near(tail, [0.1_real64, 0.2_real64])) .and. all(drawn == [3, 2]), 'top_p in pieces')
    call topk_partial_destroy(partial)
    call ok(topk_select(context, topk_input(c_loc(x), TOPK_F64, 2, 4), &
      topk_options(k=3, top_p=0.65_c_double, uniforms=c_loc(u)), &
      topk_output(tail_probability=c_loc(tail), sample=c_loc(drawn))))
    call check(all(near(tail, 0.3_real64)) .and. all(drawn == [4, 1]), 'top_p in structs')
  end subroutine

  subroutine test_splitk(partials)
    real(real64), intent(in) :: partials(:,:,:)
    real(real64) :: d(8, 9)
    real(real32) :: single(8, 9)
    d = 1
    call ok(topk_reduce_splitk(context, partials, d, 2.0_real64, 3.0_real64))
    call check(all(d == 2 * sum(partials, 3) + 3), 'split-K in place')
    call ok(topk_reduce_splitk(context, real(partials, real32), single, 1.0, -1.0, real(d(:, 1:1), real32)))
    call check(all(single == sum(partials, 3) - spread(d(:, 1), 2, 9)), 'split-K with a bias')
    call refused(topk_reduce_splitk(context, partials, d(:, :8), 1.0_real64, 0.0_real64), 'size(d, 2) is 8')
  end subroutine

  subroutine test_structs()
    ! 1, 3, -2 and 2 as bfloat16.
    integer(c_int16_t), target :: bits(4) = int([16256, 16448, -16384, 16384], c_int16_t)
    integer(int64), target :: indices(2), argmax
    real(real32), target :: values(2)
    type(topk_input) :: input
    type(topk_partial) :: partial
    input = topk_input(data=c_loc(bits), type=TOPK_BF16, rows=1, columns=4)
    call ok(topk_select(context, input, topk_options(k=2), topk_output(c_loc(indices), c_loc(values))))
    call check(all(indices == [2, 4]) .and. all(values == [3, 2]), 'structs')
    call ok(topk_argmax(context, input, topk_options(smallest=.true.), c_loc(argmax), c_null_ptr))
    call check(argmax == 3, 'argmax of structs')
    call ok(topk_partial_create(context, partial, input, topk_options(), TOPK_WANT_ARGMAX))
    call ok(topk_partial_add(partial, input))
    call ok(topk_partial_finish(partial, topk_output(argmax=c_loc(argmax))))
    call check(argmax == 2, 'a partial of structs')
    call topk_partial_destroy(partial)
    call ok(topk_reduce_splitk(context, topk_splitk(partials=c_loc(bits), type=TOPK_BF16, partitions=2, rows=1, &
      columns=2, d=c_loc(values)), 1.0_c_double, 0.0_c_double))
    call check(all(values == [-1, 5]), 'split-K of structs')
  end subroutine

  subroutine test_refusals(x)
    real(real64), intent(in) :: x(:,:)
    integer(int64) :: indices(21, 18), argmax(18)
    real(real64) :: values(4, 18)
    call refused(topk_select(context, x, indices), '21')
    call refused(topk_select(context, x, indices(:3, :17)), 'size(indices, 2) is 17, but must be 18')
    call refused(topk_select(context, x, indices(:3, :), values), 'size(values, 1) is 4, but must be 3')
    call refused(topk_argmax(context, x, argmax, dim=3), 'dim is 3')
    call refused(topk_argmax(context, x, argmax, column_ids=argmax), 'size(column_ids, 1) is 18')
    argmax = 21
    call refused(topk_select(context, x, target_rank=indices(1, :), targets=argmax), '21')
    argmax = 0
    call refused(topk_select(context, x, target_rank=indices(1, :), targets=argmax), 'target 0')
  end subroutine
end program
