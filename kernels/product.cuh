// A linear layer's product on Hopper's tensor cores. It makes the first pass of filter.cuh while x
// is in registers, so that only the pieces that can win are read back.
#ifndef TOPK_PRODUCT_CUH
#define TOPK_PRODUCT_CUH

#include "device.cuh"
#include "topk_linear.h"

namespace topk {

bool suits_own_product(const Device &device, const topk_linear &layer, const topk_task &task);

// Writes the task's data, and sets its first pass.
topk_status multiply_with_first_pass(topk_context *context, const topk_linear &layer,
                                     topk_task *task);

} // namespace topk

#endif
