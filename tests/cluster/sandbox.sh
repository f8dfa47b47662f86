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
export PATH=/run/bin:${builddir:?}:$PATH OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_mpi_yield_when_idle=1
# shellcheck disable=SC2034 # for the tests
jobs=${srcdir:?}/jobs

mount -t tmpfs -o mode=755 none /run
mount -t tmpfs none /dev/shm
mkdir /run/bin /run/work /run/tmp
ln -s "$builddir/tests/topk/gated_topk" /run/bin/topk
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

# A job of many batches, which saves its progress after each, and its undisturbed result.
options=(--verbose --device cpu --outputs indices -k 4000 --memory 8M --threads 1 --checkpoint 0)
make_job() {
  topk-sample --type f32 2000x16000 logits.h5
  topk "${options[@]}" logits.h5 expected.h5 >/dev/null
}

# The next job waits half way, until it is signalled or killed. See tests/topk/gate.c.
close_gate() { echo 1000 >gate; }
is_at_gate() { compgen -G 'waiting.*' >/dev/null; }

# The test's own process namespace holds no ranks but its job's.
ranks() { pgrep -x topk; }
has_no_ranks() { [ -z "$(ranks)" ]; }

# Opened any sooner, it would let the job outrun the signal that is on its way.
open_gate() {
  await has_no_ranks
  rm gate waiting.*
}

was_resumed() {
  same_indices expected.h5 "$1"
  [ "$(attribute "$1" resumed_rows)" -gt 0 ] || fail "$1 was started afresh"
}
