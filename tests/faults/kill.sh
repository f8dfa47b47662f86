#!/bin/bash
# Kills topk at random instants, and resumes it with other ranks, splits and threads. It must end with
# the results of an undisturbed run. SEED fixes every choice, though not how far a run gets.
# shellcheck source=tests/faults/common.sh
. "${srcdir:?}/tests/faults/common.sh"
RANDOM=${SEED:-1}
# Open MPI otherwise waits a second before it ends the ranks that are left.
export OMPI_MCA_odls_base_sigkill_timeout=0

topk-sample --labels 3000x4000 plain.h5
topk-sample --labels --type f32 --chunks 16x10x500 --gzip 1 200x10x1500 gzip.h5
scores="--targets /labels --outputs indices,values,probabilities,entropy"
jobs=("-k 20 $scores --memory 1M plain.h5"
  "-k 50 --axis all --outputs indices,probabilities,logsumexp --memory 1M plain.h5"
  "-k 5 $scores --memory 4M gzip.h5"
  "-k 9 --axis all --smallest --memory 4M gzip.h5"
  "-k 3 --axis 0 --memory 1M plain.h5")
splits=(rows columns auto)

microseconds() { echo "${EPOCHREALTIME//[!0-9]/}"; }

# start JOB OUTPUT RANKS [OPTION...]: returns once the job writes, or has ended.
start() {
  local job=$1 output=$2 ranks=$3
  shift 3
  echo "  $ranks ranks $*"
  : >pids
  # shellcheck disable=SC2016,SC2086 # the rank's shell expands these; a job is several words
  launch "$ranks" sh -c 'echo $$ >>pids; exec topk "$@"' topk --quiet --device cpu --checkpoint 0 \
    --resume "$@" ${jobs[job]} "$output" >log 2>&1 &
  launcher=$!
  until [[ $output.part -nt pids && -s pids ]] || ! kill -0 $launcher 2>/dev/null; do
    sleep 0.002
  done
}

start_at_random() {
  start "$1" out.h5 $((1 + RANDOM % 4)) --split "${splits[RANDOM % 3]}" --threads $((1 + RANDOM % 3))
}

# Kills one rank, or all at once, but no process that has since been given a rank's number.
kill_ranks() {
  local pid pids
  mapfile -t pids <pids
  ((RANDOM % 2)) || pids=("${pids[RANDOM % ${#pids[@]}]}")
  for pid in "${pids[@]}"; do
    [[ ! /proc/$pid/cwd -ef . ]] || kill -KILL "$pid" 2>/dev/null || true
  done
}

# How long each job works, in microseconds. It is adjusted so that few kills come after the end.
declare -a durations

prepare() {
  local began
  start "$1" "expected$1.h5" 1
  began=$(microseconds)
  while [[ -e expected$1.h5.part ]] && kill -0 $launcher 2>/dev/null; do sleep 0.002; done
  durations[$1]=$(($(microseconds) - began))
  wait $launcher || fail "$(<log)"
}

play_round() {
  local job=$1 kills delay
  [[ ${durations[job]:-} ]] || prepare "$job"
  rm -f out.h5
  for ((kills = 1 + RANDOM % 2; kills > 0; kills--)); do
    start_at_random "$job"
    delay=$((durations[job] * (RANDOM % 1000) / 1000))
    sleep "${delay}e-6"
    kill_ranks
    wait $launcher || true
    ! grep '^topk: ' log | grep -v 'warning: \|stopped by a signal' || fail "before the kill"
    if [[ -e out.h5 ]]; then
      same_results "expected$job.h5" out.h5 >/dev/null
      durations[job]=$((durations[job] * 3 / 4))
      break
    fi
    durations[job]=$((durations[job] * 21 / 20))
  done
  local had_finished=0 rows
  [[ ! -e out.h5 ]] || had_finished=1
  start_at_random "$job"
  wait $launcher || fail "$(<log)"
  rows=$(same_results "expected$job.h5" out.h5)
  [[ ! -e out.h5.part ]] || fail "out.h5.part is left"
  interrupted=$((interrupted + !had_finished))
  resumed=$((resumed + (rows > 0)))
}

# A kill may come too early or too late to show anything, so play on until one has not.
interrupted=0 resumed=0
for ((round = 0; round < ${ROUNDS:-4} || resumed == 0; round++)); do
  ((round < ${ROUNDS:-4} + 40)) || fail "no run took over any rows"
  echo "round $round: ${jobs[round % ${#jobs[@]}]}"
  play_round $((round % ${#jobs[@]}))
done
echo "$round rounds: $interrupted left unfinished by their kills, $resumed took over whole rows"
