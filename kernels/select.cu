// Picks the kernel for a shape. The crossovers come from `gpu_bench --sweep` on an H100.
#include "select.cuh"

#include "block/shortlist.cuh"
#include "operations.cuh"

namespace topk {
namespace {

struct Kernel {
  const char *name;
  topk_status (*run)(topk_context *, const topk_task &, Span);
};

constexpr Kernel LANES = {"lanes", select_in_lanes};
constexpr Kernel RESIDENT = {"resident", select_resident};
constexpr Kernel FUSED = {"fused", select_fused};
constexpr Kernel SPREAD = {"spread", select_spread};
constexpr Kernel ARGMAX = {"argmax", select_argmax};
constexpr Kernel SORTING = {"sorting", select_by_sorting};

bool fits_shortlist(topk_context *context, topk_type type, int64_t k) {
  return with_type(type, [&](auto constant) {
    return block::Shortlist<constant>::shared_bytes(k, block::max_threads(type)) <=
           device_of(context).shared_bytes;
  });
}

Kernel choose(topk_context *context, const topk_task &task, Span span) {
  const topk_query &query = task.query;
  const int64_t k = topk_min(query.k, task.columns);
  const int64_t bytes = task.columns * topk_type_size(query.type);
  const bool fits_lanes =
      k <= max_lanes_k(query.type) && (k <= 16 ? task.columns <= MAX_LANES_COLUMNS : bytes <= 640);
  const bool fits_resident = bytes <= MAX_RESIDENT_BYTES;

  if (k > (4 * k > 3 * task.columns ? 2048 : 4096) || !fits_shortlist(context, query.type, k))
    return SORTING;
  if (task.column_stride > 1)
    return fits_lanes ? LANES : fits_resident && task.columns <= 32 * k ? RESIDENT : SPREAD;
  const bool is_argmax =
      k == 1 && !topk_needs_sum(&query) && !(query.wanted & TOPK_WANT_TARGET_RANK);
  if (fits_lanes && bytes <= (k == 1 ? 2048 : 1024))
    return LANES;
  if (is_argmax)
    return ARGMAX;
  const bool has_few_rows = span.count <= 4 * device_of(context).multiprocessors;
  if (fits_resident && (bytes <= 12 << 10 || k > 128 || has_few_rows))
    return RESIDENT;
  return suits_fused(context, task, span) ? FUSED : SPREAD;
}

} // namespace

topk_status select_span(topk_context *context, const topk_task &task, Span span) {
  const Kernel kernel = choose(context, task, span);
  const topk_status status = kernel.run(context, task, span);
  context->kernel_name = kernel.name;
  return status;
}

topk_status select(topk_context *context, const topk_task *task) {
  return in_batches({0, task->rows * task->inner}, MAX_SPAN,
                    [&](Span span) { return select_span(context, *task, span); });
}

} // namespace topk
