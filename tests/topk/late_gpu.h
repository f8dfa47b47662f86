/* A stand-in for a GPU that is as late as CUDA may be: queued work runs only when the host waits
 * for it, and device memory cannot be touched in between. A missing wait gives wrong results. */
#ifndef TOPK_TESTS_TOPK_LATE_GPU_H
#define TOPK_TESTS_TOPK_LATE_GPU_H

#include "linear/operations.h"

const topk_backend *late_gpu(void);
const topk_linear_operations *late_gpu_linear(void);

/* While set, it has no room even for a context. */
extern bool late_gpu_is_full;

/* What it reports as free. */
extern int64_t late_gpu_free_bytes;

#endif
