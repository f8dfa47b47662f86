if HAVE_HDF5
noinst_LIBRARIES += libtopk_hdf5.a
libtopk_hdf5_a_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS) $(DEFLATE_CPPFLAGS)
libtopk_hdf5_a_SOURCES = \
  src/hdf5/attributes.c src/hdf5/attributes.h \
  src/hdf5/cache.c src/hdf5/cache.h \
  src/hdf5/chunked.c \
  src/hdf5/chunks.c \
  src/hdf5/dataset.c src/hdf5/dataset.h \
  src/hdf5/elements.c src/hdf5/elements.h \
  src/hdf5/file.c src/hdf5/file.h \
  src/hdf5/filters.c src/hdf5/filters.h \
  src/hdf5/find.c \
  src/hdf5/formats.c src/hdf5/formats.h \
  src/hdf5/h5dread.c \
  src/hdf5/inodes.c src/hdf5/inodes.h \
  src/hdf5/input.h \
  src/hdf5/library.c src/hdf5/library.h \
  src/hdf5/message.c src/hdf5/message.h \
  src/hdf5/methods.h \
  src/hdf5/minifloats.c src/hdf5/minifloats.h \
  src/hdf5/packing.c \
  src/hdf5/pread.c \
  src/hdf5/reader.c \
  src/hdf5/result.c src/hdf5/result.h \
  src/hdf5/result_dimensions.c src/hdf5/result_dimensions.h \
  src/hdf5/runs.c src/hdf5/runs.h \
  src/hdf5/sample_file.c src/hdf5/sample_file.h \
  src/hdf5/storage.c src/hdf5/storage.h \
  src/hdf5/transfer.c src/hdf5/transfer.h \
  src/hdf5/virtual.c src/hdf5/virtual.h
endif

# What a program that links libtopk_hdf5.a needs after it.
TOPK_HDF5_LIBS = $(HDF5_LIBS) $(DEFLATE_LIBS) -lm
