#include "select/estimate.cuh"

#include "block/sample.cuh"
#include "warp/maxima.cuh"

namespace topk {
namespace {

constexpr int THREADS = SAMPLE_MAXIMA;
static_assert(THREADS * TILE_DEPTH == 1 << TOPK_LEAST_SAMPLE_BITS);

// Along an inner axis, a block takes this many neighbouring selections, so that their loads
// coalesce.
constexpr int NEIGHBOURS = 16;
constexpr int STRIDED_MAXIMA_BITS = 7;
constexpr int STRIDED_MAXIMA = 1 << STRIDED_MAXIMA_BITS;
constexpr int MAX_STRIDED_SHIFT = 6;
#if __CUDA_ARCH__ >= 800
constexpr int STRIDED_BLOCKS_AT_ONCE = 3;
#else
constexpr int STRIDED_BLOCKS_AT_ONCE = 2; // Turing has 1024 threads a multiprocessor.
#endif

// Returns the floor's rank among the sample's maxima. The best k lie in at most k places, and the
// sample draws 2^bits places.
__host__ __device__ float rank_of_estimate(int64_t k, int64_t places, int bits) {
  const float share = static_cast<float>(1 << bits) / static_cast<float>(topk_max(places, 1));
  return block::rank_in_sample(topk_min(k, places), share, tuning::ESTIMATE_MARGIN);
}

// Raises items[i] to the item of column_at(i), if that is higher. All loads are issued before the
// first is used.
template <topk_type Type, int N, class ColumnAt>
__device__ __forceinline__ void raise_to_columns(ItemOf<Type> (&items)[N],
                                                 const Selection<Type> &row, unsigned head,
                                                 ColumnAt column_at) {
  int64_t offsets[N];
  StoredOf<Type> values[N];
  bool has[N];
#pragma unroll
  for (int i = 0; i < N; i++)
    offsets[i] = topk_offset_of(&row.task, column_at(i));
#pragma unroll
  for (int i = 0; i < N; i++)
    values[i] = __ldg(row.data + offsets[i]);
#pragma unroll
  for (int i = 0; i < N; i++)
    has[i] = row.has(column_at(i));
#pragma unroll
  for (int i = 0; i < N; i++) {
    const KeyOf<Type> key = key_of(row.score(Element<Type>::widen(values[i])));
    if (has[i])
      items[i] = warp::Max{}(items[i],
                             Items<Type>::below(head + row.columns).make(key, head + column_at(i)));
  }
}

// Returns the best item of this thread's part of the sample. The sample has one vector or one
// column, at random, from each equal part of the row. Each block takes consecutive parts, and so
// touches few pages, but one thread's parts lie far apart. A vector gets the position of its last
// element, so its item is no higher than that of its best element.
template <bool DrawsColumns, topk_type Type>
__device__ __forceinline__ ItemOf<Type> maximum_of_sample(const Row<Type> &row, int shift) {
  const auto place_of = [&](unsigned i) {
    const unsigned part =
        ((blockIdx.x & ((1U << shift) - 1)) * TILE_DEPTH + i) * THREADS + threadIdx.x;
    return topk_sample_place(part, TOPK_LEAST_SAMPLE_BITS + shift,
                             DrawsColumns ? row.columns : row.vectors());
  };
  ItemOf<Type> best = 0;
  if constexpr (DrawsColumns) {
    ItemOf<Type> items[TILE_DEPTH] = {};
    raise_to_columns(items, row, row.head, place_of);
#pragma unroll
    for (const ItemOf<Type> item : items)
      best = warp::Max{}(best, item);
  } else {
    const auto format = Items<Type>::below(row.positions());
    const Tile<Type> tile = row.load_vectors(place_of);
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      const unsigned last = min((place_of(i) + 1) * row.length, row.positions()) - 1;
      const auto item = format.make(key_of(tile.vectors[i].peak()), last);
      best = warp::Max{}(best, tile.present & tile.mask_of_vector(i) ? item : 0);
    }
  }
  return best;
}

// Several blocks may sample a row. The one that finishes last makes the estimate.
template <topk_type Type, bool DrawsColumns>
__global__ void __launch_bounds__(THREADS)
    estimate_kernel(const __grid_constant__ topk_task given, const int64_t first_selection,
                    const EstimatePlan plan, Mailbox *mailboxes, Estimate<Type> *estimates) {
  using Item = ItemOf<Type>;
  [[maybe_unused]] __shared__ uint4 bins[THREADS]; // for nvcc 12.0
  wait_for_previous_kernel();
  const topk_task task = specialized<Type>(DrawsColumns ? given : contiguous(given));
  const unsigned selection = blockIdx.x >> plan.shift;
  const unsigned last_block = (1U << plan.shift) - 1;
  const Row<Type> row(task, first_selection + selection, LINE_ALIGNMENT);
  Item item = maximum_of_sample<DrawsColumns>(row, plan.shift);
  if (plan.shift) {
    Item *const maxima = static_cast<Item *>(plan.maxima) + threadIdx.x;
    maxima[blockIdx.x * THREADS] = item;
    __syncthreads();
    bool is_last = false;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = atomicInc(&mailboxes[selection].started, last_block) == last_block;
      __threadfence();
    }
    if (!__syncthreads_or(is_last))
      return;
#pragma unroll 8
    for (unsigned other = 0; other <= last_block; other++)
      item = warp::Max{}(item, maxima[(selection << plan.shift | other) * THREADS]);
  }
  if (plan.strided_maxima && threadIdx.x < warp::STRIDED_MAXIMA)
    static_cast<KeyOf<Type> *>(
        plan.strided_maxima)[selection * warp::STRIDED_MAXIMA + threadIdx.x] = 0;
  const auto format = Items<Type>::below(row.positions());
  const KeyOf<Type> top = max(block::reduce(format.key(item), warp::Max{}), MASKED_KEY<Type>);
  const auto rank = static_cast<unsigned>(
      rank_of_estimate(task.query.k, DrawsColumns ? row.columns : row.vectors(),
                       TOPK_LEAST_SAMPLE_BITS + plan.shift));
  const Item floor =
      block::select_item([&](auto take) { take(item); }, {bins}, format,
                         format.lowest_with(MASKED_KEY<Type>), top, rank, rank / 16 + 1);
  if (threadIdx.x == 0)
    estimates[selection] = {floor, MASKED_KEY<Type>, 0, 0};
}

template <topk_type Type>
__global__ void __launch_bounds__(32 * NEIGHBOURS, Type == TOPK_F64 ? 2 : STRIDED_BLOCKS_AT_ONCE)
    estimate_strided_kernel(const __grid_constant__ topk_task given, const Span span,
                            const int shift, Estimate<Type> *estimates) {
  using Item = ItemOf<Type>;
  constexpr int depth = STRIDED_MAXIMA / 32;
  __shared__ Item maxima[NEIGHBOURS][STRIDED_MAXIMA + 1];
  wait_for_previous_kernel();
  topk_task task = specialized<Type>(given);
  task.offsets = task.indices = nullptr;
  const int bits = STRIDED_MAXIMA_BITS + shift;
  const auto selection_of = [&](unsigned neighbour) {
    return topk_min(int64_t{blockIdx.x} * NEIGHBOURS + neighbour, span.count - 1);
  };
  const Selection<Type> sampled(task, span.first + selection_of(threadIdx.x % NEIGHBOURS));
  Item items[depth] = {};
#pragma unroll 1
  for (unsigned part = threadIdx.x / NEIGHBOURS; part < 1U << bits; part += STRIDED_MAXIMA)
    raise_to_columns(items, sampled, 0, [&](int i) {
      return topk_sample_place(part + 32 * i, bits, sampled.columns);
    });
#pragma unroll
  for (int i = 0; i < depth; i++)
    maxima[threadIdx.x % NEIGHBOURS][32 * i + threadIdx.x / NEIGHBOURS] = items[i];
  __syncthreads();

  // Each warp takes one selection, and removes its highest maxima one by one.
  const int64_t selection = selection_of(block::warp_index());
  const float rank =
      rank_of_estimate(task.query.k, topk_columns_within(&task, span.first + selection), bits);
#pragma unroll
  for (int i = 0; i < depth; i++)
    items[i] = rank < STRIDED_MAXIMA ? maxima[block::warp_index()][32 * i + warp::lane()] : 0;
  Item floor = ~Item{0};
#pragma unroll 1
  for (auto left = static_cast<unsigned>(rank); left > 0 && floor; left--) {
    Item highest = 0;
#pragma unroll
    for (const Item item : items)
      highest = item < floor && item > highest ? item : highest;
    floor = warp::reduce(highest, warp::Max{});
  }
  if (warp::lane() == 0)
    estimates[selection] = {warp::Max{}(floor, Items<Type>::lowest_with(MASKED_KEY<Type>)),
                            MASKED_KEY<Type>, 0, 0};
}

} // namespace

EstimatePlan EstimatePlan::of(const Device &device, const topk_task &task, int64_t selections) {
  // Longer lists repay a finer sample, for which each selection needs a block of its own.
  const bool strided = task.column_stride > 1 && task.query.k < 1 << TOPK_LEAST_SAMPLE_BITS;
  const int64_t vectors = vectors_spanned(task, LINE_ALIGNMENT);
  // With so long a list, most maxima of whole vectors would be winners and give no floor.
  const bool draws_columns =
      gathers(task) ||
      2 * rank_of_estimate(task.query.k, vectors, TOPK_LEAST_SAMPLE_BITS) > SAMPLE_MAXIMA;
  const int64_t places = draws_columns ? task.columns : vectors;
  const int maxima = strided ? STRIDED_MAXIMA : SAMPLE_MAXIMA;
  const int least_bits = strided ? STRIDED_MAXIMA_BITS : TOPK_LEAST_SAMPLE_BITS;
  int shift = 0;
  const auto rank = [&] { return rank_of_estimate(task.query.k, places, least_bits + shift); };
  // Returns the share of a row's places that reach a floor which this many maxima reach.
  const auto share = [&](double reaching) {
    return -std::log(std::fmax(1 - reaching / maxima, 1e-9)) * maxima / (1 << (least_bits + shift));
  };
  const auto is_worth_doubling = [&] {
    if (strided)
      return shift < MAX_STRIDED_SHIFT &&
             tuning::COLUMNS_PER_STRIDED_SAMPLE << (least_bits + shift + 1) <= places;
    return shift < MAX_SAMPLE_SHIFT && selections << (shift + 1) <= device.multiprocessors &&
           share(rank()) * static_cast<double>(places) >
               task.query.k + tuning::MAX_SPARE_CANDIDATES;
  };
  while (6 * rank() < maxima && is_worth_doubling())
    shift++;
  // In a sorted row, all elements of a vector that reaches the floor reach it too.
  const double most = std::fmin(share(1.07 * rank() + 6 * std::sqrt(rank()) + 8), 1);
  return {strided,
          draws_columns,
          shift,
          std::llround(std::ceil(most * static_cast<double>(task.columns))),
          shift && !strided ? SAMPLE_MAXIMA << shift : 0,
          nullptr,
          nullptr};
}

topk_status estimate_floors(topk_context *context, const topk_task &task, Span span,
                            const EstimatePlan &plan, void *estimates) {
  return with_type(task.query.type, [&](auto type) {
    auto *const typed = static_cast<Estimate<type> *>(estimates);
    if (plan.is_strided)
      return launch(context, estimate_strided_kernel<type>,
                    {topk_ceil_div(span.count, NEIGHBOURS), 32 * NEIGHBOURS, 0, true}, task, span,
                    plan.shift, typed);
    return launch(context,
                  plan.draws_columns ? estimate_kernel<type, true> : estimate_kernel<type, false>,
                  {span.count << plan.shift, THREADS, 0, true}, task, span.first, plan,
                  device_of(context).mailboxes, typed);
  });
}

} // namespace topk
