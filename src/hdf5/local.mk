if HAVE_HDF5
noinst_LIBRARIES += libtopk_hdf5.a
libtopk_hdf5_a_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS) $(DEFLATE_CPPFLAGS) $(LZF_CPPFLAGS)
libtopk_hdf5_a_SOURCES = \
  src/hdf5/attributes.c src/hdf5/attributes.h \
  src/hdf5/box.h \
  src/hdf5/calendar.c src/hdf5/calendar.h \
  src/hdf5/coordinate_type.h \
  src/hdf5/encoding.h \
  src/hdf5/filters.c src/hdf5/filters.h \
  src/hdf5/formats.c src/hdf5/formats.h \
  src/hdf5/ids.h \
  src/hdf5/inodes.c src/hdf5/inodes.h \
  src/hdf5/library.c src/hdf5/library.h \
  src/hdf5/message.c src/hdf5/message.h \
  src/hdf5/quantity.c src/hdf5/quantity.h \
  src/hdf5/runs.c src/hdf5/runs.h \
  src/hdf5/text.c src/hdf5/text.h \
  src/hdf5/transfer.c src/hdf5/transfer.h
include src/hdf5/read/local.mk
include src/hdf5/write/local.mk
endif

# What a program that links libtopk_hdf5.a needs after it.
TOPK_HDF5_LIBS = $(HDF5_LIBS) $(DEFLATE_LIBS) $(LZF_LIBS) -lm
