#!/bin/bash
# jobs/mpirun.sh and jobs/pbs.sh across three hosts, each with its own network, name and /dev/shm.
# shellcheck source=tests/cluster/sandbox.sh
. "${srcdir:?}/tests/cluster/sandbox.sh"
need mpirun ompi_info

for number in 1 2 3; do
  host=host$number
  ip netns add $host
  ip link add $host master switch up type veth peer name eth0 netns $host
  ip -n $host address add 10.0.0.$number/24 dev eth0
  ip -n $host link set eth0 up
  ip -n $host link set lo up
  echo "10.0.0.$number $host" >>/etc/hosts
  mkdir /run/$host
done

# Takes the place of ssh. /run/local is each host's own disk.
mkdir /run/local
cat >remote <<'EOF'
#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts --ipc sh -c \
  "hostname $host && mount -t tmpfs none /dev/shm && mount --bind /run/$host /run/local && $*"
EOF
chmod +x remote
export OMPI_MCA_plm_rsh_agent=$PWD/remote
printf '%s\n' 'host1 slots=2' 'host2 slots=1' 'host3 slots=2' >hostfile
head -2 hostfile >survivors
make_job

echo "Either split gives one rank's indices"
for split in columns rows; do
  "$jobs/mpirun.sh" hostfile "${options[@]}" --split $split logits.h5 $split.h5 >$split.out 2>&1
  same_indices expected.h5 $split.h5
  [ "$(grep -o 'host[1-3]' $split.out | sort -u | xargs)" = "host1 host2 host3" ] || fail "hosts unlisted"
done

echo "An input that one host lacks gives one message, which names it"
ln logits.h5 /run/host1 && ln logits.h5 /run/host3
exits 2 "$jobs/mpirun.sh" hostfile /run/local/logits.h5 lacking.h5 >lacking.out 2>&1
[ "$(grep -c '^topk: ' lacking.out)" -eq 1 ] || fail "not one message"
grep '^topk: .*rank 2 on host2.*logits.h5' lacking.out

start() {
  close_gate
  "$jobs/mpirun.sh" hostfile "${options[@]}" logits.h5 "$1.h5" >"$1.out" 2>&1 &
  await is_at_gate
}

finish_without_host3() {
  open_gate
  [ ! -e "$1.h5" ] || fail "a stopped job left an OUTPUT"
  "$jobs/mpirun.sh" survivors "${options[@]}" logits.h5 "$1.h5" >"$1.out"
  was_resumed "$1.h5"
}

echo "SIGUSR1 to mpirun stops every host"
start stopped
kill -USR1 $!
exits 75 wait $!
finish_without_host3 stopped

echo "Losing a host ends the job"
start lost
ip netns pids host3 | xargs kill -KILL
! wait $! || fail "the job succeeded"
is_idle() { [ -z "$(ip netns pids host1)$(ip netns pids host2)" ]; }
await is_idle
finish_without_host3 lost

echo "The PBS script, given PBS's variables and a stand-in for qsub"
mkdir bin
printf '#!/bin/sh\necho "$@" >submitted\n' >bin/qsub
chmod +x bin/qsub
printf '%s\n' host1 host1 host2 >nodefile
export PATH=$PWD/bin:$PATH PBS_O_WORKDIR=$PWD PBS_NODEFILE=$PWD/nodefile
export INPUT=logits.h5 OUTPUT=pbs.h5 OPTIONS="${options[*]}"
close_gate
"$jobs/pbs.sh" >pbs.out 2>&1 &
await is_at_gate
kill -ALRM "$(pgrep -x -P $! timeout)" # makes its time run out now
exits 75 wait $!
open_gate
script=$(cat submitted) && rm submitted
"$script" >pbs.out
[ ! -e submitted ] || fail "a finished job was submitted again"
was_resumed pbs.h5
