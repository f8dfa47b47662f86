program collective
  use, intrinsic :: iso_c_binding, only: c_loc, c_null_ptr
  use checks
  use topk_mpi
  implicit none
  real(real64) :: x(100, 2)
  integer(int64) :: first, last
  integer :: rank, ranks

  call start()
  call ok(topk_create(context, TOPK_DEVICE_CPU))
  x = reshape(sample(200), shape(x))
  ! Uneven slabs. Of several, the first is empty.
  first = 100 * rank**5 / ranks**5 + 1
  last = 100 * (rank + 1)**5 / ranks**5
  call test_integer_handles()
  call test_f08_handles()
  call test_locate()
  call topk_destroy(context)
  call finish()

contains

  subroutine start()
    use mpi_f08
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  end subroutine

  subroutine finish()
    use mpi_f08
    call MPI_Finalize()
  end subroutine

  subroutine test_integer_handles()
    use mpi
    integer(int64) :: indices(7, 2), argmax(2), places(2)
    real(real64) :: log_z(2)
    call ok(topk_mpi_select(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x(first:last, :), indices, logsumexp=log_z, &
      target_rank=places, targets=int(maxloc(x, 1), int64), first_column=first))
    call check(all(indices(:, 2) == best(x(:, 2), 7)) .and. all(places == 0), 'indices on every rank')
    call check(all(near(log_z, log(sum(exp(x), 1)))), 'logsumexp')
    call ok(topk_mpi_argmax(context, MPI_COMM_WORLD, ranks - 1, real(x(first:last, :), real32), argmax, &
      smallest=.true., first_column=first))
    if (rank == ranks - 1) call check(all(argmax == minloc(x, 1)), 'minloc at the last rank')
    ! One rank's mistake is every rank's error.
    call refused(topk_mpi_select(context, MPI_COMM_WORLD, 0, x(first:last, :), indices(:, :1), first_column=first), &
      'rank 0: size(indices, 2) is 1')
  end subroutine

  subroutine test_locate()
    use mpi
    integer :: at(2, 1), start(2)
    start = [int(first), 1]
    call ok(topk_mpi_locate(context, MPI_COMM_WORLD, TOPK_MPI_ALL, x(first:last, :), subscripts=at, &
      start=start, global_shape=shape(x)))
    call check(all(at(:, 1) == maxloc(x)), 'maxloc across ranks')
    if (rank == ranks - 1) start(2) = 0
    call refused(topk_mpi_locate(context, MPI_COMM_WORLD, 0, x(first:last, :), subscripts=at, &
      start=start, global_shape=shape(x)), 'start(2) is 0')
  end subroutine

  subroutine test_f08_handles()
    use mpi_f08
    type(MPI_Comm) :: reversed
    type(topk_partial) :: partial
    type(topk_input) :: input
    integer(int64), target :: indices(7), argmax
    real(real64), target :: slab(100)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed)
    if (rank == ranks - 1) then
      call ok(topk_mpi_select(context, reversed, 0, x(first:last, 1), indices, first_column=first))
      call check(all(indices == best(x(:, 1), 7)), 'outputs on the root alone')
    else
      call ok(topk_mpi_select(context, reversed, 0, x(first:last, 1), k=7, first_column=first))
    end if

    call ok(topk_partial_create(context, partial, x(:, 2), TOPK_WANT_INDICES, k=7))
    call ok(topk_partial_add(partial, x(first:last, 2), first))
    call ok(topk_mpi_finish(partial, reversed, TOPK_MPI_ALL, x(:, 2), indices))
    call check(all(indices == best(x(:, 2), 7)), 'partials')
    indices = 0
    call ok(topk_mpi_finish(partial, reversed, TOPK_MPI_ALL, topk_output(c_loc(indices))))
    call check(all(indices == best(x(:, 2), 7)), 'partials into structs')
    call topk_partial_destroy(partial)
    call ok(topk_partial_create(context, partial, x(:, 2), TOPK_WANT_SAMPLE, k=7))
    call ok(topk_partial_add(partial, x(first:last, 2), first))
    call ok(topk_mpi_finish(partial, reversed, TOPK_MPI_ALL, x(:, 2), sample=argmax, uniforms=0.999999_real64))
    call check(argmax == indices(7), 'a sample from partials')
    call topk_partial_destroy(partial)

    slab = x(:, 1)
    input = topk_input(data=c_loc(slab(first)), type=TOPK_F64, rows=1, columns=last - first + 1, first_column=first)
    call ok(topk_mpi_argmax(context, reversed, TOPK_MPI_ALL, input, topk_options(), c_loc(argmax), c_null_ptr))
    call check(argmax == maxloc(slab, 1), 'structs')
    call MPI_Comm_free(reversed)
  end subroutine
end program
