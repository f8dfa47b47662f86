#!/bin/bash
# Every member of the archives links into a shared object, which then works.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

package=topk archives=("$installed_libdir/libtopk.a")
if with_mpi; then package=topk-mpi archives+=("$installed_libdir/libtopk_mpi.a"); fi
build_c $package -shared -o libhost.so -Wl,-z,text,--whole-archive "${archives[@]}" \
  -Wl,--no-whole-archive
# shellcheck disable=SC2046,SC2086 # lists of flags
$CC -I"$srcdir/tests" "$srcdir/tests/install/guest.c" $(pkg-config --cflags topk) -pthread \
  "$PWD/libhost.so" ${link_flags:-} -o guest
./guest
