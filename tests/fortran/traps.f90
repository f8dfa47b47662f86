! Built with traps, and with flush to zero: neither may reach the library's arithmetic.
program traps
  use checks
  implicit none
  real(real32) :: x(1000), p(3), tiniest, sums(1, 1)
  integer(int64) :: indices(3), argmax
  integer :: i

  call ok(topk_create(context, TOPK_DEVICE_CPU))
  x = -huge(x)
  x(7) = huge(x)
  call ok(topk_select(context, x, indices, probabilities=p))
  call check(all(indices == [7, 1, 2]) .and. all(p == [1, 0, 0]), 'the widest differences')

  x = transfer([(mod(7 * i, 1001), i = 1, 1000)], x)
  x(143:1000:143) = transfer(500, x(1))
  call ok(topk_argmax(context, x, argmax, smallest=.true.))
  call check(argmax == 1, 'the smallest subnormal')
  tiniest = transfer(1, tiniest)
  call ok(topk_select(context, x, indices, probabilities=p, temperature=tiniest, renormalize=.true.))
  call check(all(indices == [142, 285, 428]) .and. abs(3 * p(1) - 1) < 1e-5, 'subnormals')
  call ok(topk_select(context, x(:2), indices(:2), probabilities=p(:2), temperature=tiniest))
  call check(p(1) > 0.999, 'a subnormal temperature')
  call ok(topk_reduce_splitk(context, reshape([2.0, 3.0], [1, 1, 2]), sums, tiniest, 0.0))
  call check(transfer(sums(1, 1), i) == 5, 'a subnormal alpha')
  call topk_destroy(context)
end program
