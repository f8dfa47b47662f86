// Few rows, very long ones, or an inner axis. One kernel streams chunks of each row and leaves
// their group peaks and sums in scratch memory; a second, with a block a row, selects from those.
#include "batch.cuh"
#include "block/groups.cuh"
#include "select.cuh"

namespace topk {
namespace {

constexpr int STREAM_THREADS = 256;

template <topk_type Type>
struct Plan {
  Span span;
  unsigned tiles;
  unsigned groups; // of 2^group_shift vectors, in each selection
  unsigned chunks; // of 2^chunk_shift vectors
  int group_shift;
  int chunk_shift;
  KeyOf<Type> *group_peaks; // [selection][group]
  KeyOf<Type> *chunk_peaks; // [selection][chunk]
  Sums<Type> *chunk_sums;
  Scale<RealOf<Type>> scale;
};

// A block a chunk.
template <topk_type Type, bool Extras>
__global__ void __launch_bounds__(STREAM_THREADS, Type == TOPK_F64 ? 2 : 4)
    stream_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  uint4 *const shared = dynamic_shared();
  take_turn();
  const unsigned selection = blockIdx.x / plan.chunks;
  const unsigned chunk_tiles = (1U << plan.chunk_shift) / TILE_VECTORS;
  const unsigned first = blockIdx.x % plan.chunks * chunk_tiles;
  const Row<Type> row(task, plan.span.first + selection, LINE_ALIGNMENT);
  const unsigned end = min(first + chunk_tiles, plan.tiles);
  // Peaks leave together at the end: scattered small writes would slow the reads.
  auto *const peaks = reinterpret_cast<KeyOf<Type> *>(shared);
  const block::Tally<Type> tally =
      block::stream<Type, Extras>(row, first, end, plan.scale, plan.group_shift, peaks);
  const block::Survey<Type> survey(tally, task.query, plan.scale, 0);
  KeyOf<Type> *const kept = plan.group_peaks + int64_t{selection} * plan.groups +
                            (first * TILE_VECTORS >> plan.group_shift);
  for (unsigned i = threadIdx.x; i < (end - first) * TILE_VECTORS >> plan.group_shift;
       i += blockDim.x)
    kept[i] = peaks[i];
  if (block::warp_index() == 0) {
    const Sums<Type> sums = survey.sums(task.query, plan.scale);
    if (threadIdx.x == 0) {
      plan.chunk_peaks[blockIdx.x] = survey.top;
      plan.chunk_sums[blockIdx.x] = sums;
    }
  }
}

// A thread a chunk. Neighbours take neighbouring selections, so that their loads coalesce.
template <topk_type Type>
__global__ void __launch_bounds__(STREAM_THREADS)
    stream_strided_kernel(const __grid_constant__ topk_task task,
                          const __grid_constant__ Plan<Type> plan) {
  constexpr int length = Vector<Type>::length;
  constexpr int batch = length << block::USUAL_GROUP_SHIFT;
  take_turn();
  const int64_t chunk = thread_in_grid() / plan.span.count;
  const int64_t selection = thread_in_grid() % plan.span.count;
  if (chunk >= plan.chunks)
    return;
  const Selection<Type> row(task, plan.span.first + selection);
  const Rival<Type> rival = Rival<Type>::of(row, 0);
  const unsigned group_columns = length << plan.group_shift;
  const unsigned first = static_cast<unsigned>(chunk << plan.chunk_shift) * length;
  const unsigned end = min(first + (length << plan.chunk_shift), plan.groups * group_columns);
  block::Tally<Type> tally;
  KeyOf<Type> group_peak = 0;
#pragma unroll 1
  for (unsigned column = first; column < end; column += batch) {
    const auto scores = Batch<Type, batch>::load(row, column).scores(row);
    const KeyOf<Type> peak = scores.peak_key();
    scores.add_to(tally.sums, column, task.query, plan.scale, rival);
    group_peak = max(group_peak, peak);
    tally.best = max(tally.best, peak);
    if (((column + batch) & (group_columns - 1)) == 0) {
      plan.group_peaks[selection * plan.groups + (column / length >> plan.group_shift)] =
          group_peak;
      group_peak = 0;
    }
  }
  plan.chunk_peaks[selection * plan.chunks + chunk] = tally.best;
  plan.chunk_sums[selection * plan.chunks + chunk] = tally.sums;
}

template <topk_type Type>
__global__ void __launch_bounds__(block::max_threads(Type), 1)
    select_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  uint4 *const shared = dynamic_shared();
  take_turn();
  const Row<Type> row(task, plan.span.first + blockIdx.x, LINE_ALIGNMENT);
  const int64_t k = topk_min(task.query.k, task.columns);
  const int64_t selection = blockIdx.x;
  const block::Peaks<Type> chunks = {plan.chunk_peaks + selection * plan.chunks, plan.chunks,
                                     plan.chunk_shift};
  const block::Peaks<Type> groups = {plan.group_peaks + selection * plan.groups, plan.groups,
                                     plan.group_shift};
  // With many chunks, only the best k of them have their groups looked at.
  const bool starts_with_chunks = plan.chunks > 4 * k && plan.groups > 8 * blockDim.x;
  const block::Peaks<Type> coarsest = starts_with_chunks ? chunks : groups;
  const auto items =
      Items<Type>::below((plan.chunks << plan.chunk_shift) * Vector<Type>::length - 1);
  block::Shortlist<Type> list(shared, k);

  block::Tally<Type> tally;
  const Sums<Type> *chunk_sums = plan.chunk_sums + selection * plan.chunks;
  if (threadIdx.x < plan.chunks)
    tally.sums = chunk_sums[threadIdx.x];
#pragma unroll 8
  for (unsigned run = threadIdx.x; run < coarsest.count; run += blockDim.x)
    tally.best = max(tally.best, coarsest.keys[run]);
#pragma unroll 4
  for (unsigned chunk = threadIdx.x + blockDim.x; chunk < plan.chunks; chunk += blockDim.x)
    tally.sums.absorb(chunk_sums[chunk], plan.scale);
  const block::Survey<Type> survey(tally, task.query, plan.scale, static_cast<unsigned>(k),
                                   tally.sums.sum != 0 ? key_of(tally.sums.reference) : 0);

  list.floor = items.lowest_with(survey.floor);
  block::shortlist_runs(
      list, items, coarsest, coarsest.count, [](unsigned i) { return i; }, survey.top,
      survey.is_tight(k));
  if (starts_with_chunks)
    block::shortlist_runs(list, items, groups, list.count << (chunks.shift - groups.shift),
                          block::Children<Type>{list.items, items, chunks.shift, groups.shift},
                          survey.top, true);
  block::shortlist_elements(list, items, row, plan.group_shift, survey.top);
  survey.conclude(row, items, list, plan.scale);
}

template <topk_type Type>
Plan<Type> plan_for(topk_context *context, const topk_task &task, Span span) {
  const int64_t k = topk_min(task.query.k, task.columns);
  const int64_t vectors = vectors_spanned(task, LINE_ALIGNMENT);
  const int64_t tiles = topk_ceil_div(vectors, TILE_VECTORS);
  const int64_t multiprocessors = device_of(context).multiprocessors;
  const bool strided = task.column_stride > 1;

  // Chunks are as large as still fills the GPU, within what Sums can add up.
  const int64_t workers = multiprocessors * (strided ? 1024 : 4);
  const int64_t share = topk_ceil_div(vectors * span.count, workers);
  int group_shift = strided ? block::USUAL_GROUP_SHIFT : block::least_group_shift(vectors, k);
  const int chunk_shift = static_cast<int>(strided ? clamp(ceil_log2(share), 4, 9)
                                                   : clamp(ceil_log2(share), 9, 12 + group_shift));
  // Larger groups leave the last block fewer peaks to search, but more to read again.
  const int64_t searched = topk_min(vectors, 4 * k << chunk_shift);
  while (group_shift < topk_min(block::MAX_GROUP_SHIFT, chunk_shift) &&
         searched >> group_shift > topk_max(1024, 16 * k << group_shift))
    group_shift++;

  Plan<Type> plan = {};
  plan.tiles = static_cast<unsigned>(tiles);
  plan.groups = static_cast<unsigned>(strided ? topk_ceil_div(vectors, 1 << group_shift)
                                              : tiles * TILE_VECTORS >> group_shift);
  plan.chunks = static_cast<unsigned>(topk_ceil_div(vectors, 1 << chunk_shift));
  plan.group_shift = group_shift;
  plan.chunk_shift = chunk_shift;
  plan.scale = scale_of<Type>(task.query);
  return plan;
}

template <topk_type Type>
topk_status run(topk_context *context, const topk_task &task, Plan<Type> plan) {
  const int64_t chunks = plan.span.count * plan.chunks;
  TOPK_TRY(carve_scratch(context, TOPK_SLOT_BACKEND, [&](Carver &carver) {
    plan.group_peaks = carver.take<KeyOf<Type>>(plan.span.count * plan.groups);
    plan.chunk_peaks = carver.take<KeyOf<Type>>(chunks);
    plan.chunk_sums = carver.take<Sums<Type>>(chunks);
  }));
  if (task.column_stride > 1) {
    TOPK_TRY(launch(context, stream_strided_kernel<Type>,
                    {topk_ceil_div(chunks, STREAM_THREADS), STREAM_THREADS, 0, true}, task, plan));
  } else {
    const int threads =
        static_cast<int>(topk_min((1 << plan.chunk_shift) / TILE_DEPTH, STREAM_THREADS));
    TOPK_TRY(launch(
        context, needs_extras(task.query) ? stream_kernel<Type, true> : stream_kernel<Type, false>,
        {chunks, threads, int64_t{sizeof(KeyOf<Type>)} << (plan.chunk_shift - plan.group_shift),
         true},
        task, plan));
  }
  const int64_t k = topk_min(task.query.k, task.columns);
  const bool few = plan.span.count <= device_of(context).multiprocessors;
  const int64_t wanted = topk_max(plan.groups / 8, 2 * k);
  const int threads =
      1 << ceil_log2(clamp(wanted, few ? 512 : 32, few ? block::max_threads(Type) : 256));
  return launch(context, select_kernel<Type>,
                {plan.span.count, threads, block::Shortlist<Type>::shared_bytes(k, threads), true},
                task, plan);
}

} // namespace

topk_status select_spread(topk_context *context, const topk_task &task, Span span) {
  return with_type(task.query.type, [&](auto type) {
    Plan<type> plan = plan_for<type>(context, task, span);
    const int64_t selection_bytes =
        (plan.groups + plan.chunks) * sizeof(KeyOf<type>) + plan.chunks * sizeof(Sums<type>);
    const int64_t budget = topk_min(context->memory_limit / 2, INT32_MAX);
    return in_batches(span, budget / selection_bytes, [&](Span batch) {
      plan.span = batch;
      return run(context, task, plan);
    });
  });
}

} // namespace topk
