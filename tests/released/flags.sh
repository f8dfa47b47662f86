#!/bin/bash
# Each flag of 0.1.0 keeps its meaning, and so does each abbreviation that 0.1.0 took.
# shellcheck source=tests/released/jobs.sh
. "${srcdir:?}/tests/released/jobs.sh"

declare -A shortest
for flag in al:pha ax:is be:ta bi:as ch:eckpoint co:lumns da:taset de:vice f:orce h:elp \
  ig:nore-target in:dex-type m:emory o:utputs q:uiet rea:l-type ren:ormalize res:ume ro:ws sh:ow \
  sm:allest sp:lit su:m-partials ta:rgets te:mperature th:reads ty:pe verb:ose vers:ion; do
  shortest[--${flag/:/}]=--${flag%:*}
done

# abbreviated ARGUMENT...: runs topk with each flag $letters longer than its shortest form.
abbreviated() {
  local word words=()
  for word; do
    local least=${shortest[$word]:-$word}
    words+=("${word:0:${#least}+letters}")
  done
  exits 0 topk "${words[@]}"
}

cp plain.h5 out.h5
for letters in {0..11}; do
  abbreviated "${full[@]}" --split columns --device cpu --threads 3 --memory 64M --checkpoint 0.5 \
    --force --show 1 --verbose in.h5 out.h5
  says '^rank 0 .*cpu, 3 threads' '^plan +split columns.* of 64 MiB' '^1,0 +2 +2.125 '
  files_test compare full.h5 out.h5
  [ "$letters" -le 4 ] || continue
  abbreviated --resume --quiet in.h5 plain.h5
  [ ! -s said ] || fail "--quiet prints"
  abbreviated --help
  says '^Usage: '
  abbreviated --version
  says '^topk [0-9]+\.[0-9]+\.[0-9]+$'
done

exits 0 topk -h
says '^Usage: '
cp in.h5 ./-in.h5
exits 0 topk -vk1 -dbytes --type=int --device=cpu -- -in.h5 -out.h5
says '^input +/bytes in -in.h5' 'k = 1$'
exits 0 topk in.h5 -q late.h5 --device cpu
[ ! -s said ] || fail "-q prints"
files_test compare plain.h5 late.h5

# With no GPU in sight, these are understood and then refused.
for device in cuda cuda:0; do
  exits 2 env CUDA_VISIBLE_DEVICES= topk --device $device in.h5 gpu.h5
  complains '(GPU|CUDA)'
done
