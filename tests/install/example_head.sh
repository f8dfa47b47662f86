#!/bin/bash
# The model head, linked by cc and pkg-config alone.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

build_c topk "$examples/head.c" -o head
agrees head ./head
