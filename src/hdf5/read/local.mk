libtopk_hdf5_a_SOURCES += \
  src/hdf5/read/cache.c src/hdf5/read/cache.h \
  src/hdf5/read/chunked.c \
  src/hdf5/read/chunks.c \
  src/hdf5/read/dataset.c src/hdf5/read/dataset.h \
  src/hdf5/read/elements.c src/hdf5/read/elements.h \
  src/hdf5/read/file.c src/hdf5/read/file.h \
  src/hdf5/read/find.c \
  src/hdf5/read/h5dread.c \
  src/hdf5/read/input.h \
  src/hdf5/read/methods.h \
  src/hdf5/read/minifloats.c src/hdf5/read/minifloats.h \
  src/hdf5/read/packing.c \
  src/hdf5/read/pread.c \
  src/hdf5/read/reader.c \
  src/hdf5/read/storage.c src/hdf5/read/storage.h \
  src/hdf5/read/virtual.c src/hdf5/read/virtual.h
