/* What the GPU benchmark measures the library against. All pointers are device memory. */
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

/* CUB's peers, on f32 or bf16 rows. As in CUB, a NULL scratch asks only for its size, and the
 * results go to the scratch too. */
cudaError_t cub_sort_rows(const topk_input *input, void *scratch, size_t *bytes,
                          cudaStream_t stream);
cudaError_t cub_argmax(const topk_input *input, void *scratch, size_t *bytes, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
