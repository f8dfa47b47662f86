! A selection of the 3 smallest at temperature 2, in both kinds, and its right results.
module example
  use checks
  implicit none
  real(real64), parameter :: ROW(5) = [3, 1, 4, 1, 9]
  integer, parameter :: EVERY_OUTPUT = 1023
  integer(int64), target :: ids(5) = [11, 12, 13, 14, 15], targets(1) = 13
  integer(int64), target :: indices(1, 3), argmax(1), ranks(1)

contains

  ! Each check clears what it saw, so that the next call must write it again.
  subroutine check_argmax(peak)
    real(real64), intent(in) :: peak(1)
    call check(argmax(1) == 12 .and. near(peak(1), 1.0_real64), 'argmax')
    argmax = 0
  end subroutine

  ! Lists are the values, probabilities and their logarithms. Scalars are the logsumexp, the
  ! entropy, the argmax's value and the target's log-probability.
  subroutine check_results(lists, scalars)
    real(real64), intent(in) :: lists(1, 3, 3), scalars(1, 4)
    real(real64) :: log_z, log_p(5)
    integer, parameter :: order(3) = [2, 4, 1]
    log_z = log(sum(exp(-ROW / 2)))
    log_p = -ROW / 2 - log_z
    call check_argmax(scalars(:, 3))
    call check(all(indices(1, :) == order + 10) .and. ranks(1) == 3, 'indices and rank')
    call check(all(abs([lists] - [ROW(order), exp(log_p(order)), log_p(order)]) < 2e-5), 'lists')
    call check(all(abs([scalars] - [log_z, -sum(exp(log_p) * log_p), 1.0_real64, log_p(3)]) < 2e-5), 'scalars')
    indices = 0
    ranks = 0
  end subroutine
end module
