#define KERNELS topk_avx2_double
#define VECTOR_BYTES 32
#define REAL_BYTES 8
#include "cpu/vector/build.h"
