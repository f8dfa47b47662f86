#!/bin/bash
# Runs topk under PBS with Open MPI, one rank to a GPU, and submits itself again until it is done.
#
#   INPUT=logits.h5 OUTPUT=top.h5 OPTIONS="-k 50" qsub pbs.sh
#
#PBS -N topk
#PBS -l select=2:ncpus=32:mpiprocs=4:ngpus=4
#PBS -l walltime=1:00:00
#PBS -r y
#PBS -j oe
#PBS -V
set -u
read -ra options <<<"${OPTIONS:-}"
cd "$PBS_O_WORKDIR" || exit

# Some OpenCL drivers, once mpirun has loaded them, keep it from forwarding SIGUSR1.
export HWLOC_COMPONENTS=-opencl${HWLOC_COMPONENTS:+,$HWLOC_COMPONENTS}

# PBS gives no early warning, so keep this a little under the walltime.
timeout --foreground --preserve-status --signal=USR1 58m \
  mpirun --hostfile "$PBS_NODEFILE" -n "$(wc -l <"$PBS_NODEFILE")" --map-by node --bind-to none \
  "$(command -v topk)" --device cuda --resume "${options[@]}" -- "${INPUT:?}" "${OUTPUT:?}"
status=$?

export RESTARTS=$((${RESTARTS:-0} + 1))
if [ $status -eq 75 ] && [ $RESTARTS -le 20 ]; then
  qsub "$0"
fi
exit $status
