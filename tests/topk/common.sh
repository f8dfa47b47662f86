# shellcheck shell=bash
# Sourced by the program's tests: an empty folder to work in, and checks of one command.
# shellcheck source=tests/scratch.sh
. "${srcdir:?}/tests/scratch.sh"

# MPI leaks when started without a launcher too. tests/faults counts the program's own allocations.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
PATH=${builddir:?}:$builddir/tests/topk:$PATH
trap 'rm -f "$scratch/gate"; wait; remove_folders' EXIT
unset SLURM_STEP_NUM_TASKS

# Also shows what the latest command printed.
fail() {
  echo "FAIL: $*"
  cat said
  exit 1
}

# exits STATUS COMMAND...: keeps what the command prints in the file "said".
exits() {
  local status=0
  "${@:2}" >said 2>&1 || status=$?
  [ "$status" -eq "$1" ] || fail "status $status, not $1: ${*:2}"
}

# says PATTERN...
says() {
  for pattern; do
    grep -Eq -e "$pattern" said || fail "nothing matches '$pattern'"
  done
}

# complains PATTERN: in exactly one message.
complains() {
  [ "$(grep -c '^topk: ' said)" -eq 1 ] || fail "not exactly one message"
  says "^topk: .*$1"
}
