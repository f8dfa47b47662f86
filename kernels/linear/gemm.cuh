// The fused GEMM computes a linear layer on Hopper's tensor cores, and makes the filter kernel's
// first pass while x is in registers. Each row has a floor that rises as the blocks proceed, and
// only the groups that reach it are written.
#ifndef TOPK_LINEAR_GEMM_CUH
#define TOPK_LINEAR_GEMM_CUH

#include "base/device.cuh"
#include "topk_linear.h"

namespace topk {

// Large 16-bit layers with short lists suit it. Layers with targets do not, since a target's rank
// needs all of x.
bool suits_fused_gemm(const Device &device, const topk_linear &layer, const topk_task &task);

// Writes the task's data, and gives the task the results of its first pass.
topk_status multiply_with_first_pass(topk_context *context, const topk_linear &layer,
                                     topk_task *task);

} // namespace topk

#endif
