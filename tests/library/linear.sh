#!/bin/bash
# Linear layers on the CPU and on a stand-in for device memory, and the message for a missing CBLAS.
set -eu
suite=${builddir:?}/tests/library/suite_test

status=0
message=$(TOPK_CBLAS=libabsent.so "$suite" cpu --group linear) || status=$?
[ $status -eq 77 ]
grep 'needs a CBLAS: install OpenBLAS.*libabsent.so' <<<"$message"

"$suite" cpu --group linear
"$suite" staging --group linear
