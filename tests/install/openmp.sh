#!/bin/bash
# OpenMP binds the first thread to one core, and a context must still find the process's others.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

need taskset
unset OMP_NUM_THREADS OMP_PLACES
printf '#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n' >probe.c
build_c topk -fopenmp probe.c -o probe || skip "the C compiler has no OpenMP"
build_c topk -fopenmp -D_GNU_SOURCE -I"$srcdir/src" "$srcdir/tests/install/openmp.c" -o openmp
cores=$(nproc)
for bind in false true; do
  [ "$(OMP_PROC_BIND=$bind ./openmp)" = "$cores $cores" ] || fail "with OMP_PROC_BIND=$bind"
done
# As a launcher would confine a rank.
first=$(awk -F '[\t,-]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
[ "$(OMP_PROC_BIND=true taskset -c "$first" ./openmp)" = "1 1" ] || fail "it left its launcher's cores"
