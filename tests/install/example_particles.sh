#!/bin/bash
# The particle code, whose list ends among ties.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

need_mpi
build_c topk-mpi "$examples/particles.c" -o particles
for ranks in 1 3 8; do
  agrees particles launch "$ranks" ./particles
done
