#!/bin/bash
# Jobs that are caught half way, and then signalled, killed or met by a second job.
# The argument is their device, which is cpu by default.
# shellcheck source=tests/job/common.sh
. "${srcdir:?}/tests/job/common.sh"
# With one thread, the gate would stop a rank's main thread, and so keep other ranks from reaching it.
options=(--device "${1:-cpu}" --threads 2 --memory 600K --outputs 'indices,values' --targets labels)

# hold RANKS [OPTION...]: starts a job, and sets `job` and `ranks` once every rank waits at the gate.
hold() {
  rm -f waiting.* out.h5
  echo 128 >gate
  launch "$1" "$builddir/tests/job/gated_topk" "${options[@]}" "${@:2}" in.h5 out.h5 >held 2>&1 &
  job=$!
  for _ in {1..3000}; do
    mapfile -t ranks < <(compgen -G 'waiting.*' | cut -d. -f2)
    [ "${#ranks[@]}" -lt "$1" ] || return 0
    sleep 0.02
  done
  cat held >said
  fail "the job never reached the gate"
}

release() {
  rm gate
  status=0
  wait "$job" || status=$?
  cat held >said
}

# The table without the targets' log-probabilities, whose last digit depends on the split.
results() { awk '/^[0-9]/ { print $1, $2, $3, $5 } /^ +[0-9]+ +[-0-9.]+$/' said; }

resume_on() {
  [ ! -e out.h5 ] || fail "OUTPUT exists before it is complete"
  exits 0 launch "$1" "$builddir/topk" "${options[@]}" --resume --show 256 in.h5 out.h5
  says '\([0-9]+ rows resumed\)' "$accuracy"
  results | cmp - expected
}

topk-sample --labels 256x8192 in.h5 >said
exits 0 topk "${options[@]}" --show 256 in.h5 out.h5
results >expected
[ "$(wc -l <expected)" -eq 2560 ] || fail "the table is not whole"
accuracy=$(grep -Eo '256 targets: .*%' said)

for signal in USR1 TERM INT; do
  hold 2 --split "$([ $signal = TERM ] && echo rows || echo columns)"
  kill -$signal "${ranks[1]}"
  release
  [ $status -eq 75 ] || fail "status $status after SIG$signal"
  complains 'stopped by a signal.*out.h5.part.*--resume'
  resume_on 3
done

rm out.h5
for signal in USR1 TERM; do
  EARLY_SIGNAL=$(kill -l $signal) exits 75 launch 2 "$builddir/tests/job/gated_topk" "${options[@]}" in.h5 out.h5
  complains 'stopped by a signal'
done

hold 2 --checkpoint 0
kill -KILL "${ranks[0]}"
release
[ $status -ne 0 ] || fail "a killed job succeeded"
resume_on 1

hold 1
for option in --force --resume; do
  exits 2 topk "${options[@]}" $option in.h5 out.h5
  complains 'another job is writing out.h5.part'
done
echo notes >out.h5
release
[ $status -eq 1 ] || fail "status $status with a new OUTPUT in the way"
complains 'out.h5 exists.*results wait in out.h5.part'
[ "$(cat out.h5)" = notes ] || fail "a file was replaced"
rm out.h5
exits 0 topk "${options[@]}" --resume --show 256 in.h5 out.h5
results | cmp - expected

# Once its file is removed, a job must leave alone whatever takes that name.
hold 1
echo notes >other
mv other out.h5.part
release
[ $status -eq 1 ] || fail "status $status with OUTPUT.part replaced"
complains 'out.h5.part was removed or replaced'
[ "$(cat out.h5.part)" = notes ] || fail "another file was written"
