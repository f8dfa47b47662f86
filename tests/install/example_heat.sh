#!/bin/bash
# The heat code, on blocks cut along none, one and all three axes.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

need_mpi
build_c topk-mpi "$examples/heat.c" -o heat
for ranks in 1 3 8; do
  agrees heat launch "$ranks" ./heat
done
