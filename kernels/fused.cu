// Long rows, when there are enough to fill the GPU: one block streams a row and selects from it.
#include "block/groups.cuh"
#include "select.cuh"
#include "tuning.cuh"

namespace topk {
namespace {

#ifndef FUSED_BOUNDS
#define FUSED_BOUNDS 512, Type == TOPK_F64 ? 1 : 2
#endif

struct Plan {
  int64_t first_selection;
  unsigned tiles;
  int group_shift;
  int stagger, stop; // TEMPORARY
  int list_vectors; // of shared memory, ahead of the group peaks
};

template <topk_type Type, bool Extras>
__global__ void __launch_bounds__(FUSED_BOUNDS)
    fused_kernel(const __grid_constant__ topk_task task, const Plan plan,
                 const Scale<RealOf<Type>> scale) {
  extern __shared__ uint4 shared[];
  const Row<Type> row(task, plan.first_selection + blockIdx.x, LINE_ALIGNMENT);
  auto *const peaks = reinterpret_cast<KeyOf<Type> *>(shared + plan.list_vectors);
  if (plan.stagger && blockIdx.x < 528) __nanosleep(blockIdx.x / 132 * plan.stagger);
  const block::Tally<Type> tally =
      block::stream<Type, Extras>(row, 0, plan.tiles, scale, plan.group_shift, peaks);

  const int64_t k = topk_min(task.query.k, task.columns);
  block::Shortlist<Type> list(shared, k);
  const block::Survey<Type> survey(tally, task.query, scale, static_cast<unsigned>(k));
  if (plan.stop == 1) return;
  const auto items = Items<Type>::below(plan.tiles * TILE_VECTORS * Vector<Type>::length - 1);
  const unsigned groups = plan.tiles * TILE_VECTORS >> plan.group_shift;
  list.floor = items.lowest_with(survey.floor);
  block::shortlist_runs(
      list, items, {peaks, groups, plan.group_shift}, groups, [](unsigned i) { return i; },
      survey.top, survey.is_tight(k));
  if (plan.stop == 2) return;
  block::shortlist_elements(list, items, row, plan.group_shift, survey.top);
  if (plan.stop == 3) return;
  survey.conclude(row, items, list, scale);
}

template <topk_type Type>
Grid plan_for(const topk_task &task, Span span, Plan *plan) {
  const int64_t k = topk_min(task.query.k, task.columns);
  const int64_t tiles = topk_ceil_div(vectors_spanned(task, LINE_ALIGNMENT), TILE_VECTORS);
  // A warp for every 8 tiles, and enough threads for their peaks to give a tight floor.
  const int64_t wanted = topk_max(tiles * 4, topk_min(2 * k, 256));
  const int threads = knob("K_THREADS", 1 << ceil_log2(clamp(wanted, 64, k > 512 ? 512 : 256)));
  // Larger groups leave fewer peaks to search, but more to read again: at most 1/64 of the row.
  int shift = block::MIN_GROUP_SHIFT;
  const auto groups = [&] { return tiles * TILE_VECTORS >> shift; };
  while (shift < block::MAX_GROUP_SHIFT && groups() > 1024 && groups() > knob("K_RATIO", 128) * k)
    shift++;
  const int64_t list_bytes = block::Shortlist<Type>::shared_bytes(k, threads);
  *plan = {span.first, static_cast<unsigned>(tiles), shift, (int)knob("K_STAGGER", 0), (int)knob("K_STOP", 0), static_cast<int>(list_bytes / 16)};
  return {span.count, threads, list_bytes + groups() * static_cast<int64_t>(sizeof(KeyOf<Type>))};
}

} // namespace

bool fits_fused(topk_context *context, const topk_task &task) {
  return task.columns * topk_type_size(task.query.type) <= MAX_FUSED_BYTES &&
         with_type(task.query.type, [&](auto type) {
           Plan plan;
           return plan_for<type>(task, {}, &plan).shared_bytes <= device_of(context).shared_bytes;
         });
}

topk_status select_fused(topk_context *context, const topk_task &task, Span span) {
  return with_type(task.query.type, [&](auto type) {
    Plan plan;
    const Grid grid = plan_for<type>(task, span, &plan);
    return launch(context,
                  needs_extras(task.query) ? fused_kernel<type, true> : fused_kernel<type, false>,
                  grid, task, plan, scale_of<type>(task.query));
  });
}

} // namespace topk
