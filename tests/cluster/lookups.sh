#!/bin/bash
# How often a job opens or examines each input by name, which is what loads a metadata server.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"
command -v strace >/dev/null || { echo "needs strace"; exit 77; }

topk-sample --labels 16x1000 sample.h5 >said
mkdir shards
for number in {100..299}; do cp sample.h5 "shards/$number.h5"; done

# count RANKS OPTION...: prints the number of lookups of each input.
count() {
  rm -f trace.*
  launch "$1" strace -ff -e 'trace=%file' -o trace topk --device cpu --targets labels "${@:2}" \
    shards/*.h5 top.h5 >said 2>&1 || fail "the job failed" >&2
  grep -hv '^execve' trace.* | grep -o 'shards/[0-9]*\.h5"' | sort | uniq -c | awk '{ print $1 }'
}

for split in rows columns; do
  count 8 --force --split $split --threads 1 --checkpoint 1000 | sort -n >counts
  echo "With split $split, $(head -1 counts) to $(tail -1 counts) lookups of each input"
  [ "$(wc -l <counts)" -eq 200 ] || fail "not every input was counted"
  [ "$(tail -1 counts)" -le 25 ] || fail "too many lookups"
done

# A finished job only checks its inputs.
count 1 --resume >expected
count 8 --resume | diff expected - || fail "the checking grows with the ranks"
says 'already complete'
