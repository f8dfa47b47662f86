// Picks the kernel for a shape.
#include "select.cuh"

#include "operations.cuh"
#include "selection.cuh"
#include "tuning.cuh"

namespace topk {
namespace {

struct Kernel {
  const char *name;
  topk_status (*run)(topk_context *, const topk_task &, Span);
};

constexpr Kernel LANES = {"lanes", select_in_lanes};
constexpr Kernel FILTER = {"filter", select_by_filtering};
constexpr Kernel COLLECT = {"collect", select_by_collecting};
constexpr Kernel UNSORTED = {"unsorted", select_unsorted};
constexpr Kernel ARGMAX = {"argmax", select_argmax};
constexpr Kernel SORTING = {"sorting", select_by_sorting};

bool suits_lanes(const topk_task &task, int64_t k) {
  if (k > max_lanes_k(task.query.type) || task.offsets || task.indices)
    return false;
  if (task.column_stride > 1)
    return task.columns <= MAX_LANES_COLUMNS;
  return task.columns * topk_type_size(task.query.type) <=
         (k <= 4    ? tuning::MAX_LANES_ROW_BYTES_UP_TO_K_4
          : k <= 16 ? tuning::MAX_LANES_ROW_BYTES
                    : tuning::MAX_LANES_ROW_BYTES_PAST_K_16);
}

Kernel choose(const Device &device, const topk_task &task, Span span) {
  const topk_query &query = task.query;
  const int64_t k = topk_min(query.k, task.columns);
  if (suits_lanes(task, k))
    return LANES;
  if (suits_unsorted(device, task, span))
    return UNSORTED;
  if (k > tuning::MAX_FILTER_K)
    return SORTING;
  const bool is_argmax = !gathers(task) && query.k == 1 && !topk_needs_sum(&query) &&
                         !(query.wanted & TOPK_WANT_TARGET_RANK) &&
                         !topk_cumulates(&query, &task.sink);
  return is_argmax ? ARGMAX : suits_collecting(device, task, span) ? COLLECT : FILTER;
}

// As arguments, the maps are part of a captured graph, which a copy from the host would not be.
__global__ void store_maps_kernel(topk_grid_map offsets, topk_grid_map indices, topk_grid_map *to) {
  take_turn();
  to[0] = offsets;
  to[1] = indices;
}

} // namespace

topk_status upload_grid_maps(topk_context *context, topk_task *task) {
  if (!task->offsets && !task->indices)
    return TOPK_OK;
  void *memory = nullptr;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_GRID_MAPS, 2 * sizeof(topk_grid_map), &memory));
  auto *const maps = static_cast<topk_grid_map *>(memory);
  TOPK_TRY(launch(context, store_maps_kernel, {1, 1, 0, true},
                  task->offsets ? *task->offsets : topk_grid_map{},
                  task->indices ? *task->indices : topk_grid_map{}, maps));
  task->offsets = task->offsets ? maps : nullptr;
  task->indices = task->indices ? maps + 1 : nullptr;
  return TOPK_OK;
}

topk_status select_span(topk_context *context, topk_task task, Span span) {
  // A plain pass takes the sums if probabilities are wanted. Cumulating goes by the outputs alone.
  if (topk_cumulates(&task.query, &task.sink))
    task.query.wanted = (task.query.wanted & ~TOPK_WANT_PROBABILITIES) | TOPK_WANT_INDICES |
                        (topk_needs_sum(&task.query) ? TOPK_WANT_PROBABILITIES : 0);
  const Kernel kernel = choose(device_of(context), task, span);
  const topk_status status = kernel.run(context, task, span);
  context->kernel_name = kernel.name;
  return status;
}

topk_status select(topk_context *context, const topk_task *task) {
  topk_task mapped = *task;
  TOPK_TRY(upload_grid_maps(context, &mapped));
  return in_batches({0, task->rows * task->inner}, MAX_SPAN,
                    [&](Span span) { return select_span(context, mapped, span); });
}

} // namespace topk
