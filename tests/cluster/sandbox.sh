# shellcheck shell=bash
# Sourced first by each cluster test, which it starts again in namespaces of its own. The test then
# sees no network but what it makes, and all its daemons and mounts end with it.
set -euo pipefail

skip() { echo "$*"; exit 77; }
need() { for tool; do command -v "$tool" >/dev/null || skip "needs $tool"; done; }

if [ $$ -ne 1 ]; then
  isolated=(unshare --net --uts --ipc --mount --pid --mount-proc --kill-child)
  "${isolated[@]}" true || skip "needs root, to make namespaces"
  exec timeout --signal=KILL 400 "${isolated[@]}" bash "$0"
fi

need cc ip h5dump pgrep
export PATH=${builddir:?}:$PATH OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_mpi_yield_when_idle=1
# shellcheck disable=SC2034 # for the tests
jobs=${srcdir:?}/jobs

mount -t tmpfs -o mode=755 none /run
mount -t tmpfs none /dev/shm
mkdir /run/work /run/tmp
cd /run/work
export TMPDIR=/run/tmp

export OCL_ICD_VENDORS=/run/work/opencl_driver.so
cc -shared -fPIC -o $OCL_ICD_VENDORS "$srcdir/tests/cluster/opencl_driver.c"

ip link set lo up
ip link add switch type bridge
ip address add 10.0.0.254/24 dev switch
ip link set switch up
hostname login
printf '%s\n' '127.0.0.1 localhost' '10.0.0.254 login' >/run/hosts
mount --bind /run/hosts /etc/hosts

exec 3>&1 # for when a command's output is redirected
trap '[ $? -eq 0 ] || tail -n 25 /run/work/*.{out,log} >&3 2>/dev/null' EXIT
fail() { echo "failed: $*" >&3; exit 1; }

# await COMMAND...: until it succeeds, for up to 90 seconds.
await() {
  local deadline=$((SECONDS + 90))
  until "$@"; do
    [ $SECONDS -lt $deadline ] || fail "waited in vain for: $*"
    sleep 0.02
  done
}

# exits STATUS COMMAND...
exits() {
  local status=0
  "${@:2}" || status=$?
  [ "$status" -eq "$1" ] || fail "status $status, not $1, from: ${*:2}"
}

attribute() { h5dump -m %.17g -a "$2" "$1" | awk '$1 == "(0):" { print $2 }'; }

same_indices() {
  h5dump -d /indices -b -o first.bin "$1" >/dev/null
  h5dump -d /indices -b -o second.bin "$2" >/dev/null
  cmp first.bin second.bin || fail "the indices of $1 and $2 differ"
}

# A job slow enough to be caught in the middle, and its undisturbed result.
slow=(--verbose --device cpu --outputs indices -k 4000 --memory 8M --threads 1 --checkpoint 0.05)
make_slow_job() {
  topk-sample --type f32 2000x16000 logits.h5
  topk "${slow[@]}" logits.h5 expected.h5 >/dev/null
}

# is_under_way OUTPUT: whether a tenth of its 64 MB is written.
is_under_way() { [[ $(od -An -j 6400000 -N 16 "$1.part" 2>/dev/null) = *[1-7]* ]]; }

was_resumed() {
  same_indices expected.h5 "$1"
  [ "$(attribute "$1" resumed_rows)" -gt 0 ] || fail "$1 was started afresh"
}
