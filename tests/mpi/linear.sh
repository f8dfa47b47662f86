#!/bin/bash
# A linear layer's slices on the CPU.
set -eu
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"

# This exits with SKIP where there is no CBLAS.
"${builddir:?}/tests/library/suite_test" cpu --group linear --reduced
launch 4 "$builddir/tests/mpi/linear_test" cpu
