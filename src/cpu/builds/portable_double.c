#define KERNELS topk_portable_double
#define VECTOR_BYTES 16
#define REAL_BYTES 8
#include "cpu/vector/build.h"
