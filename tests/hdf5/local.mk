if HAVE_HDF5
check_PROGRAMS += tests/hdf5/input_test
tests_hdf5_input_test_CPPFLAGS = $(HDF5_PART_CPPFLAGS) $(LZF_CPPFLAGS) -I$(srcdir)/tests
tests_hdf5_input_test_LDADD = libtopk_hdf5.a libtopk.a $(TOPK_HDF5_LIBS) $(TOPK_LIBS)
tests_hdf5_input_test_SOURCES = \
  tests/hdf5/array_types.c \
  tests/hdf5/bad_data.c \
  tests/hdf5/bad_files.c \
  tests/hdf5/boxes.c \
  tests/hdf5/calendar.c \
  tests/hdf5/fixture.c tests/hdf5/fixture.h \
  tests/hdf5/gaps.c \
  tests/hdf5/input_test.c \
  tests/hdf5/joining.c \
  tests/hdf5/layouts.c \
  tests/hdf5/lzf.c \
  tests/hdf5/names.c \
  tests/hdf5/netcdf.c \
  tests/hdf5/other_files.c \
  tests/hdf5/packing.c \
  tests/hdf5/sample.c \
  tests/hdf5/types.c \
  tests/hdf5/virtual.c
TESTS += tests/hdf5/input.sh
endif
EXTRA_DIST += tests/hdf5/input.sh
