# shellcheck shell=bash
# Sourced by the scripts here: moves to a folder of their own, which is removed at the end.
set -euo pipefail
# shellcheck source=tests/launch.sh
. "${srcdir:?}/tests/launch.sh"
PATH=${builddir:?}:$builddir/tests/faults:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "failed: $*" >&2
  exit 1
}
