#!/bin/bash
# Runs topk on the hosts of an Open MPI host file, with one slot for each GPU:
#
#   node1 slots=4
#   node2 slots=4
#
#   mpirun.sh HOSTFILE [topk options] INPUT OUTPUT
#
# Every host needs topk and INPUT at the same paths. Put -- before a name that starts with a dash.
# To stop, send this process SIGUSR1; the same command goes on from there.
set -eu
hostfile=${1:?usage: mpirun.sh HOSTFILE [topk options] INPUT OUTPUT}
topk=$(command -v topk) || { echo "mpirun.sh: topk is not on PATH" >&2; exit 2; }

# Some OpenCL drivers, once mpirun has loaded them, keep it from forwarding SIGUSR1.
export HWLOC_COMPONENTS=-opencl${HWLOC_COMPONENTS:+,$HWLOC_COMPONENTS}

# Left to itself, mpirun may bind each rank, with all its reader threads, to one core.
exec mpirun --hostfile "$hostfile" --bind-to none "$topk" --resume "${@:2}"
