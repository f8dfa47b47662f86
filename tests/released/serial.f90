! All of the module topk, as a caller of 0.1.0 uses it.
program serial
  use, intrinsic :: iso_c_binding
  use example
  implicit none

  call check(all([TOPK_OK, TOPK_ERROR_ARGUMENT, TOPK_ERROR_MEMORY, TOPK_ERROR_DEVICE, TOPK_ERROR_MPI] == &
    [0, 1, 2, 3, 4]), 'statuses')
  call check(all([TOPK_F32, TOPK_F64, TOPK_F16, TOPK_BF16, TOPK_DEVICE_AUTO, TOPK_DEVICE_CPU] == &
    [1, 2, 3, 4, -1, -2]), 'types and devices')
  call check(all([TOPK_WANT_INDICES, TOPK_WANT_VALUES, TOPK_WANT_PROBABILITIES, TOPK_WANT_LOG_PROBABILITIES, &
    TOPK_WANT_LOGSUMEXP, TOPK_WANT_ENTROPY, TOPK_WANT_ARGMAX, TOPK_WANT_ARGMAX_VALUE, &
    TOPK_WANT_TARGET_LOG_PROBABILITY, TOPK_WANT_TARGET_RANK] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]), 'outputs')
  call check(verify(topk_version(), '0123456789.') == 0 .and. len(topk_version()) >= 5, 'version')

  call ok(topk_create(context=context, device=TOPK_DEVICE_CPU))
  call check(c_associated(context%handle), 'handle')
  call check(topk_device(context=context) == TOPK_DEVICE_CPU, 'device')
  call ok(topk_set_stream(context=context, stream=c_null_ptr))
  call ok(topk_set_memory(context=context, bytes=65536_int64))
  call refused(topk_set_threads(context=context, threads=-7), '-7')
  call arrays32
  call arrays64
  call structs
  call splitk_structs
  call ok(topk_synchronize(context=context))
  call topk_destroy(context=context)

contains

  subroutine arrays32
    integer, parameter :: wp = real32
    include 'serial_arrays.inc'
  end subroutine

  subroutine arrays64
    integer, parameter :: wp = real64
    include 'serial_arrays.inc'
  end subroutine

  subroutine structs
    real(real64), target :: x(5) = ROW, target_value = 4, lists(1, 3, 3), scalars(1, 4)
    type(topk_input) :: input
    type(topk_options) :: options
    type(topk_output) :: output
    type(topk_partial) :: partial

    input = topk_input(c_loc(x), TOPK_F64, 1, 5, 0, 7, 11, c_null_ptr)
    options = topk_options(3, 2, .true., .false., c_loc(targets), c_loc(target_value))
    output = topk_output(c_loc(indices), c_loc(lists(1, 1, 1)), c_loc(lists(1, 1, 2)), c_loc(lists(1, 1, 3)), &
      c_loc(scalars(1, 1)), c_loc(scalars(1, 2)), c_loc(argmax), c_loc(scalars(1, 3)), c_loc(scalars(1, 4)), c_loc(ranks))
    call ok(topk_select(context=context, input=input, options=options, output=output))
    call check_results(lists, scalars)
    call ok(topk_argmax(context=context, input=input, options=options, argmax=c_loc(argmax), argmax_value=c_loc(scalars)))
    call check_argmax(scalars(:, 1))

    input = topk_input(data=c_loc(x), type=TOPK_F64, rows=1, columns=5, inner=1, row_stride=0, first_column=1, &
      column_ids=c_loc(ids))
    options = topk_options(k=3, temperature=2, smallest=.true., renormalize=.false., targets=c_loc(targets), &
      target_values=c_loc(target_value))
    output = topk_output(indices=output%indices, values=output%values, probabilities=output%probabilities, &
      log_probabilities=output%log_probabilities, logsumexp=output%logsumexp, entropy=output%entropy, &
      argmax=output%argmax, argmax_value=output%argmax_value, &
      target_log_probability=output%target_log_probability, target_rank=output%target_rank)
    lists = 0; scalars = 0
    call ok(topk_partial_create(context=context, partial=partial, mold=input, options=options, wanted=EVERY_OUTPUT))
    call check(c_associated(partial%handle), 'handle')
    call ok(topk_partial_add(partial, input))
    call ok(topk_partial_reset(partial=partial))
    call ok(topk_partial_add(partial=partial, piece=input))
    call ok(topk_partial_finish(partial=partial, output=output))
    call check_results(lists, scalars)
    call topk_partial_destroy(partial)
  end subroutine

  subroutine splitk_structs
    real(real32), target :: partials(19) = [1, 0, 0, 0, 2, 0, 0, 3, 0, 0, 0, 4, 0, 0, 5, 0, 0, 0, 6]
    real(real32), target :: c(6) = [1, 0, 0, 0, 0, 2], d(7) = 0
    call ok(topk_reduce_splitk(context, topk_splitk(c_loc(partials), TOPK_F32, 3, 2, 1, 4, 7, c_loc(c), 0, 5, &
      .false., c_loc(d), TOPK_F32, 6), 2.0_real64, -1.0_real64))
    call check(all(nint(d([1, 7])) == [17, 22]), 'split-K by position')
    call ok(topk_reduce_splitk(context=context, operands=topk_splitk(partials=c_loc(partials), type=TOPK_F32, &
      partitions=3, rows=2, columns=1, row_stride=4, partition_stride=7, c=c_loc(c), c_type=0, c_row_stride=0, &
      c_is_row=.true., d=c_loc(d), d_type=0, d_row_stride=0), alpha=2.0_real64, beta=1.0_real64))
    call check(all(nint(d(:2)) == [19, 25]), 'split-K by name')
  end subroutine
end program
