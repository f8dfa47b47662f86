! What the Fortran tests share. The intrinsics are their reference.
module checks
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use topk
  implicit none
  type(topk_context) :: context

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print '(2a)', 'failed: ', what
    error stop 1
  end subroutine

  subroutine ok(status)
    integer, intent(in) :: status
    call check(status == TOPK_OK, topk_last_error(context))
  end subroutine

  subroutine refused(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    call check(status == TOPK_ERROR_ARGUMENT .and. index(topk_last_error(context), words) > 0, &
      'expected "' // words // '", got "' // topk_last_error(context) // '"')
  end subroutine

  ! Quarters from 0 to 10, so that many tie and every kind holds them exactly.
  function sample(count)
    integer, intent(in) :: count
    real(real64) :: sample(count)
    integer :: i
    sample = [(mod(mod(i * i + 7 * i, 1009), 41) / 4.0_real64, i = 1, count)]
  end function

  ! The first k positions that maxloc gives, each masked out in turn.
  function best(x, k)
    real(real64), intent(in) :: x(:)
    integer, intent(in) :: k
    integer(int64) :: best(k)
    logical :: remains(size(x))
    integer :: i
    remains = .true.
    do i = 1, k
      best(i) = maxloc(x, 1, remains)
      remains(best(i)) = .false.
    end do
  end function

  elemental logical function near(a, b)
    real(real64), intent(in) :: a, b
    near = abs(a - b) <= 1e-11_real64
  end function
end module
