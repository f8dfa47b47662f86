#!/bin/bash
# Each program in the manual prints the text that follows it.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

awk '/^```(c|cuda|fortran)$/ { file = "snippet" ++count "." substr($0, 4); next }
  /^```text$/ { file = "snippet" count ".text"; next }
  /^```/ { file = "" }
  file { print >file }' "$srcdir/docs/library.md" "$srcdir/docs/fortran.md"
build_guest -o guest

for source in snippet*.{c,cuda,fortran}; do
  command=(./snippet)
  if grep -q topk_mpi "$source"; then
    with_mpi || continue
    build_c topk-mpi "$source" -o snippet
    command=(launch 3 ./snippet)
  elif grep -q topk_linear "$source"; then
    build_c topk-linear "$source" -o snippet
    ! ./snippet 2>&1 | grep 'needs a CBLAS' || ! skip_part "needs a CBLAS to run $source" || continue
  elif [[ $source = *.fortran ]]; then
    with_fortran || continue
    cp "$source" snippet.f90
    build "${FC:?}" topk snippet.f90 -o snippet
  elif [[ $source = *.cuda ]]; then
    with_cuda || continue
    build_cuda "$source" snippet
    ./guest --has-gpu || ! skip_part "needs a GPU to run $source" || continue
  else
    build_c topk "$source" -o snippet
  fi
  "${command[@]}" | diff "${source%.*}.text" -
done
