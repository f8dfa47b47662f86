#!/bin/bash
# The module topk, as installed and as compiled from its installed source.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

need_fortran
sources=("$srcdir/tests/fortran/checks.f90" "$srcdir/tests/fortran/serial.f90")
build "${FC:?}" topk "${sources[@]}" -o serial
./serial
build "$FC" topk "$examples/../fortran/topk.f90" "${sources[@]}" -o from_source
./from_source
build "$FC" topk "$srcdir/tests/fortran/checks.f90" "$srcdir/tests/fortran/locate.f90" -o locate
./locate

if [[ $("$FC" --version) != "GNU Fortran"* ]]; then
  skip_part "the flags for traps are gfortran's"
  exit 0
fi
for flags in -ffpe-trap=invalid,zero,overflow,underflow -ffast-math; do
  build "$FC $flags" topk "$srcdir/tests/fortran/checks.f90" "$srcdir/tests/fortran/traps.f90" -o traps
  ./traps
done
