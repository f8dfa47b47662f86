# What 0.1.0 gave its users. callers.sh is among the tests of the installed tree.
released_scripts = tests/released/format1.sh
EXTRA_DIST += $(released_scripts) tests/released/jobs.sh \
  tests/released/collective.c tests/released/collective.f90 tests/released/collective_calls.inc \
  tests/released/example.f90 tests/released/example.h \
  tests/released/serial.c tests/released/serial.f90 tests/released/serial_arrays.inc \
  tests/released/warp.cu tests/released/.clang-tidy

if HAVE_PROGRAM
TESTS += $(released_scripts)
check_PROGRAMS += tests/released/files_test
tests_released_files_test_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS) -I$(srcdir)/tests
tests_released_files_test_LDADD = $(HDF5_LIBS) $(MPI_LIBS) -lm
tests_released_files_test_SOURCES = \
  tests/released/compare.c \
  tests/released/files.h \
  tests/released/files_test.c \
  tests/released/format1.c \
  tests/released/input.c \
  tests/released/writing.c
endif
