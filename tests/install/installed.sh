# shellcheck shell=bash
# Sourced by tests of an installed libtopk: moves to a scratch folder, and points pkg-config at the
# installation. Unless installed_libdir names one, it makes one there.
scratch_parent=${builddir:?}
# shellcheck source=tests/scratch.sh
. "${srcdir:?}/tests/scratch.sh"

need() { command -v "$1" >/dev/null || skip "needs ${1:-$2}"; }

# staged TARGET. DESTDIR keeps all inside the scratch folder, whatever configure was told.
staged() {
  # shellcheck disable=SC2016 # make expands these
  MAKEFLAGS='' "${MAKE:?}" -s -C "$builddir" "$1" DESTDIR="$scratch/stage" prefix="$scratch/usr" \
    exec_prefix='$(prefix)' bindir='$(prefix)/bin' libdir='$(prefix)/lib' \
    includedir='$(prefix)/include' datarootdir='$(prefix)/share' datadir='$(datarootdir)' \
    mandir='$(datadir)/man' docdir='$(datadir)/doc/libtopk' >/dev/null
}

if [ -z "${installed_libdir:-}" ]; then
  staged install
  cp -al "stage$scratch/usr" usr
  installed_libdir=$scratch/usr/lib
  export installed_bindir=$scratch/usr/bin installed_modulefiledir=$scratch/usr/share/modulefiles
  export installed_mandir=$scratch/usr/share/man installed_docdir=$scratch/usr/share/doc/libtopk
fi
export PKG_CONFIG_PATH=$installed_libdir/pkgconfig
# shellcheck disable=SC2034 # for the tests
examples=$(pkg-config --variable=pkgdatadir topk)/examples

has_mpi() { [ -f "$installed_libdir/libtopk_mpi.a" ]; }
has_fortran() { [ -f "$(pkg-config --variable=fmoddir topk)/topk.mod" ]; }
need_mpi() { has_mpi || skip "built without MPI"; }
need_fortran() { has_fortran || skip "built without Fortran"; }
need_mpi_fortran() { need_mpi; need_fortran; need "${MPIFC:-}" mpifort; }

# These guard a part of a test.
with_mpi() { has_mpi || ! skip_part "built without MPI"; }
with_fortran() { has_fortran || ! skip_part "built without Fortran"; }
with_mpi_fortran() { with_mpi && with_fortran && { [ -n "${MPIFC:-}" ] || ! skip_part "needs mpifort"; }; }
with_cuda() { [ -n "${NVCC:-}" ] || ! skip_part "built without CUDA"; }

# build COMPILER PACKAGE ARGUMENT...
build() {
  # shellcheck disable=SC2046,SC2086 # lists of flags
  $1 "${@:3}" $(pkg-config --cflags --libs "$2") ${link_flags:-}
}

build_c() { build "${CC:?} -std=c11 ${warnings:-}" "$@"; }
build_guest() { build_c topk -I"$srcdir/tests" "$srcdir/tests/install/guest.c" "$@"; }

# build_cuda SOURCE PROGRAM [FLAG...]. The C compiler links, since link_flags are its own.
build_cuda() {
  # shellcheck disable=SC2046,SC2086 # lists of flags
  "${NVCC:?}" -std=c++17 ${NVCCFLAGS:-} -Werror all-warnings -x cu -c "$1" -o "$2.o" "${@:3}" \
    $(pkg-config --cflags topk)
  build_c topk "$2.o" -o "$2"
}
