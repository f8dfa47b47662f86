// Picks the kernel for a shape. The crossovers come from `make bench BENCH=--sweep` on an H100.
#include "select.cuh"

#include "block/shortlist.cuh"
#include "operations.cuh"
#include "tuning.cuh"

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
    return block::Shortlist<constant>::shared_bytes(k, block::MAX_SHORTLIST_THREADS) <=
           device_of(context).shared_bytes;
  });
}

Kernel choose(topk_context *context, const topk_task &task, int64_t selections) {
  const topk_query &query = task.query;
  const int64_t k = topk_min(query.k, task.columns);
  const int64_t size = topk_type_size(query.type);
  const int64_t bytes = task.columns * size;
  const int64_t multiprocessors = device_of(context).multiprocessors;
  const bool fits_lanes = k <= MAX_LANES_K && task.columns <= MAX_LANES_COLUMNS;

  if (!fits_shortlist(context, query.type, k) || k > knob("K_MAXK", 1 << 20))
    return SORTING;
  switch (knob("K_KERNEL", 0)) {
  case 1: if (fits_lanes) return LANES; break;
  case 2: if (bytes <= MAX_RESIDENT_BYTES) return RESIDENT; break;
  case 3: if (fits_fused(context, task)) return FUSED; break;
  case 4: return SPREAD;
  }
  if (task.column_stride > 1)
    return fits_lanes ? LANES : task.columns <= 32 * k && bytes <= MAX_RESIDENT_BYTES ? RESIDENT : SPREAD;
  if (k == 1 && !topk_needs_sum(&query) && !(query.wanted & TOPK_WANT_TARGET_RANK))
    return bytes <= 4096 ? LANES : ARGMAX;
  if (fits_lanes && task.columns <= (size == 2 ? 1024 : k <= 8 ? 512 : 256))
    return LANES;
  if (bytes <= (selections < multiprocessors ? MAX_RESIDENT_BYTES : 16 << 10))
    return RESIDENT;
  const bool fills_gpu = selections >= 2 * multiprocessors || bytes <= 64 << 10;
  return fills_gpu && fits_fused(context, task) ? FUSED : SPREAD;
}

} // namespace

topk_status select_span(topk_context *context, const topk_task &task, Span span) {
  const Kernel kernel = choose(context, task, span.count);
  const topk_status status = kernel.run(context, task, span);
  context->kernel_name = kernel.name;
  return status;
}

topk_status select(topk_context *context, const topk_task *task) {
  return in_batches({0, task->rows * task->inner}, MAX_SPAN,
                    [&](Span span) { return select_span(context, *task, span); });
}

} // namespace topk
