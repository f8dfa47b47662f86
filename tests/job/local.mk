job_scripts = tests/job/command.sh tests/job/cpu.sh tests/job/cuda.sh \
  tests/job/interference.sh tests/job/signals.sh
EXTRA_DIST += $(job_scripts) tests/job/common.sh tests/job/hold.sh

if HAVE_PROGRAM
TESTS += $(job_scripts)
check_PROGRAMS += tests/job/gated_topk tests/job/job_test

tests_job_gated_topk_SOURCES = jobs/topk/main.c tests/job/gate.c tests/job/no_locks.c
tests_job_gated_topk_CPPFLAGS = $(JOB_CPPFLAGS) -I$(srcdir)/tests
tests_job_gated_topk_LDFLAGS = -ffast-math -Wl,--wrap=topk_read_stored,--wrap=worker_do,--wrap=MPI_Init_thread
tests_job_gated_topk_LDADD = $(JOB_LDADD)

tests_job_job_test_CPPFLAGS = $(JOB_CPPFLAGS) $(HDF5_CPPFLAGS) -I$(srcdir)/tests
tests_job_job_test_LDFLAGS = -Wl,--wrap=topk_cuda_backend,--wrap=signals_ask_to_stop,--wrap=ranks_vote \
  -Wl,--wrap=topk_cuda_linear_operations,--wrap=topk_undo_filters
tests_job_job_test_LDADD = tests/unit/liboracle.a $(JOB_LDADD)
tests_job_job_test_SOURCES = \
  tests/hdf5/fixture.c \
  tests/job/accuracy.c \
  tests/job/files.c \
  tests/job/harness.c tests/job/harness.h \
  tests/job/integrity.c \
  tests/job/job_test.c \
  tests/job/joins.c \
  tests/job/late_gpu.c tests/job/late_gpu.h \
  tests/job/masks.c \
  tests/job/plans.c \
  tests/job/provenance.c \
  tests/job/ramp.c tests/job/ramp.h \
  tests/job/refusals.c \
  tests/job/reports.c \
  tests/job/results.c \
  tests/job/scenario.c tests/job/scenario.h \
  tests/job/science.c \
  tests/job/verdict.c \
  tests/job/weights.c \
  tests/yield.c
endif
