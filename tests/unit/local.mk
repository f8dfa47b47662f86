# Other tests and benchmarks link this too, ahead of libtopk.a.
check_LIBRARIES += tests/unit/liboracle.a
tests_unit_liboracle_a_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_unit_liboracle_a_SOURCES = \
  tests/unit/compare.c \
  tests/unit/expected.h \
  tests/unit/layer.c tests/unit/layer.h \
  tests/unit/oracle.c tests/unit/oracle.h \
  tests/unit/patterns.c

check_PROGRAMS += tests/unit/suite_test
tests_unit_suite_test_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_unit_suite_test_LDADD = tests/unit/liboracle.a libtopk_linear.a libtopk.a $(LINEAR_LIBS) \
  $(TOPK_LIBS)
tests_unit_suite_test_SOURCES = \
  tests/unit/array.c tests/unit/array.h \
  tests/unit/bad_arguments.c \
  tests/unit/conversions.c \
  tests/unit/draw.c \
  tests/unit/float_state.c \
  tests/unit/grid.c tests/unit/grid.h \
  tests/unit/linear.c \
  tests/unit/pieces.c \
  tests/unit/ranges.c \
  tests/unit/reductions.c \
  tests/unit/report.c \
  tests/unit/rigs.c \
  tests/unit/shapes.c \
  tests/unit/staging.c \
  tests/unit/suite_test.c tests/unit/suite.h \
  tests/unit/trial.c tests/unit/trial.h

check_PROGRAMS += tests/unit/linear_blas_test
tests_unit_linear_blas_test_CPPFLAGS = $(tests_unit_suite_test_CPPFLAGS)
tests_unit_linear_blas_test_LDADD = $(tests_unit_suite_test_LDADD)

unit_scripts = tests/unit/cpu.sh tests/unit/staging.sh tests/unit/cuda.sh tests/unit/linear.sh \
  tests/unit/linear_blas.sh tests/unit/linear_cuda.sh
TESTS += $(unit_scripts)
EXTRA_DIST += $(unit_scripts)
