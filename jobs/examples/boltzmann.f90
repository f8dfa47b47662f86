! The lowest-energy states of a ring of Ising spins in an uneven field, and their Boltzmann weights.
! Each rank works out the energies of its share of the states.
!
!   mpifort boltzmann.f90 $(pkg-config --cflags --libs topk-mpi) -o boltzmann && mpirun -n 4 ./boltzmann
program boltzmann
  use, intrinsic :: iso_fortran_env, only: int64, real64, error_unit
  use mpi_f08
  use topk_mpi
  implicit none

  integer, parameter :: spins = 14, lowest = 8
  integer(int64), parameter :: states = 2_int64**spins
  real(real64), parameter :: kT = 1.5_real64
  type(topk_context) :: context
  real(real64), allocatable :: energies(:)
  real(real64) :: levels(lowest), weights(lowest), log_z, entropy
  integer(int64) :: found(lowest), first, last, state
  integer :: rank, ranks, status, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  first = states * rank / ranks + 1
  last = states * (rank + 1) / ranks
  allocate(energies(first:last))
  do state = first, last
    energies(state) = energy(state)
  end do

  ! With `smallest`, the softmax is exp(-E / kT) / Z, over every rank's states.
  status = topk_create(context, TOPK_DEVICE_AUTO)
  if (status == TOPK_OK) status = topk_mpi_select(context, MPI_COMM_WORLD, 0, energies, &
    first_column=first, smallest=.true., temperature=kT, &
    indices=found, values=levels, probabilities=weights, logsumexp=log_z, entropy=entropy)
  if (status /= TOPK_OK) then
    write (error_unit, '(2a)') 'boltzmann: ', topk_last_error(context)
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end if

  if (rank == 0) then
    print '(a, i6, a, f11.6, a, f9.6)', ('state', found(i), ' energy', levels(i), ' weight', weights(i), i = 1, lowest)
    print '(a, f11.6, a, f9.6)', 'free energy', -kT * log_z, ' entropy', entropy
  end if
  deallocate(energies)
  call topk_destroy(context)
  call MPI_Finalize()

contains

  ! The spins are the bits of state - 1.
  real(real64) function energy(state)
    integer(int64), intent(in) :: state
    integer :: spin(spins), site
    spin = [(merge(1, -1, btest(state - 1, site - 1)), site = 1, spins)]
    energy = -sum(spin * cshift(spin, 1)) - sum(spin * [(sin(real(site, real64)), site = 1, spins)])
  end function
end program
