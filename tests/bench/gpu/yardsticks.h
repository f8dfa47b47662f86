/* The GPU benchmark measures the library against these. All pointers are device memory. */
#ifndef TOPK_YARDSTICKS_H
#define TOPK_YARDSTICKS_H

#include <cuda_runtime_api.h>
#include <stddef.h>

#include "topk.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reads every byte once, and does next to nothing with it. */
cudaError_t bare_read(const void *data, int64_t bytes, cudaStream_t stream);

/* Writes the first 128 bytes again, as they are. */
cudaError_t rewrite_start(void *data, cudaStream_t stream);

/* CUB has had a top-k since CCCL 3.2. */
bool has_cub_top_k(void);

/* Runs it on one f32 row, for values and indices. As in CUB, a NULL scratch asks only for its size.
 * The results go to the scratch too. */
cudaError_t cub_top_k(const topk_input *input, int64_t k, void *scratch, size_t *bytes,
                      cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
