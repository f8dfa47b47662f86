#define KERNELS topk_avx512_double
#define VECTOR_BYTES 64
#define REAL_BYTES 8
#include "cpu/vector/build.h"
