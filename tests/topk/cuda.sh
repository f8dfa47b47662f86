#!/bin/bash
# Whole jobs at 1, 2, 3, 5 and 8 ranks, on the GPU, and then jobs that are signalled or killed.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"

job_test --has-gpu
launch 8 "$builddir/tests/topk/job_test" cuda "${CASES:-80}" "${SEED:-0}"
bash "$srcdir/tests/topk/signals.sh" cuda
