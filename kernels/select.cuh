// The selection kernels' launchers. Each takes a span of at most MAX_SPAN selections.
#ifndef TOPK_SELECT_CUH
#define TOPK_SELECT_CUH

#include "device.cuh"

namespace topk {

constexpr int64_t MAX_SPAN = int64_t{1} << 26;

// Picks one of those below.
topk_status select_span(topk_context *context, topk_task task, Span span);

// One to 32 lanes a selection, each with a sorted list in registers.
constexpr int64_t max_lanes_k(topk_type type) { return type == TOPK_F64 ? 16 : 32; }
topk_status select_in_lanes(topk_context *context, const topk_task &task, Span span);

// A warp a selection, which it holds whole in shared memory.
topk_status select_in_warps(topk_context *context, const topk_task &task, Span span);

// See filter.cuh.
topk_status select_by_filtering(topk_context *context, const topk_task &task, Span span);

// For a long inner axis, and for rows too few or too long for that, unless they and their lists are
// short.
bool suits_collecting(const Device &device, const topk_task &task, Span span);
topk_status select_by_collecting(topk_context *context, const topk_task &task, Span span);

// For long lists of indices and values in any order, from rows that fit in registers.
bool suits_unsorted(const Device &device, const topk_task &task, Span span);
topk_status select_unsorted(topk_context *context, const topk_task &task, Span span);

// For k = 1 with no sums and no ranks.
topk_status select_argmax(topk_context *context, const topk_task &task, Span span);

// For any k: a radix select, then CUB's sort of the winners.
topk_status select_by_sorting(topk_context *context, const topk_task &task, Span span);

} // namespace topk

#endif
