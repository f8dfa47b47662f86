lib_LIBRARIES += libtopk.a
include_HEADERS += src/topk.h
libtopk_a_SOURCES = \
  src/arguments.c src/arguments.h \
  src/backend.h \
  src/block.c src/block.h \
  src/context.c src/context.h \
  src/cumulative.h \
  src/device.c \
  src/element.h \
  src/finish.h \
  src/float_state.h \
  src/grid_map.h \
  src/hash.h \
  src/ids.h \
  src/internal.h \
  src/merge.h \
  src/outputs.c src/outputs.h \
  src/partial.c src/partial.h \
  src/ranges.c src/ranges.h \
  src/record.h \
  src/reduce.c \
  src/region.c src/region.h \
  src/run.c src/run.h \
  src/select.c \
  src/splitk.h \
  src/task.h \
  src/tile.c src/tile.h \
  src/warp.h
if !HAVE_CUDA
libtopk_a_SOURCES += src/no_cuda.c
endif
