#!/bin/bash
# The Fortran example.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

need_mpi_fortran
build "$MPIFC ${fortran_checks:-}" topk-mpi "$examples/boltzmann.f90" -o boltzmann
for ranks in 1 3 8; do
  agrees boltzmann launch "$ranks" ./boltzmann
done
