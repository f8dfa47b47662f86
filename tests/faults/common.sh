# shellcheck shell=bash
# Sourced by the scripts here.
# shellcheck source=tests/scratch.sh
. "${srcdir:?}/tests/scratch.sh"
# MPI leaks, and so does HDF5 after a failure. The sweep counts the project's own allocations.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
PATH=${builddir:?}:$builddir/tests/faults:$PATH
