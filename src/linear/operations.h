/* What each back end does for a linear layer. It gets one tile of the layer at a time: not empty,
 * with the defaults filled in, every size within an int, and every pointer in its own memory. */
#ifndef TOPK_LINEAR_OPERATIONS_H
#define TOPK_LINEAR_OPERATIONS_H

#include "core/context.h"
#include "topk_linear.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct topk_linear_operations {
  /* Loads the BLAS, unless that is done. Multiplying needs it. */
  topk_status (*load)(topk_context *context);
  /* Writes the tile's x to the piece's data, and may set its first pass. */
  topk_status (*multiply)(topk_context *context, const topk_linear *tile, topk_task *piece);
  /* topk_compute_target_value for each row. */
  topk_status (*look_up)(topk_context *context, const topk_linear *tile, const topk_task *piece,
                         void *values);
} topk_linear_operations;

const topk_linear_operations *topk_cpu_linear_operations(void);

/* NULL in a build without CUDA, which has no contexts to use them on. */
const topk_linear_operations *topk_cuda_linear_operations(void);

#ifdef __cplusplus
}
#endif

#endif
