/* The CPU's matrix product, from a CBLAS that is loaded at first use. */
#ifndef TOPK_LINEAR_BLAS_H
#define TOPK_LINEAR_BLAS_H

#include "core/context.h"
#include "topk_linear.h"

topk_status topk_blas_load(topk_context *context);

/* Writes alpha times the layer's product to x, whose rows are `stride` elements apart. The matrices
 * hold float, or double for TOPK_F64. Any number of threads may call this once the BLAS is loaded.
 */
void topk_blas_multiply(const topk_linear *layer, void *x, int64_t stride);

#endif
