if HAVE_HDF5
check_PROGRAMS += tests/topk/input/input_test
tests_topk_input_input_test_CPPFLAGS = $(HDF5_PART_CPPFLAGS) $(LZF_CPPFLAGS) -I$(srcdir)/tests
tests_topk_input_input_test_LDADD = libtopk_hdf5.a libtopk.a $(TOPK_HDF5_LIBS) $(TOPK_LIBS)
tests_topk_input_input_test_SOURCES = \
  tests/topk/input/array_types.c \
  tests/topk/input/bad_data.c \
  tests/topk/input/bad_files.c \
  tests/topk/input/boxes.c \
  tests/topk/input/calendar.c \
  tests/topk/input/fixture.c tests/topk/input/fixture.h \
  tests/topk/input/gaps.c \
  tests/topk/input/input_test.c \
  tests/topk/input/joining.c \
  tests/topk/input/layouts.c \
  tests/topk/input/lzf.c \
  tests/topk/input/names.c \
  tests/topk/input/netcdf.c \
  tests/topk/input/other_files.c \
  tests/topk/input/packing.c \
  tests/topk/input/sample.c \
  tests/topk/input/types.c \
  tests/topk/input/virtual.c
TESTS += tests/topk/input/input.sh
endif
EXTRA_DIST += tests/topk/input/input.sh
