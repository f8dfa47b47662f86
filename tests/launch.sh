# shellcheck shell=bash
# Sourced by scripts that start ranks on this machine: lets Open MPI run more of them than there are
# cores, and as root. Other MPIs ignore these settings.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
# Shared memory only, which also spares each start a search for network hardware.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
# Open MPI's usual folder is shared: a job that ends can remove it under one that is starting.
mpi_folder=$(mktemp -d)
export OMPI_MCA_orte_tmpdir_base=$mpi_folder PRTE_MCA_prte_tmpdir_base=$mpi_folder
trap 'rm -rf "$mpi_folder"' EXIT

# launch RANKS PROGRAM [ARGUMENT...]
launch() {
  # Open MPI leaks from plug-ins that it unloads, which no suppression can name.
  # shellcheck disable=SC2086 # MPIEXEC may carry options
  ASAN_OPTIONS=detect_leaks=0:${ASAN_OPTIONS:-} ${MPIEXEC:-mpiexec} -n "$@"
}
