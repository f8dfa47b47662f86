TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export srcdir='$(abs_srcdir)' builddir='$(abs_builddir)' MPIEXEC='$(MPIEXEC)' \
  console=9;
AM_TESTS_FD_REDIRECT = 9>&1
EXTRA_DIST += tests/check.h tests/device_memory.h tests/launch.sh tests/scratch.sh \
  tests/skip.sh

include tests/library/local.mk
include tests/kernels/local.mk
include tests/mpi/local.mk
include tests/topk/input/local.mk
include tests/topk/local.mk
include tests/faults/local.mk
include tests/install/local.mk
include tests/released/local.mk
include tests/cluster/local.mk
include tests/netcdf/local.mk
include tests/python/local.mk
include tests/bench/local.mk
