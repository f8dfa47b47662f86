// The sorting route takes large k. CUB sorts the winners, or all columns when k is near their
// number. In that case the sums come from a selection with k = 1.
#include "base/selection.cuh"
#include "block/emit.cuh"
#include "select/launchers.cuh"
#include "select/winners.cuh"

namespace topk {
namespace {

constexpr int THREADS = 256;

template <topk_type Type>
struct Plan {
  int64_t first_selection;
  unsigned blocks; // for each list
  Lists<KeyOf<Type>> lists;

  __device__ unsigned list() const { return blockIdx.x / blocks; }
};

template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    list_all_kernel(const __grid_constant__ topk_task task, const Plan<Type> plan) {
  const Selection<Type> row(task, plan.first_selection + plan.list());
#pragma unroll 4
  for (unsigned column = blockIdx.x % plan.blocks * THREADS + threadIdx.x;
       column < plan.lists.length; column += plan.blocks * THREADS) {
    const KeyOf<Type> key = key_of(row.score(row.value(column)));
    plan.lists.put(plan.list(), column, row.has(column) ? key : 0, column);
  }
}

template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    emit_kernel(const __grid_constant__ topk_task task, const Plan<Type> plan,
                const topk_head *heads) {
  const Selection<Type> row(task, plan.first_selection + plan.list());
  const auto key_at = [&](unsigned rank) { return plan.lists.key(plan.list(), rank); };
  auto count = static_cast<unsigned>(topk_min(task.query.k, plan.lists.length));
  // Skipped columns sort to the end.
  for (unsigned low = task.column_ids || task.lengths ? 0 : count; low < count;) {
    const unsigned middle = low + (count - low) / 2;
    if (key_at(middle))
      low = middle + 1;
    else
      count = middle;
  }
  const topk_head totals = heads ? heads[plan.list()] : topk_head{};
  block::emit(
      task, row.at.place(task), count, topk_compared(&task.query, totals.first), totals.summary.sum,
      [&](unsigned rank) { return row.entry(key_at(rank), plan.lists.column(plan.list(), rank)); },
      [&] {
        topk_summary summary = totals.summary;
        summary.count = count;
        return summary;
      },
      {blockIdx.x % plan.blocks, plan.blocks});
}

template <topk_type Type>
topk_status run(topk_context *context, const topk_task &task, Span span, unsigned length) {
  const topk_query &query = task.query;
  Plan<Type> plan = {span.first, block::blocks_for(span.count, length), {}};
  Lists<KeyOf<Type>> spare = {};
  topk_head *heads = nullptr;
  TOPK_TRY(lay_out_scratch(context, TOPK_SLOT_SORT, [&](Arena &arena) {
    heads = arena.take<topk_head>(span.count);
    for (auto *lists : {&plan.lists, &spare})
      *lists = {arena.take<KeyOf<Type>>(span.count * length),
                arena.take<unsigned>(span.count * length), length, ceil_log2(task.columns)};
  }));

  if (!task.sink.records && !topk_needs_sum(&query) &&
      !(query.wanted & ~(TOPK_WANT_INDICES | TOPK_WANT_VALUES)))
    heads = nullptr;

  const Grid grid = {span.count * plan.blocks, THREADS};
  if (length < task.columns) {
    TOPK_TRY(find_winners<Type>(context, task, span, plan.lists, heads));
  } else {
    if (heads) {
      topk_task first = task;
      first.query.k = 1;
      first.sink.records = heads - span.first;
      TOPK_TRY(suits_collecting(device_of(context), first, span)
                   ? select_by_collecting(context, first, span)
                   : select_by_filtering(context, first, span));
    }
    TOPK_TRY(launch(context, list_all_kernel<Type>, grid, task, plan));
  }
  // Even an unsorted list must be sorted if its first entry is needed, or if it may end early.
  if (!query.unsorted || length > query.k || query.ragged || task.column_ids || task.sink.records ||
      (query.wanted & ~TOPK_WANT_LISTS))
    TOPK_TRY(sort_lists(context, &plan.lists, spare, static_cast<int>(span.count),
                        Element<Type>::unused_key_bits));
  return launch(context, emit_kernel<Type>, grid, task, plan, heads);
}

} // namespace

topk_status select_by_sorting(topk_context *context, const topk_task &task, Span span) {
  const int64_t length = 4 * task.query.k > 3 * task.columns ? task.columns : task.query.k;
  return with_type(task.query.type, [&](auto type) {
    const int64_t selection_bytes =
        2 * length * (sizeof(KeyOf<type>) + sizeof(unsigned)) + winners_scratch_bytes(task);
    // A list's number shares 32 bits with a column. Batches of up to 256 lists need one pass fewer
    // to sort.
    const int64_t numbered = int64_t{1} << (32 - ceil_log2(task.columns));
    const int64_t most =
        topk_min(numbered, length < 65536 ? INT32_MAX / length : topk_min(INT32_MAX / length, 256));
    // nvcc 12.0 crashes on run<type> in the inner lambda.
    constexpr auto run_batch = run<type>;
    return in_batches(
        span, topk_min(context->memory_limit / selection_bytes, most),
        [&](Span batch) { return run_batch(context, task, batch, static_cast<unsigned>(length)); });
  });
}

} // namespace topk
