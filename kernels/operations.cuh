// The CUDA back end's operations, as its table declares them. The context's device is current.
#ifndef TOPK_OPERATIONS_CUH
#define TOPK_OPERATIONS_CUH

#include "device.cuh"

namespace topk {

topk_status select(topk_context *context, const topk_task *task);
topk_status look_up_targets(topk_context *context, const topk_task *task, void *values);
topk_status merge_records(topk_context *context, const topk_merge_task *task);
topk_status finish_records(topk_context *context, const topk_task *task, const void *records);
topk_status cumulate(topk_context *context, const topk_cumulative_task *task);
topk_status reduce_splitk(topk_context *context, const topk_splitk_task *task);
topk_status decode(topk_context *context, const topk_encoding *encoding, int64_t count,
                   const void *stored, void *decoded);

} // namespace topk

#endif
