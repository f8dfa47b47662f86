# shellcheck shell=bash
# Sourced by the tests that catch a job half way. It makes in.h5, and notes that job's results.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"
options=(--device "${1:-cpu}" --threads 2 --memory 600K --outputs 'indices,values' --targets labels)

# A command that each rank of a held job is started through.
launcher=()

# hold RANKS [OPTION...]: starts a job, and sets `job` and `ranks` once every rank waits at the gate.
hold() {
  find . -name 'waiting.*' -delete
  rm -f out.h5
  echo 128 >gate
  launch "$1" "${launcher[@]}" "$builddir/tests/topk/gated_topk" "${options[@]}" "${@:2}" \
    in.h5 out.h5 >held 2>&1 &
  job=$!
  for _ in {1..3000}; do
    mapfile -t ranks < <(find . -name 'waiting.*' | sort | cut -d. -f3)
    [ "${#ranks[@]}" -lt "$1" ] || return 0
    sleep 0.02
  done
  cat held >said
  fail "the job never reached the gate"
}

# shellcheck disable=SC2034 # The tests read the status.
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
