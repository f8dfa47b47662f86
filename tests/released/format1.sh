#!/bin/bash
# Stored results of format 1 still count as complete, and the same jobs still write the same files.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"
PATH=${builddir:?}/tests/released:$PATH
# Open MPI then starts no daemon for each of these many runs.
export OMPI_MCA_ess_singleton_isolated=1
# This makes in.h5, and its stored results plain.h5 and full.h5.
files_test write

outputs=indices,values,probabilities,log_probabilities,logsumexp,entropy,argmax
full=(--dataset partials --type bf16 --sum-partials --alpha 0.5 --bias bias --beta 2 --axis 1
  --columns 5 --rows 1:3 --targets labels --ignore-target 4 -k 2 --smallest --temperature 2
  --outputs "$outputs,target_log_probability,target_rank" --renormalize --index-type int32
  --real-type f64)

# accepts FILE OPTION...: and shows the table on standard input.
accepts() {
  cp "$1" old.h5
  exits 0 topk --quiet --resume --show 2 "${@:2}" in.h5 old.h5 </dev/null
  diff -b - said || fail "$1 is shown otherwise"
  cmp "$1" old.h5
  exits 2 topk --resume "${@:2}" -k 1 in.h5 old.h5
  complains '-k was [23] and is now 1'
  exits 0 topk --force "${@:2}" in.h5 old.h5
  ! cmp -s "$1" old.h5 || fail "--force kept $1"
  files_test compare "$1" old.h5
}

accepts plain.h5 <<'END'
row indices probabilities
0   1       0.665241
    2       0.244728
    0       0.0900306
1   0       0.422319
    2       0.422319
    1       0.155362
END
accepts full.h5 "${full[@]}" <<'END'
row indices values probabilities log_probabilities logsumexp entropy argmax target_log_probability target_rank
1,0 2       2.125  0.507812      -0.677644         0.28657   1.54323 2      -1.38032               1
    1       2.1875 0.492188      -0.708894
1,1 1       1.1875 0.562177      -0.575939         0.478395  1.47119 1      0                      -1
    2       1.6875 0.437824      -0.825939
END

# A line holds a stored fingerprint, the first row with its best index and value, and options.
while read -r -u 3 fingerprint row index value options; do
  # shellcheck disable=SC2086 # a list of options
  exits 0 topk -q --force -k 1 --outputs indices,values --show 1 --device cpu $options in.h5 out.h5
  says "^$row +$index +$value$"
  [ "$(files_test fingerprint out.h5)" = "$fingerprint" ] || fail "a new fingerprint for $options"
done 3<<'END'
86402c27f9f22301 0     2     115    -d packed
ebb8c86f52ea9012 0     3     120    -d filled --real-type f32 --index-type int64
175b1e12a1977a6f 0     78384 80020  -d long --axis all --split auto --device auto
f817ed0d42ff86ae 1     38384 80020  -d chunked --rows 1: --index-type uint16 --split rows
b3adcf9e996577f1 0,0,0 4     2.1875 -d partials --type f16 --rows :1 --axis -2 --real-type f16
f9beb73dc4ff9cc8 0     1     3      -d bytes --type e4m3
4e6cdea56d3a892f 0     1     4      -d bytes --type e5m2
0dfa1b004b41c023 0     2     200    -d bytes --type int
END
