#!/bin/bash
# Prints the accuracy and perplexity over all the shards that slurm-array.sh ran with --targets.
# Needs h5dump, which comes with HDF5.
#
#   combine.sh LIST FOLDER [--trust-inputs]
#
# The result for each line of LIST must have been made from that line's shard. With --trust-inputs,
# a shard may have a new size or modification time.
#
#SBATCH --job-name=topk-combine
#SBATCH --time=0:10:00
set -euo pipefail
usage="usage: combine.sh LIST FOLDER [--trust-inputs]"
list=${1:?$usage} folder=${2:?$usage} trusts_inputs=${3:-}
# Elsewhere, awk may expect a decimal comma.
export LC_ALL=C

refuse() {
  printf 'combine.sh: %s\n' "$1" >&2
  exit 1
}

# The sign makes every awk read inf and nan as numbers.
totals() {
  h5dump -m %+.17g -a k -a target_count -a nll_sum -a top1_accuracy -a topk_accuracy "$1" 2>/dev/null |
    awk '$1 == "(0):" { printf "%s ", $2 } END { print "" }'
}

# text ATTRIBUTE RESULT: prints the attribute's bytes, which h5dump would otherwise escape.
text() { h5dump -a "$1" -b -o /dev/fd/3 "$2" 3>&1 >/dev/null 2>&1; }

# Prints the settings, without those that tell one shard's rows from another's.
settings() {
  text settings "$1" | grep -Ev "^(--rows:|the input's shape:|the hash of the (logits|bias|targets):)"
}

# only_in SETTINGS OTHERS
only_in() { grep -Fxv -e "$2" <<<"$1" | paste -sd ';' || true; }

# is_result_of SHARD RESULT: a shard is known by its path, size and modification time. One that has
# moved must keep its name, and one that has been removed is known by its path alone.
is_result_of() {
  local source stamp
  source=$(text source "$2")
  [[ $source = "$1" || $source -ef $1 || (-e $1 && ! -e $source && ${source##*/} = "${1##*/}") ]] ||
    return
  [[ -e $1 && ! $trusts_inputs ]] || return 0
  stamp=$(text source_files "$2") || return 0
  [[ $stamp = "$(stat -L -c '%s %.9Y' -- "$1") "* ]]
}

# as_array NUMBER...: prints ascending numbers as Slurm takes them, such as 2,5-9.
as_array() {
  printf '%s\n' "$@" | awk '
    function flush() { printf "%s%s", first, (last > first + 1 ? "-" last : last > first ? "," last : "") }
    NR > 1 && $1 == last + 1 { last = $1; next }
    NR > 1 { flush(); printf "," }
    { first = last = $1 }
    END { flush() }'
}

[[ $# -le 3 && ${trusts_inputs:---trust-inputs} = --trust-inputs ]] || refuse "$usage"
[ -r "$list" ] || refuse "cannot read $list; give the LIST that slurm-array.sh was given"
command -v h5dump >/dev/null || refuse "h5dump is not on PATH; load HDF5's module, or install hdf5-tools"
[[ $folder = /* ]] || folder=./$folder
line=0 shards=0 table='' missing=() cause='' advice=''
while IFS= read -r shard || [ "$shard" ]; do
  line=$((line + 1)) shard=${shard%$'\r'}
  [[ $shard = *[![:space:]]* ]] || continue
  result=$folder/$line.h5
  if [ ! -e "$result" ]; then
    missing+=("$line")
    : "${cause:=$result is unfinished}"
  elif ! is_result_of "$shard" "$result"; then
    missing+=("$line")
    [ "$advice" ] || cause="$result was not made from $(printf %q "$shard") as it is now"
    advice=", and add --force to its options"
  else
    shards=$((shards + 1))
    table+=$(totals "$result")$'\n' || refuse "$result was made without --targets"
    these=$(settings "$result")
    : "${first_line:=$line}" "${first:=$these}"
    [ "$these" = "$first" ] ||
      refuse "shards $first_line and $line differ in their settings: '$(only_in "$first" "$these")' \
against '$(only_in "$these" "$first")'. Run them again with the same options and --force"
  fi
done <"$list"
[ ${#missing[@]} -eq 0 ] ||
  refuse "$cause. For all that are missing, submit slurm-array.sh with --array=$(as_array "${missing[@]}") \
again$advice"

# Each shard counts by its number of targets: a mean of perplexities would be wrong.
awk -v shards="$shards" '
  $2 > 0 { k = $1; targets += $2; nll += $3; top1 += $2 * $4; topk += $2 * $5 }
  END {
    if (!targets) exit 1
    printf "shards %d\ntarget_count %.0f\nk %d\n", shards, targets, k
    printf "top1_accuracy %.9g\ntopk_accuracy %.9g\n", top1 / targets, topk / targets
    printf "mean_nll %.9g\nperplexity %.9g\n", nll / targets, exp(nll / targets)
  }' <<<"$table" || refuse "no shard has any targets"
