libtopk_hdf5_a_SOURCES += \
  src/hdf5/read/array_types.c src/hdf5/read/array_types.h \
  src/hdf5/read/boxes.c src/hdf5/read/boxes.h \
  src/hdf5/read/buffers.h \
  src/hdf5/read/cache.c src/hdf5/read/cache.h \
  src/hdf5/read/chunked.c src/hdf5/read/chunked.h \
  src/hdf5/read/chunks.c src/hdf5/read/chunks.h \
  src/hdf5/read/comparison.c src/hdf5/read/comparison.h \
  src/hdf5/read/contiguous.c src/hdf5/read/contiguous.h \
  src/hdf5/read/coordinates.c src/hdf5/read/coordinates.h \
  src/hdf5/read/dataset.h \
  src/hdf5/read/decode.c src/hdf5/read/decode.h \
  src/hdf5/read/description.h \
  src/hdf5/read/elements.c src/hdf5/read/elements.h \
  src/hdf5/read/file.c src/hdf5/read/file.h \
  src/hdf5/read/find.c src/hdf5/read/find.h \
  src/hdf5/read/gaps.c src/hdf5/read/gaps.h \
  src/hdf5/read/grow.h \
  src/hdf5/read/h5dread.c src/hdf5/read/h5dread.h \
  src/hdf5/read/input.c src/hdf5/read/input.h \
  src/hdf5/read/join.c src/hdf5/read/join.h \
  src/hdf5/read/mapping.c src/hdf5/read/mapping.h \
  src/hdf5/read/minifloats.c src/hdf5/read/minifloats.h \
  src/hdf5/read/mmap.c src/hdf5/read/mmap.h \
  src/hdf5/read/netcdf.c src/hdf5/read/netcdf.h \
  src/hdf5/read/numbers.c src/hdf5/read/numbers.h \
  src/hdf5/read/packing.c src/hdf5/read/packing.h \
  src/hdf5/read/pread.c src/hdf5/read/pread.h \
  src/hdf5/read/reader.c \
  src/hdf5/read/scales.c src/hdf5/read/scales.h \
  src/hdf5/read/sources.c src/hdf5/read/sources.h \
  src/hdf5/read/storage.c src/hdf5/read/storage.h \
  src/hdf5/read/values.c
