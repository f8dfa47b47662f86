#!/bin/bash
# The examples through the CMake package, and requests that it must turn down.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

need cmake
export CMAKE_PREFIX_PATH=$installed_libdir/cmake/topk LDFLAGS=${link_flags:-} MAKEFLAGS=
fortran=OFF
if with_mpi_fortran; then fortran=ON; fi
cmake -S "$examples" -B built -DWITH_FORTRAN=$fortran -DMPI_Fortran_COMPILER="${MPIFC:-}"
cmake --build built
agrees head built/head
if with_mpi; then agrees heat launch 2 built/heat; fi
if [ $fortran = ON ]; then agrees boltzmann launch 2 built/boltzmann; fi

finds() {
  rm -rf request && mkdir request
  printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(request NONE)' \
    "find_package(topk $* REQUIRED)" "find_package(topk REQUIRED)" >request/CMakeLists.txt
  cmake -S request -B request/built
}
finds "${version:?}" EXACT
finds COMPONENTS topk linear OPTIONAL_COMPONENTS absent
! finds 999 || fail "a later version was found"
! finds COMPONENTS absent || fail "an absent component was found"
