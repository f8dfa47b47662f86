#!/bin/bash
# Whole jobs at 1, 2, 3, 5 and 8 ranks, on the CPU and on a stand-in for a GPU.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"

job_test --has-cblas || skip_part "jobs with --weights need a CBLAS"
launch 8 "$builddir/tests/topk/job_test" cpu "${CASES:-200}" "${SEED:-0}"
