#!/bin/bash
# The installed program runs the main job, on the GPU if there is one, and agrees with the CPU.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

[ -x "$installed_bindir/topk" ] || skip "built without MPI or HDF5"
PATH=$installed_bindir:$PATH
topk --version | grep -F "${version:?}"
[ -s "$installed_mandir/man1/topk.1" ] || fail "no man page"

[ "$(grep -c cudaMalloc "$installed_bindir/topk-sample")" -eq 0 ] || fail "topk-sample holds CUDA"
topk-sample 40x5003 logits.h5
launch 4 "$installed_bindir/topk" -q -k 50 --outputs indices,values --show 40 logits.h5 four.h5 >four
launch 1 topk -q -k 50 --outputs indices,values --show 40 --device cpu logits.h5 one.h5 >one
[ "$(wc -l <one)" -ge 40 ] || fail "$(cat one)"
diff one four
