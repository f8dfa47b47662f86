#define KERNELS topk_portable_float
#define VECTOR_BYTES 16
#define REAL_BYTES 4
#include "cpu/vector/build.h"
