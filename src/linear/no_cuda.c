#include "operations.h"

const topk_linear_operations *topk_cuda_linear_operations(void) { return NULL; }
