# shellcheck shell=bash
# Sourced by the scripts here: moves to a folder of their own, which is removed at the end.
set -euo pipefail
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"
# MPI leaks, and so does HDF5 after a failure. The sweep counts the project's own allocations.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
PATH=${builddir:?}:$builddir/tests/faults:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# Open MPI's own files go there too: its usual folder may be another root's, in a user namespace.
export TMPDIR=$scratch

fail() {
  echo "failed: $*" >&2
  exit 1
}
