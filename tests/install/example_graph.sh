#!/bin/bash
# The CUDA example, which must compile even where it cannot run.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

need "${NVCC:-}" nvcc
build_cuda "$examples/graph.cu" graph
build_guest -o guest
./guest --has-gpu || skip "needs a GPU"
agrees graph ./graph
