#!/bin/bash
# Each C header compiles alone, and twice over, in C and C++, and links from C++.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

# check PACKAGE HEADER CALL
check() {
  printf '#include <%s>\n#include <%s>\nint main(void) { return %s != TOPK_OK; }\n' "$2" "$2" "$3" >use.c
  local flags standard
  # An MPI's own header need not be this strict.
  flags="-pedantic-errors -Wall -Wextra -Wundef -Werror $(pkg-config --cflags "$1" |
    sed "s|-I| -isystem |g") -I own"
  for standard in c99 c11 c++11 c++17; do
    # shellcheck disable=SC2086 # lists of flags
    $CC -x "${standard%%[0-9]*}" -std=$standard $flags -c use.c
  done
  build "$CC" "$1" use.o -o use
}

# Copies, since warnings are silenced in a system folder.
mkdir own
cp "$(pkg-config --variable=includedir topk)"/topk*.h own
check topk topk.h 'topk_select(0, 0, 0, 0)'
check topk-linear topk_linear.h 'topk_linear_select(0, 0, 0, 0)'
if with_mpi; then check topk-mpi topk_mpi.h 'topk_mpi_linear_select(0, MPI_COMM_SELF, 0, 0, 0, 0)'; fi
