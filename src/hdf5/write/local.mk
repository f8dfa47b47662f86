libtopk_hdf5_a_SOURCES += \
  src/hdf5/write/objects.c src/hdf5/write/objects.h \
  src/hdf5/write/result.c src/hdf5/write/result.h \
  src/hdf5/write/result_dimensions.c src/hdf5/write/result_dimensions.h \
  src/hdf5/write/result_layout.c src/hdf5/write/result_layout.h \
  src/hdf5/write/sample_file.c src/hdf5/write/sample_file.h
