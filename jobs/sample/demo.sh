#!/bin/bash
# What `make demo` runs, in the build folder: a sample, then top-k and argmax on 4 ranks.
set -eu
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"

announce() { printf '\n$ %s\n' "$*"; }

on_four_ranks() {
  announce "${MPIEXEC:-mpiexec} -n 4 ./topk $*"
  launch 4 ./topk "$@"
}

mkdir -p demo
sample=(./topk-sample --force --labels 512x131072 demo/logits.h5)
announce "${sample[@]}"
"${sample[@]}"
on_four_ranks --force --split columns --show 3 -k 5 --targets labels demo/logits.h5 demo/top.h5
on_four_ranks --force --split columns --show 3 --outputs argmax demo/logits.h5 demo/argmax.h5
