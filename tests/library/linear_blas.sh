#!/bin/bash
# Linear layers with each of Debian's three builds of OpenBLAS, which treat threads differently.
set -eu
# shellcheck source=tests/skip.sh
. "${srcdir:?}/tests/skip.sh"

absent=()
for build in serial pthread openmp; do
  library=/usr/lib/$(uname -m)-linux-gnu/openblas-$build/libopenblas.so.0
  if [ -e "$library" ]; then
    echo "$library"
    TOPK_CBLAS=$library "${builddir:?}/tests/library/linear_blas_test"
  else
    absent+=("libopenblas0-$build")
  fi
done
[ ${#absent[@]} -lt 3 ] || skip "needs ${absent[*]}"
[ ${#absent[@]} -eq 0 ] || skip_part "needs ${absent[*]}"
