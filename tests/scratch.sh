# shellcheck shell=bash
# Sourced by tests that write files: moves to an empty folder, which is removed at the end. It lies
# in scratch_parent, or else in the usual place.
set -euo pipefail
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"
# shellcheck source=tests/skip.sh
. "$srcdir/tests/skip.sh"

scratch=$(mktemp -d "${scratch_parent:-${TMPDIR:-/tmp}}/scratch.XXXXXX")
remove_folders() { rm -rf "$scratch" "$mpi_folder"; }
trap remove_folders EXIT
cd "$scratch"

fail() {
  echo "failed: $*" >&2
  exit 1
}
