#define KERNELS topk_avx512_float
#define VECTOR_BYTES 64
#define REAL_BYTES 4
#include "cpu/vector/build.h"
