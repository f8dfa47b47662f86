fault_sources = tests/faults/gpu.c tests/faults/inject.c tests/faults/inject.h
fault_wraps = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup \
  -Wl,--wrap=free,--wrap=pthread_create,--wrap=pthread_join

check_PROGRAMS += tests/faults/library_test
TESTS += tests/faults/library_test
tests_faults_library_test_SOURCES = tests/faults/library_test.c $(fault_sources)
tests_faults_library_test_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_faults_library_test_LDFLAGS = $(fault_wraps)
tests_faults_library_test_LDADD = tests/library/liboracle.a libtopk.a $(TOPK_LIBS)

fault_scripts = tests/faults/sweep.sh tests/faults/kill.sh tests/faults/full_disk.sh
EXTRA_DIST += $(fault_scripts) tests/faults/common.sh

if HAVE_PROGRAM
TESTS += $(fault_scripts)
fault_programs = tests/faults/same_results$(EXEEXT) tests/faults/sweep_test$(EXEEXT)
check_PROGRAMS += tests/faults/same_results tests/faults/sweep_test

tests_faults_same_results_SOURCES = \
  tests/faults/results.c tests/faults/results.h tests/faults/same_results.c
tests_faults_same_results_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests $(HDF5_CPPFLAGS)
tests_faults_same_results_LDADD = $(TOPK_HDF5_LIBS)

tests_faults_sweep_test_SOURCES = $(fault_sources) \
  tests/faults/attempt.c tests/faults/attempt.h \
  tests/faults/files.c tests/faults/files.h \
  tests/faults/packed.c tests/faults/packed.h \
  tests/faults/results.c tests/faults/results.h \
  tests/faults/sweep_test.c \
  tests/yield.c
tests_faults_sweep_test_CPPFLAGS = $(JOB_CPPFLAGS) -I$(srcdir)/tests $(HDF5_CPPFLAGS)
tests_faults_sweep_test_LDFLAGS = $(fault_wraps)
tests_faults_sweep_test_LDADD = $(JOB_LDADD)

# What `make check` only samples: every fault, and 200 rounds of kills.
check-faults: topk$(EXEEXT) topk-sample$(EXEEXT) $(fault_programs)
	$(AM_TESTS_ENVIRONMENT) STRIDE=1 bash $(srcdir)/tests/faults/sweep.sh
	$(AM_TESTS_ENVIRONMENT) ROUNDS=200 bash $(srcdir)/tests/faults/kill.sh
endif

.PHONY: check-faults
