// Small k on very short rows or an inner axis. Each lane sorts batches of its columns into a list in
// registers, and the lanes of a selection merge their lists. No branch depends on the data.
#include "batch.cuh"
#include "select.cuh"
#include "tuning.cuh"

namespace topk {
namespace {

constexpr int THREADS = 128;
constexpr int BATCH = 8;

// A 16-bit type's column fits in the idle bits of its key, which halves the cost of sorting.
template <topk_type Type>
struct LaneItems {
  static constexpr bool packs = Element<Type>::idle_key_bits > 0;
  static constexpr unsigned idle = (1U << Element<Type>::idle_key_bits) - 1;
  static_assert(!packs || MAX_LANES_COLUMNS <= idle);
  using Item = std::conditional_t<packs, unsigned, ItemOf<Type>>;

  static __device__ __forceinline__ Item make(KeyOf<Type> key, unsigned column) {
    if constexpr (packs)
      return (key & ~idle) | (idle - column);
    else
      return Items<Type>{0}.make(key, column);
  }

  static __device__ __forceinline__ KeyOf<Type> key(Item item) {
    if constexpr (packs)
      return restore<Type>(shorten<Type>(item));
    else
      return Items<Type>::key(item);
  }

  static __device__ __forceinline__ unsigned column(Item item) {
    if constexpr (packs)
      return ~item & idle;
    else
      return Items<Type>{0}.position(item);
  }
};

// Batcher's odd-even merge sort of the first N items.
template <int N, class Item, int K>
__device__ __forceinline__ void sort_first(Item (&items)[K]) {
#pragma unroll
  for (int level = 0; level < warp::detail::ceil_log2(N); level++) {
#pragma unroll
    for (int bit = level; bit >= 0; bit--) {
#pragma unroll
      for (int i = 0; i < N; i++) {
        const int j = i + (1 << bit);
        if ((i >> bit & 1) == (bit < level) && i >> (level + 1) == j >> (level + 1))
          warp::detail::order_pair(items[i], items[j % N], warp::Largest{});
      }
    }
  }
}

template <topk_type Type, int K>
struct LaneList {
  using Item = typename LaneItems<Type>::Item;
  Item items[K] = {};

  __device__ __forceinline__ void take(const Scores<Type, BATCH> &scores, unsigned first_column) {
    constexpr int run = K < BATCH ? K : BATCH;
#pragma unroll
    for (int start = 0; start < BATCH; start += run) {
      if (run > 1 && scores.present >> start == 0)
        break;
      Item others[K] = {};
#pragma unroll
      for (int i = 0; i < run; i++)
        others[i] = LaneItems<Type>::make(scores.key(start + i), first_column + start + i);
      sort_first<run>(others);
      warp::detail::merge_lists(items, others, warp::Largest{});
    }
  }

  __device__ __forceinline__ Item at(int rank) const {
    Item item = items[0];
#pragma unroll
    for (int i = 1; i < K; i++)
      item = rank == i ? items[i] : item;
    return item;
  }

  __device__ __forceinline__ int count() const {
    int present = 0;
#pragma unroll
    for (int i = 0; i < K; i++)
      present += LaneItems<Type>::key(items[i]) != 0;
    return present;
  }
};

template <topk_type Type, int K>
__global__ void __launch_bounds__(THREADS)
    lanes_kernel(const __grid_constant__ topk_task task, const Span span, const int lane_bits,
                 const Scale<RealOf<Type>> scale) {
  using Items = LaneItems<Type>;
  const topk_query &query = task.query;
  const int lanes = 1 << lane_bits;
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  const auto columns = static_cast<unsigned>(task.columns);
  // Threads past the end repeat the last selection, so that the warp's exchanges have every lane.
  const int64_t index = thread_in_grid() >> lane_bits;
  const Selection<Type> row(task, span.first + topk_min(index, span.count - 1));

  auto next = Batch<Type, BATCH>::load(row, lane * BATCH);
  const Rival<Type> rival = Rival<Type>::of(row, 0);
  Sums<Type> sums = Sums<Type>::empty();
  LaneList<Type, K> list;
#pragma unroll 1
  for (unsigned column = lane * BATCH; column < columns; column += lanes * BATCH) {
    const Scores<Type, BATCH> scores = next.scores(row);
    if (column + lanes * BATCH < columns)
      next = Batch<Type, BATCH>::load(row, column + lanes * BATCH);
    scores.add_to(sums, column, query, scale, rival);
    list.take(scores, column);
  }
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2)
    warp::detail::merge_with_partner(list.items, distance, warp::Largest{});

  const KeyOf<Type> top = Items::key(list.items[0]);
  sums = sums.over_lanes(reference_of<Type>(top), query, scale, lanes);
  if (index >= span.count)
    return;
  const auto entry_at = [&](int rank) {
    const typename Items::Item item = list.at(rank);
    return row.entry(Items::key(item), Items::column(item));
  };
  const int count = static_cast<int>(topk_min(task.column_ids ? list.count() : columns, query.k));
  const double peak = row.sign() * score_of(top);
  double sum = sums.sum;
  if (topk_renormalizes(&query, &task.sink)) {
    sum = 0;
#pragma unroll 1
    for (int rank = 0; rank < count; rank++)
      sum += topk_term(&query, entry_at(rank).value, peak);
  }
  const topk_place place = row.at.place(task);
  const topk_normalizer normalizer = topk_normalizer_of(&query, peak, sum);
#pragma unroll 1
  for (int rank = lane; rank < count; rank += lanes)
    topk_put_entry(&query, &task.sink, place, rank, entry_at(rank), normalizer);
  if (lane == 0 && topk_needs_summary(&query, &task.sink, count)) {
    const topk_summary summary = sums.summary(row, count);
    topk_put_summary(&query, &task.sink, place, &summary, count ? entry_at(0) : topk_no_entry());
  }
}

int lane_bits_for(topk_context *context, const topk_task &task, Span span) {
  const int64_t batches = topk_ceil_div(task.columns, BATCH);
  // Along an inner axis, one lane a selection coalesces best, as far as Sums can add up.
  const int64_t per_lane = task.column_stride > 1 ? 128 : knob("K_PERLANE", 32);
  const int64_t to_fill_gpu = device_of(context).multiprocessors * 512 / span.count;
  const int64_t lanes = topk_max(topk_ceil_div(batches, per_lane), topk_min(to_fill_gpu, batches));
  return ceil_log2(topk_min(lanes, 32));
}

} // namespace

topk_status select_in_lanes(topk_context *context, const topk_task &task, Span span) {
  const int64_t k = topk_min(task.query.k, task.columns);
  const int lane_bits = lane_bits_for(context, task, span);
  return with_type(task.query.type, [&](auto type) {
    const auto kernel = k == 1   ? lanes_kernel<type, 1>
                        : k <= 4 ? lanes_kernel<type, 4>
                        : k <= 8 ? lanes_kernel<type, 8>
                                 : lanes_kernel<type, MAX_LANES_K>;
    return launch(context, kernel, {topk_ceil_div(span.count << lane_bits, THREADS), THREADS}, task,
                  span, lane_bits, scale_of<type>(task.query));
  });
}

} // namespace topk
