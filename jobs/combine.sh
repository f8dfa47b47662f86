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
shards=$(grep -c '' "${1:?$usage}")
folder=${2:?$usage}

attributes() {
  h5dump -m %.17g -a k -a temperature -a target_count -a nll_sum -a top1_accuracy -a topk_accuracy "$1" |
    awk '$1 == "(0):" { printf "%s ", $2 } END { print "" }'
}

table=$(
  for ((line = 1; line <= shards; line++)); do
    attributes "$folder/$line.h5" && continue
    echo "combine.sh: $folder/$line.h5 is unfinished, or was made without --targets" >&2
    exit 1
  done
)

# Each shard counts by its number of targets: a mean of perplexities would be wrong.
awk '
  NR == 1 { k = $1; temperature = $2 }
  $1 != k || $2 != temperature { problem = "shards 1 and " NR " differ in k or temperature"; exit }
  $3 > 0 { targets += $3; nll += $4; top1 += $3 * $5; topk += $3 * $6 }
  END {
    if (!problem && !targets) problem = "no shard has any targets"
    if (problem) { print "combine.sh: " problem >"/dev/stderr"; exit 1 }
    printf "shards %d\ntarget_count %.0f\nk %d\n", NR, targets, k
    printf "top1_accuracy %.9g\ntopk_accuracy %.9g\n", top1 / targets, topk / targets
    printf "mean_nll %.9g\nperplexity %.9g\n", nll / targets, exp(nll / targets)
  }' <<<"$table"
