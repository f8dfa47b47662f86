#!/bin/bash
# Writes to a real file system that is full at various points, in a mount namespace of its own.
if [[ ${1:-} != --inside ]]; then
  unshare=(unshare --mount)
  ((EUID == 0)) || unshare+=(--map-root-user)
  if ! "${unshare[@]}" mount -t tmpfs tmpfs /tmp; then
    echo "a tmpfs cannot be mounted here"
    exit 77
  fi
  exec "${unshare[@]}" bash "$0" --inside
fi
# shellcheck source=tests/faults/common.sh
. "${srcdir:?}/tests/faults/common.sh"
mkdir disk
mount -t tmpfs -o size=8m tmpfs disk
trap 'umount disk; remove_folders' EXIT

topk-sample --labels 1200x3000 logits.h5
rows=(-k 50 --targets /labels --memory 1M)
one_row=(-k 5000 --axis all --memory 2M)

# run RANKS OUTPUT OPTION...
run() {
  OMPI_MCA_odls_base_sigkill_timeout=0 launch "$1" topk --quiet --device cpu --checkpoint 0 --threads 1 \
    logits.h5 "${@:2}" 2>log
}

# leave_free KIB: fills the rest of the disk.
leave_free() {
  rm -f disk/ballast
  head -c "$(($(df --output=avail -k disk | tail -1) - $1))K" /dev/zero >disk/ballast
}

expect_full() {
  local status=0
  run "$@" || status=$?
  [[ $status == 1 && $(grep -c '^topk: ' log) == 1 ]] || fail "status $status: $(<log)"
  grep '^topk: .*disk/out.h5.part (about [0-9.]* kB).*No space left' log || fail "$(<log)"
}

finish() {
  rm disk/ballast
  run "$1" disk/out.h5 --resume "${@:3}" || fail "$(<log)"
  same_results "$2" disk/out.h5
}

run 1 rows.h5 "${rows[@]}" || fail "$(<log)"
run 1 one_row.h5 "${one_row[@]}" || fail "$(<log)"

echo "no room at all"
leave_free 0
expect_full 1 disk/out.h5 "${rows[@]}"
[[ ! -e disk/out.h5 ]] || fail "there is an output"
finish 1 rows.h5 "${rows[@]}"

echo "room for the file's header, but not its data: --force keeps the old output"
leave_free 40
expect_full 3 disk/out.h5 --force "${one_row[@]}"
same_results rows.h5 disk/out.h5

echo "room for the file, but not for the progress within a row"
rm disk/out.h5
leave_free $(($(wc -c <one_row.h5) / 1024 + 120))
expect_full 2 disk/out.h5 "${one_row[@]}"
[[ ! -e disk/out.h5 && -e disk/out.h5.part ]] || fail "the progress is not kept"
finish 3 one_row.h5 "${one_row[@]}"
