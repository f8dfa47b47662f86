// Merging and finishing records in device memory, and looking up targets.
#include "block/emit.cuh"
#include "operations.cuh"
#include "select.cuh"
#include "selection.cuh"

namespace topk {
namespace {

// Writes an entry where its own rank and the other record's better entries put it.
__device__ void place_entry(const topk_query &query, const topk_summary *own, int64_t rank,
                            const topk_summary *other, bool wins_ties, topk_summary *merged) {
  if (rank >= own->count)
    return;
  const topk_entry entry = topk_entries(own)[rank];
  int64_t low = 0;
  for (int64_t high = other->count; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    const topk_entry rival = topk_entries(other)[middle];
    if (wins_ties ? topk_precedes(rival, entry, query.smallest)
                  : !topk_precedes(entry, rival, query.smallest))
      low = middle + 1;
    else
      high = middle;
  }
  if (rank + low < query.k)
    topk_entries(merged)[rank + low] = entry;
}

__global__ void merge_kernel(const topk_query query, int64_t selections, const void *a,
                             const void *b, void *merged) {
  for (int64_t i = thread_in_grid(); i < selections * query.k; i += threads_in_grid()) {
    const int64_t rank = i % query.k;
    const topk_summary *left = topk_record(&query, a, i / query.k);
    const topk_summary *right = topk_record(&query, b, i / query.k);
    topk_summary *record = topk_record(&query, merged, i / query.k);
    place_entry(query, left, rank, right, true, record);
    place_entry(query, right, rank, left, false, record);
    if (rank == 0)
      *record = topk_merge_summaries(&query, left, right);
  }
}

__global__ void finish_kernel(const __grid_constant__ topk_task task, int64_t first_selection,
                              unsigned shares, const void *records) {
  const int64_t selection = first_selection + blockIdx.x / shares;
  const topk_summary *record = topk_record(&task.query, records, selection);
  const topk_entry *entries = topk_entries(record);
  block::emit(
      task, Coordinates::of(task, selection).place(task), record->count,
      record->count ? entries->value : 0, record->sum, [&](int64_t rank) { return entries[rank]; },
      [&] { return *record; }, {blockIdx.x % shares, shares});
}

__global__ void look_up_kernel(const __grid_constant__ topk_task task, void *values) {
  for (int64_t i = thread_in_grid(); i < task.rows * task.inner; i += threads_in_grid())
    topk_look_up_target(&task, i, values);
}

} // namespace

topk_status merge_records(topk_context *context, const topk_query *query, int64_t selections,
                          const void *a, const void *b, void *merged) {
  return launch(context, merge_kernel, stepping_grid(selections * query->k), *query, selections, a,
                b, merged);
}

topk_status finish_records(topk_context *context, const topk_task *task, const void *records) {
  const int threads = static_cast<int>(32 * topk_min(topk_ceil_div(task->query.k, 32), 8));
  return in_batches({0, task->rows * task->inner}, MAX_SPAN, [&](Span span) {
    const unsigned shares = block::shares_for(span.count, task->query.k);
    return launch(context, finish_kernel, {span.count * shares, threads}, *task, span.first, shares,
                  records);
  });
}

topk_status look_up_targets(topk_context *context, const topk_task *task, void *values) {
  return launch(context, look_up_kernel, stepping_grid(task->rows * task->inner), *task, values);
}

} // namespace topk
