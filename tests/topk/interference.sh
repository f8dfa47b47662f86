#!/bin/bash
# Jobs that are caught half way, and then meet a second job or have their files changed.
# shellcheck source=tests/topk/hold.sh
. "${srcdir:?}/tests/topk/hold.sh"
gated_topk=$builddir/tests/topk/gated_topk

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
rm out.h5.part

echo "Without locks, a first job never publishes the unfinished file of a second"
export NO_LOCKS=1
hold 1 --checkpoint 1000
EARLY_SIGNAL=$(kill -l USR1) exits 75 "$gated_topk" "${options[@]}" --force in.h5 out.h5
release
[ $status -eq 1 ] || fail "status $status after a second job began afresh"
says '^topk: out.h5.part was removed or replaced.*second job'
[ ! -e out.h5 ] || fail "the first job published"
exits 0 topk "${options[@]}" --resume --show 256 in.h5 out.h5
results | cmp - expected

echo "Nor does it spoil what a second job has published"
for second in --force '--resume --split columns'; do
  hold 1 --checkpoint 0
  # The second job works in another folder, where it meets no gate.
  mkdir -p second
  # shellcheck disable=SC2086 # a list of options
  exits 0 env -C second "$gated_topk" "${options[@]}" $second ../in.h5 ../out.h5
  published=$(stat -c %y out.h5)
  release
  [ "$(stat -c %y out.h5)" = "$published" ] || fail "the first job wrote to OUTPUT"
  [ $status -eq 1 ] || fail "status $status after a second job finished"
  exits 0 topk "${options[@]}" --resume --show 256 in.h5 out.h5
  says 'already complete'
  results | cmp - expected
done

hold 1
kill -USR1 "${ranks[0]}"
release
exits 0 "$gated_topk" "${options[@]}" --resume --show 256 in.h5 out.h5
says 'cannot lock' '\([0-9]+ rows resumed\)'
results | cmp - expected
unset NO_LOCKS

overwrite() { printf '\177\177' | dd of="$1" bs=1 seek=3000000 conv=notrunc status=none; }
cut_short() { truncate -s 3000000 "$1"; }
cp -p in.h5 original.h5

echo "An input that changes fails the job, and no progress is saved from its new content"
for change in 'overwrite 0' 'overwrite 1000' 'cut_short 1000'; do
  hold 2 --checkpoint "${change#* }"
  "${change% *}" in.h5
  release
  [ $status -eq 1 ] || fail "status $status after $change"
  complains 'in.h5 has changed while the job was reading it'
  [ ! -e out.h5 ] || fail "there is an OUTPUT after $change"
  cp -p original.h5 in.h5
  exits 0 topk "${options[@]}" --resume --show 256 in.h5 out.h5
  results | cmp - expected
done

hold 1 --trust-inputs
touch in.h5
release
[ $status -eq 0 ] || fail "status $status with --trust-inputs"

echo "So does a change to the copy that only another rank reads, during the job or after it"
cp in.h5 second/in.h5
ln -s ../gate second/gate
# shellcheck disable=SC2016 # The inner shell expands these.
with_own_copy=(bash -c '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || cd second; exec "$@"' -)
launcher=("${with_own_copy[@]}")
hold 2 --split columns
overwrite second/in.h5
release
[ $status -eq 1 ] || fail "status $status after rank 1's copy changed"
complains 'rank 1 on .*in.h5 has changed'

cp in.h5 second/in.h5
resume=(launch 2 "${with_own_copy[@]}" "$builddir/topk" "${options[@]}" --resume in.h5 out.h5)
exits 0 "${resume[@]}" --force
exits 0 "${resume[@]}"
says 'already complete'
touch -d 'next minute' second/in.h5
exits 2 "${resume[@]}"
complains 'modification time of in.h5 on .* has changed.*--force'
exits 0 "${resume[@]}" --trust-inputs
