! All of the module topk_mpi, as a caller of 0.1.0 uses it.
program collective
  use, intrinsic :: iso_c_binding
  use mpi_f08, only: MPI_Init, MPI_Finalize, MPI_Comm_rank, world => MPI_COMM_WORLD
  use example
  use topk_mpi
  implicit none
  integer :: rank
  integer(int64) :: first, last

  call MPI_Init()
  call MPI_Comm_rank(world, rank)
  first = merge(1, 3, rank == 0)
  last = merge(2, 5, rank == 0)
  call check(TOPK_MPI_ALL == -1, 'the root that stands for every rank')
  call ok(topk_create(context, TOPK_DEVICE_CPU))
  call mpi_32
  call mpi_64
  call f08_32
  call f08_64
  call topk_destroy(context)
  call MPI_Finalize()

contains

  subroutine mpi_32
    use mpi, only: MPI_COMM_WORLD
    integer, parameter :: wp = real32
    include 'collective_calls.inc'
  end subroutine

  subroutine mpi_64
    use mpi, only: MPI_COMM_WORLD
    integer, parameter :: wp = real64
    include 'collective_calls.inc'
  end subroutine

  subroutine f08_32
    use mpi_f08, only: MPI_COMM_WORLD
    integer, parameter :: wp = real32
    include 'collective_calls.inc'
  end subroutine

  subroutine f08_64
    use mpi_f08, only: MPI_COMM_WORLD
    integer, parameter :: wp = real64
    include 'collective_calls.inc'
  end subroutine
end program
