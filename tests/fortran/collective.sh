#!/bin/bash
# The module topk_mpi.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

need_mpi_fortran
build "$MPIFC" topk-mpi "$srcdir"/tests/fortran/{checks,collective}.f90 -o collective
for ranks in 1 3; do
  launch "$ranks" ./collective
done
