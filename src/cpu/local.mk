libtopk_a_SOURCES += \
  src/cpu/backend.c \
  src/cpu/decode.c \
  src/cpu/operations.h \
  src/cpu/records.c src/cpu/records.h \
  src/cpu/reference.c src/cpu/reference.h \
  src/cpu/select.c \
  src/cpu/splitk.c
