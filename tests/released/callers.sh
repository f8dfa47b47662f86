#!/bin/bash
# Code written for 0.1.0 still compiles and gives the right values. Never edit it to follow a change.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
released=$srcdir/tests/released
# New fields leave positional initialisers short.
c_flags=(-I"$srcdir/tests" -Wno-missing-field-initializers)
example=("$srcdir/tests/fortran/checks.f90" "$released/example.f90")

build_c topk "${c_flags[@]}" "$released/serial.c" -o serial
./serial
if with_mpi; then
  build_c topk-mpi "${c_flags[@]}" "$released/collective.c" -o collective
  launch 3 ./collective
fi
if with_fortran; then
  build "${FC:?}" topk "${example[@]}" "$released/serial.f90" -o serial
  ./serial
fi
if with_mpi_fortran; then
  build "$MPIFC" topk-mpi "${example[@]}" "$released/collective.f90" -o collective
  launch 2 ./collective
fi
if with_cuda; then
  build_cuda "$released/warp.cu" warp -I"$srcdir/tests" -arch=sm_75
  ./warp || { [ $? -eq 77 ] && skip_part "needs a GPU to run warp.cu"; }
fi
