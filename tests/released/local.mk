# Stored results of format 1. The manual's examples, in tests/install, guard released programs.
EXTRA_DIST += tests/released/format1.sh

if HAVE_PROGRAM
TESTS += tests/released/format1.sh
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
