#!/bin/bash
# No block is left allocated, not even a reachable one.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

need valgrind
[[ ${link_flags:-} != *-fsanitize* ]] || skip "valgrind cannot run a sanitized program"
# Stripped, since valgrind cannot read every compiler's debugging data.
build_guest -s -o guest
valgrind -q --error-exitcode=1 --leak-check=full --show-leak-kinds=all --errors-for-leak-kinds=all \
  ./guest --cpu
