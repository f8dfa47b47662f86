// A linear layer's product on Hopper's tensor cores. It makes the first pass of filter.cuh while x
// is in registers. Each row has a floor that rises as the blocks go, and only the groups that reach
// it are written.
#ifndef TOPK_PRODUCT_CUH
#define TOPK_PRODUCT_CUH

#include "device.cuh"
#include "topk_linear.h"

namespace topk {

// For large 16-bit layers with short lists. A target would need all of x.
bool suits_own_product(const Device &device, const topk_linear &layer, const topk_task &task);

// Writes the task's data, and sets its first pass.
topk_status multiply_with_first_pass(topk_context *context, const topk_linear &layer,
                                     topk_task *task);

} // namespace topk

#endif
