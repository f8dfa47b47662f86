// Picks the kernel for a shape. The crossovers come from `gpu_bench --sweep` on an H100.
#include "select.cuh"

#include "operations.cuh"
#include "tuning.cuh"

namespace topk {
namespace {

struct Kernel {
  const char *name;
  topk_status (*run)(topk_context *, const topk_task &, Span);
};

constexpr Kernel LANES = {"lanes", select_in_lanes};
constexpr Kernel FILTER = {"filter", select_by_filtering};
constexpr Kernel ARGMAX = {"argmax", select_argmax};
constexpr Kernel SORTING = {"sorting", select_by_sorting};

Kernel choose(const topk_task &task) {
  const topk_query &query = task.query;
  const int64_t k = topk_min(query.k, task.columns);
  const int64_t bytes = task.columns * topk_type_size(query.type);
  const bool fits_lanes =
      k <= max_lanes_k(query.type) && (k <= 16 ? task.columns <= MAX_LANES_COLUMNS : bytes <= 1024);
  if (k > tuning::MAX_FILTER_K)
    return SORTING;
  if (task.column_stride > 1)
    return fits_lanes ? LANES : FILTER;
  if (fits_lanes && bytes <= (k == 1 ? 2048 : 1024))
    return LANES;
  const bool is_argmax =
      query.k == 1 && !topk_needs_sum(&query) && !(query.wanted & TOPK_WANT_TARGET_RANK);
  return is_argmax ? ARGMAX : FILTER;
}

} // namespace

topk_status select_span(topk_context *context, const topk_task &task, Span span) {
  const Kernel kernel = choose(task);
  const topk_status status = kernel.run(context, task, span);
  context->kernel_name = kernel.name;
  return status;
}

topk_status select(topk_context *context, const topk_task *task) {
  return in_batches({0, task->rows * task->inner}, MAX_SPAN,
                    [&](Span span) { return select_span(context, *task, span); });
}

} // namespace topk
