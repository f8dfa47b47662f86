# shellcheck shell=bash
# Sourced by the program's tests: in.h5, and the plain.h5 and full.h5 that 0.1.0 made of it.
# shellcheck source=tests/job/common.sh
. "${srcdir:?}/tests/job/common.sh"
PATH=${builddir:?}/tests/released:$PATH
# Open MPI then starts no daemon for each of these many runs.
export OMPI_MCA_ess_singleton_isolated=1
files_test write

outputs=indices,values,probabilities,log_probabilities,logsumexp,entropy,argmax
# shellcheck disable=SC2034 # for the tests
full=(--dataset partials --type bf16 --sum-partials --alpha 0.5 --bias bias --beta 2 --axis 1
  --columns 5 --rows 1:3 --targets labels --ignore-target 4 -k 2 --smallest --temperature 2
  --outputs "$outputs,target_log_probability,target_rank" --renormalize --index-type int32
  --real-type f64)
