#!/bin/bash
# Fails every STRIDE-th operation of some small jobs; sweep_test.c says what must then hold.
# shellcheck source=tests/faults/common.sh
. "${srcdir:?}/tests/faults/common.sh"

topk-sample --labels 24x16000 plain.h5
topk-sample --labels --chunks 4x250 --gzip 1 12x500 gzip.h5
topk-sample --type e4m3 3x40x2000 fp8.h5
topk-sample 3x600000 large.h5
for ranks in ${RANKS:-1 3}; do
  # MPICH is slow with more ranks than cores.
  stride=11
  if ((ranks > $(nproc))) && [[ $(${MPIEXEC:-mpiexec} --version) == HYDRA* ]]; then stride=37; fi
  launch "$ranks" sweep_test "${STRIDE:-$stride}" ${JOB:+"$JOB"}
done
