! The body of a subroutine that makes each collective call on two ranks, with reals of kind wp and
! the MPI_COMM_WORLD of either MPI module.
real(wp), target :: x(1, last - first + 1), lists(1, 3, 3), scalars(1, 4)
real(wp) :: x3(size(x), 1, 1), x4(size(x), 1, 1, 1)
real(wp), parameter :: two = 2, target_values(1) = 4
integer(int64) :: found1(3, 2), found3(3, 1, 1, 2), found4(3, 1, 1, 1, 2), best1, best3(1, 1), best4(1, 1, 1)
type(topk_partial) :: partial
type(topk_input) :: input

x(1, :) = real(ROW(first:last), wp)
call ok(topk_mpi_select(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x, indices, lists(:, :, 1), lists(:, :, 2), &
  lists(:, :, 3), scalars(:, 1), scalars(:, 2), argmax, scalars(:, 3), scalars(:, 4), ranks, 3, 2, two, .true., &
  .false., targets, 1_int64, ids(first:last)))
call check_results(real(lists, real64), real(scalars, real64))
lists = 0; scalars = 0
call ok(topk_mpi_select(context=context, comm=MPI_COMM_WORLD, root=TOPK_MPI_ALL, x=x, indices=indices, &
  values=lists(:, :, 1), probabilities=lists(:, :, 2), log_probabilities=lists(:, :, 3), logsumexp=scalars(:, 1), &
  entropy=scalars(:, 2), argmax=argmax, argmax_value=scalars(:, 3), target_log_probability=scalars(:, 4), &
  target_rank=ranks, k=3, dim=2, temperature=two, smallest=.true., renormalize=.false., targets=targets, &
  first_column=1_int64, column_ids=ids(first:last)))
call check_results(real(lists, real64), real(scalars, real64))

call ok(topk_mpi_argmax(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x, argmax, scalars(:, 1), 2, .true., ids(first)))
call check_argmax(real(scalars(:, 1), real64))
call ok(topk_mpi_argmax(context=context, comm=MPI_COMM_WORLD, root=TOPK_MPI_ALL, x=x, argmax=argmax, &
  argmax_value=scalars(:, 2), dim=2, smallest=.true., first_column=1_int64, column_ids=ids(first:last)))
call check_argmax(real(scalars(:, 2), real64))

call ok(topk_partial_create(context, partial, x, EVERY_OUTPUT, 3, 2, two, .true.))
call ok(topk_partial_add(partial, x, ids(first), dim=2, targets=targets, target_values=target_values))
lists = 0; scalars = 0
call ok(topk_mpi_finish(partial, MPI_COMM_WORLD, TOPK_MPI_ALL, x, indices, lists(:, :, 1), lists(:, :, 2), &
  lists(:, :, 3), scalars(:, 1), scalars(:, 2), argmax, scalars(:, 3), scalars(:, 4), ranks, 2))
call check_results(real(lists, real64), real(scalars, real64))
lists = 0; scalars = 0
call ok(topk_mpi_finish(partial=partial, comm=MPI_COMM_WORLD, root=TOPK_MPI_ALL, mold=x, indices=indices, &
  values=lists(:, :, 1), probabilities=lists(:, :, 2), log_probabilities=lists(:, :, 3), logsumexp=scalars(:, 1), &
  entropy=scalars(:, 2), argmax=argmax, argmax_value=scalars(:, 3), target_log_probability=scalars(:, 4), &
  target_rank=ranks, dim=2))
call check_results(real(lists, real64), real(scalars, real64))
call topk_partial_destroy(partial)

! The other ranks of x, and the structs.
x3(:, 1, 1) = x(1, :)
x4(:, 1, 1, 1) = x(1, :)
call ok(topk_mpi_select(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x(1, :), found1(:, 1), first_column=first))
call ok(topk_mpi_select(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x3, found3(:, :, :, 1), first_column=first))
call ok(topk_mpi_select(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x4, found4(:, :, :, :, 1), first_column=first))
call ok(topk_mpi_argmax(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x(1, :), best1, first_column=first))
call ok(topk_mpi_argmax(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x3, best3, first_column=first))
call ok(topk_mpi_argmax(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x4, best4, first_column=first))
call ok(topk_partial_create(context, partial, x3, TOPK_WANT_INDICES, 3))
call ok(topk_partial_add(partial, x3, first))
call ok(topk_mpi_finish(partial, MPI_COMM_WORLD, TOPK_MPI_ALL, x(1, :), found1(:, 2)))
call ok(topk_mpi_finish(partial, MPI_COMM_WORLD, TOPK_MPI_ALL, x3, found3(:, :, :, 2)))
call ok(topk_mpi_finish(partial, MPI_COMM_WORLD, TOPK_MPI_ALL, x4, found4(:, :, :, :, 2)))
call ok(topk_mpi_finish(partial=partial, comm=MPI_COMM_WORLD, root=TOPK_MPI_ALL, output=topk_output(c_loc(indices))))
call topk_partial_destroy(partial)
call check(all([found1, found3, found4, indices] == [spread([5, 3, 1], 2, 7)]), 'lists of every rank')

indices = 0
input = topk_input(c_loc(x), merge(TOPK_F32, TOPK_F64, wp == real32), 1, size(x), first_column=first)
call ok(topk_mpi_select(context=context, comm=MPI_COMM_WORLD, root=TOPK_MPI_ALL, input=input, &
  options=topk_options(3), output=topk_output(c_loc(indices))))
call ok(topk_mpi_argmax(context=context, comm=MPI_COMM_WORLD, root=TOPK_MPI_ALL, input=input, &
  options=topk_options(), argmax=c_loc(argmax), argmax_value=c_null_ptr))
call check(all([indices, argmax, best1, best3, best4] == [5, 3, 1, 5, 5, 5, 5]), 'structs, and argmax of every rank')
