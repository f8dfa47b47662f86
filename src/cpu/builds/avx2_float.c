#define KERNELS topk_avx2_float
#define VECTOR_BYTES 32
#define REAL_BYTES 4
#include "cpu/vector/build.h"
