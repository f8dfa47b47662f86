#!/bin/bash
# Prints the accuracy and perplexity over all the shards that slurm-array.sh ran with --targets.
# Needs h5dump, which comes with HDF5.
#
#   combine.sh LIST FOLDER
#
#SBATCH --job-name=topk-combine
#SBATCH --time=0:10:00
set -euo pipefail
usage="usage: combine.sh LIST FOLDER"
list=${1:?$usage} folder=${2:?$usage}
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

# One a line, without those that tell one shard's rows from another's.
settings() {
  h5dump -a settings "$1" | sed -n '/(0): "/,/^ *"$/ { s/^ *\((0): "\)\?//; p; }' |
    grep -Ev "^(\"$|--rows:|the input's shape:|the hash of the (logits|bias|targets):)"
}

# only_in SETTINGS OTHERS
only_in() { grep -Fxv -e "$2" <<<"$1" | paste -sd ';' || true; }

[ -r "$list" ] || refuse "cannot read $list; give the LIST that slurm-array.sh was given"
command -v h5dump >/dev/null || refuse "h5dump is not on PATH; load HDF5's module, or install hdf5-tools"
[[ $folder = /* ]] || folder=./$folder
shards=$(awk 'END { print NR }' <"$list") table=
for ((line = 1; line <= shards; line++)); do
  shard=$folder/$line.h5
  table+=$(totals "$shard")$'\n' || refuse "$shard is unfinished, or was made without --targets"
  these=$(settings "$shard")
  [ "$these" = "${first:=$these}" ] ||
    refuse "shards 1 and $line differ in their settings: '$(only_in "$first" "$these")' against \
'$(only_in "$these" "$first")'. Run them again with the same options and --force"
done

# Each shard counts by its number of targets: a mean of perplexities would be wrong.
awk -v shards="$shards" '
  $2 > 0 { k = $1; targets += $2; nll += $3; top1 += $2 * $4; topk += $2 * $5 }
  END {
    if (!targets) exit 1
    printf "shards %d\ntarget_count %.0f\nk %d\n", shards, targets, k
    printf "top1_accuracy %.9g\ntopk_accuracy %.9g\n", top1 / targets, topk / targets
    printf "mean_nll %.9g\nperplexity %.9g\n", nll / targets, exp(nll / targets)
  }' <<<"$table" || refuse "no shard has any targets"
