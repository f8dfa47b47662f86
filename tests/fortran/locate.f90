! topk_locate against maxloc, and blocks through the structs.
program locate
  use, intrinsic :: iso_c_binding
  use, intrinsic :: ieee_arithmetic, only: ieee_value, ieee_quiet_nan
  use checks
  implicit none
  real(real64), target :: u(0:11, 0:8, 0:6)

  call ok(topk_create(context, TOPK_DEVICE_CPU))
  u = reshape(sample(size(u)), shape(u)) - 6
  call test_section(u)
  call test_section(u(1:10, 1:7, 1:5))
  call test_section(u(10:1:-3, 2:2, 5:1:-1))
  call test_ranks(sample(720))
  call test_outputs(u(1:10, 1:7, 3))
  call test_refusals(u(1:10, 1:7, 3))
  call test_structs()
  call topk_destroy(context)

contains

  subroutine test_section(x)
    real(real64), intent(in) :: x(:,:,:)
    logical :: remains(size(x, 1), size(x, 2), size(x, 3))
    real(real64) :: values(9)
    integer :: at(3, 9), i
    call ok(topk_locate(context, x, values, at, magnitude=.true.))
    remains = .true.
    do i = 1, 9
      call check(all(at(:, i) == maxloc(abs(x), remains)), 'subscripts')
      call check(values(i) == x(at(1, i), at(2, i), at(3, i)), 'values keep their sign')
      remains(at(1, i), at(2, i), at(3, i)) = .false.
    end do
    call ok(topk_locate(context, x, subscripts=at(:, :1), smallest=.true., start=[3, 1, 50], global_shape=[20, 9, 99]))
    call check(all(at(:, 1) == minloc(x) + [2, 0, 49]), 'a place in the grid')
  end subroutine

  subroutine test_ranks(x)
    real(real64), intent(in) :: x(:)
    real(real32) :: six(2, 3, 4, 5, 3, 2)
    integer :: at(6, 1)
    six = real(reshape(x, shape(six)), real32)
    call ok(topk_locate(context, six(:, 2:, :, 5:1:-2, :, :), subscripts=at))
    call check(all(at(:, 1) == maxloc(six(:, 2:, :, 5:1:-2, :, :))), 'rank 6')
    call ok(topk_locate(context, six(2, :, :, :, :, :), subscripts=at(:5, :)))
    call check(all(at(:5, 1) == maxloc(six(2, :, :, :, :, :))), 'rank 5')
    call ok(topk_locate(context, six(:, :, 3, :, 1, :), subscripts=at(:4, :)))
    call check(all(at(:4, 1) == maxloc(six(:, :, 3, :, 1, :))), 'rank 4')
    six(1, 2, 3, 4, 3, 2) = ieee_value(six(1, 1, 1, 1, 1, 1), ieee_quiet_nan)
    call ok(topk_locate(context, six(1, 2, 3, :, 3, 2), subscripts=at(:1, :)))
    call check(at(1, 1) == 4, 'NaN comes first')
  end subroutine

  subroutine test_outputs(x)
    real(real64), intent(in) :: x(:,:)
    real(real64) :: p(1), log_z, entropy
    call ok(topk_locate(context, x, probabilities=p, logsumexp=log_z, entropy=entropy, temperature=2.0_real64))
    call check(near(log_z, log(sum(exp(x / 2)))) .and. near(p(1), exp(maxval(x) / 2 - log_z)), 'softmax')
    call check(near(entropy, -sum((x / 2 - log_z) * exp(x / 2 - log_z))), 'entropy')
  end subroutine

  subroutine test_refusals(x)
    real(real64), intent(in) :: x(:,:)
    real(real64) :: values(2)
    integer :: at(3, 2)
    call refused(topk_locate(context, x, values, at), 'size(subscripts, 1) is 3, but must be 2')
    call refused(topk_locate(context, x, values, at(:2, :1)), 'size(values, 1) is 2, but must be 1')
    call refused(topk_locate(context, x, values, start=[1, 1]), 'global_shape is absent')
    call refused(topk_locate(context, x, values, global_shape=[10]), 'size(global_shape, 1) is 1')
    call refused(topk_locate(context, x, values, start=[1, 2], global_shape=[10, 7]), &
      'start(2) is 2 and size(x, 2) 7, but global_shape(2) is 7')
    call refused(topk_locate(context, x(:, 1:0), values), 'more than the 0 columns')
  end subroutine

  subroutine test_structs()
    type(topk_block), target :: owned
    type(topk_input) :: input
    type(topk_partial) :: partial
    integer(int64), target :: argmax
    integer(int64) :: at(3)
    owned%dimensions = 3
    owned%shape(:3) = [5, 7, 10]
    owned%strides(:3) = [108, 12, 1]
    input = topk_input(c_loc(u(1, 1, 1)), TOPK_F64, rows=1, block=c_loc(owned))
    call ok(topk_partial_create(context, partial, input, topk_options(), TOPK_WANT_ARGMAX))
    call ok(topk_partial_add(partial, input))
    call ok(topk_partial_finish(partial, topk_output(argmax=c_loc(argmax))))
    call topk_partial_destroy(partial)
    call check(argmax == maxloc(pack(u(1:10, 1:7, 1:5), .true.), 1), 'a block counts from 1')
    call ok(topk_subscripts(owned, argmax, at))
    call check(all(at(3:1:-1) + 1 == maxloc(u(1:10, 1:7, 1:5))), 'its subscripts')
  end subroutine
end program
