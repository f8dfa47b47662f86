#!/bin/bash
# The collective calls on the CPU, and on a stand-in for device memory.
set -eu
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"
# shellcheck source=tests/skip.sh
. "$srcdir/tests/skip.sh"

# MPICH spins while it waits, so with more ranks than cores each message costs a time slice.
crowded_cases=300
[[ $(${MPIEXEC:-mpiexec} --version) != HYDRA* ]] || crowded_cases=6

# More than 8 ranks merge in several rounds.
for ranks in 1 2 3 5 8 11; do
  cases=$((ranks > $(nproc) ? crowded_cases : 300))
  launch "$ranks" "${builddir:?}/tests/mpi/partitions_test" staging "${CASES:-$cases}" "$ranks"
  launch "$ranks" "$builddir/tests/mpi/traffic_test" ||
    { [ $? -eq 77 ] && skip_part "this MPI has no MPI_THREAD_MULTIPLE"; }
done
launch 3 "$builddir/tests/mpi/refusals_test"
if [ "$crowded_cases" -eq 300 ] || [ "$(nproc)" -ge 10 ]; then
  launch 10 "$builddir/tests/mpi/refusals_test"
else
  skip_part "refusals on 10 ranks need 10 cores with MPICH"
fi
