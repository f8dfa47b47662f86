#!/bin/bash
# The collective calls on the CPU, and on a stand-in for device memory.
set -eu
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"

for ranks in 1 2 3 5 8; do
  launch "$ranks" "${builddir:?}/tests/mpi/partitions_test" staging "${CASES:-300}" "$ranks"
  launch "$ranks" "$builddir/tests/mpi/traffic_test"
done
launch 3 "$builddir/tests/mpi/refusals_test"
