#!/bin/bash
# The archives keep to their own names, and call nothing that belongs to the host program.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

# none WHAT: fails if there is any input.
none() { ! grep . || fail "the symbols above $1"; }

# Not counted in CUDA objects: exit, which is nvcc's host body for a device function.
needed_by() {
  nm -Au "$@" | awk '$3 ~ /^__cudaRegister/ { is_cuda[$1] } { member[NR] = $1; name[NR] = $3 }
    END {
      for (i in name)
        if (!(member[i] in is_cuda && name[i] == "exit")) print name[i]
    }'
}

archives=("$installed_libdir"/libtopk*.a)
nm -g --defined-only "${archives[@]}" | awk 'NF == 3' >defined
grep -q ' T topk_select$' defined
# Weak symbols are C++ templates, which merge with the caller's. The rest may be C++ in namespace
# topk, a Fortran module's, or a sanitizer's.
awk '$2 !~ /[WVu]/ && $3 !~ /^(topk_|_Z([0-9]+__device_stub__Z)?[A-Z]*4topk|_+topk_|__odr_asan|___asan)/' defined |
  none "lack the prefix topk_"

needed_by "${archives[@]}" |
  awk '/^(_*v?f?printf(_chk)?|f?puts|putchar|perror|std(out|err)|_?exit|abort|__assert_fail)$/ ||
       /^(.*signal|sigaction|setenv|setlocale|s?rand|MPI_(Init|Init_thread|Finalize|Abort))$/' |
  none "print, end the program or change its state"
needed_by "$installed_libdir/libtopk.a" | awk '/^(MPI_|ompi_|H5|_gfortran)/' |
  none "make libtopk.a need more than its pkg-config flags"
