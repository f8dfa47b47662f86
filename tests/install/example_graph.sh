#!/bin/bash
# The CUDA example, which must compile even where it cannot run.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

need "${NVCC:-}" nvcc
# shellcheck disable=SC2046 # a list of flags
"$NVCC" -std=c++17 -Werror all-warnings -c "$examples/graph.cu" $(pkg-config --cflags topk)
build_c topk graph.o -o graph
build_guest -o guest
./guest --has-gpu || skip "needs a GPU"
agrees graph ./graph
