// The lanes kernel takes small k on very short rows or an inner axis. Each lane sorts batches of
// its columns into a list in registers, and the lanes of a selection merge their lists.
#include "base/tuning.cuh"
#include "block/emit.cuh"
#include "select/launchers.cuh"
#include "warp/batch.cuh"

namespace topk {
namespace {

constexpr int THREADS = 128;
constexpr int BATCH = 8;

// Sorts the first N items with Batcher's odd-even merge sort.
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
  using Item = typename ShortItems<Type>::Item;
  Item items[K] = {};

  // Merging wide items is slow, so those that beat the k-th wait in a stack until they fill a
  // batch.
  static constexpr bool stacks = K >= BATCH && !ShortItems<Type>::packs;
  int stacked = 0;
  KeyOf<Type> kth = 0;

  // This shared memory holds the stacks first, and then the finished lists.
  static __device__ __forceinline__ auto *shared() {
    __shared__ Item storage[stacks && K < 2 * BATCH ? 2 * BATCH : K][THREADS + 1];
    return storage;
  }

  static __device__ __forceinline__ Item &in_stack(int i) {
    return reinterpret_cast<Item *>(shared())[i * THREADS + threadIdx.x];
  }

  template <class ItemAt>
  __device__ __forceinline__ void merge_batch(ItemAt item_at) {
    Item others[K] = {};
#pragma unroll
    for (int i = 0; i < BATCH; i++)
      others[i] = item_at(i);
    sort_first<BATCH>(others);
    warp::detail::merge_lists(items, others, warp::Largest{});
  }

  __device__ __forceinline__ void take(const Scores<Type, BATCH> &scores, unsigned first_column,
                                       unsigned columns, unsigned lanes, int k) {
    if constexpr (stacks) {
#pragma unroll
      for (int i = 0; i < BATCH; i++)
        if (scores.key(i) > kth)
          in_stack(stacked++) = ShortItems<Type>::make(scores.key(i), first_column + i);
      const int most = first_column + lanes * BATCH < columns ? BATCH - 1 : 0;
#pragma unroll 1
      while (__any_sync(__activemask(), stacked > most)) {
        merge_batch([&](int i) { return i < stacked ? in_stack(stacked - 1 - i) : 0; });
        stacked = max(stacked - BATCH, 0);
#pragma unroll
        for (int rank = K / 2; rank < K; rank++)
          kth = rank == K / 2 || rank < k ? Items<Type>::key(items[rank]) : kth;
      }
    } else if constexpr (K >= BATCH) {
      merge_batch([&](int i) { return ShortItems<Type>::make(scores.key(i), first_column + i); });
    } else {
#pragma unroll
      for (int i = 0; i < BATCH; i++) {
        if (i == BATCH / 2 && first_column + i >= columns)
          break;
        insert(ShortItems<Type>::make(scores.key(i), first_column + i));
      }
    }
  }

  __device__ __forceinline__ void insert(Item item) {
    // A lane's columns rise, so the newest loses every tie and its column need not be compared.
    const auto beats = [&](int rank) {
      if constexpr (ShortItems<Type>::packs)
        return item > items[rank];
      else
        return Items<Type>::key(item) > Items<Type>::key(items[rank]);
    };
#pragma unroll
    for (int rank = K - 1; rank > 0; rank--)
      items[rank] = beats(rank - 1) ? items[rank - 1] : beats(rank) ? item : items[rank];
    items[0] = beats(0) ? item : items[0];
  }

  __device__ __forceinline__ int count() const {
    int present = 0;
#pragma unroll
    for (int i = 0; i < K; i++)
      present += ShortItems<Type>::key(items[i]) != 0;
    return present;
  }
};

// The block's finished lists go to shared memory, where any lane can look up a rank at run time.
template <topk_type Type, int K>
struct SharedLists {
  using Items = ShortItems<Type>;
  typename Items::Item (*ranks)[THREADS + 1];

  static __device__ __forceinline__ SharedLists of(const LaneList<Type, K> &own) {
    if constexpr (LaneList<Type, K>::stacks)
      __syncthreads();
#pragma unroll
    for (int rank = 0; rank < K; rank++)
      own.shared()[rank][threadIdx.x] = own.items[rank];
    return {own.shared()};
  }

  __device__ __forceinline__ topk_entry entry(const Selection<Type> &row, int rank,
                                              unsigned thread = threadIdx.x) const {
    return row.entry(Items::key(ranks[rank][thread]), Items::column(ranks[rank][thread]));
  }

  // Neighbouring lanes write neighbouring entries, whichever lane's list they come from.
  __device__ __forceinline__ void put_side_by_side(const topk_task &task, Span span, int lane_bits,
                                                   int count, RealOf<Type> peak,
                                                   RealOf<Type> sum) const {
    __syncwarp();
#pragma unroll 1
    for (unsigned first = 0; first < 32U * K >> lane_bits; first += 32) {
      const unsigned owner = (first + warp::lane()) / K << lane_bits;
      const int rank = static_cast<int>((first + warp::lane()) % K);
      const unsigned thread = threadIdx.x - warp::lane() + owner;
      const int64_t index = (thread_in_grid() - threadIdx.x + thread) >> lane_bits;
      const topk_normalizer normalizer = topk_normalizer_of(
          &task.query, warp::from_lane(peak, owner), warp::from_lane(sum, owner));
      const int owners_count = task.lengths ? warp::from_lane(count, owner) : count;
      if (owner < 32 && index < span.count && rank < owners_count) {
        const Selection<Type> row(task, span.first + index);
        topk_put_entry(&task.query, &task.sink, row.at.place(task), rank, entry(row, rank, thread),
                       normalizer);
      }
    }
  }

  // The whole warp applies top_p and sampling to each of its lists in turn.
  __device__ __forceinline__ void cumulate(const topk_task &task, Span span, int lane_bits,
                                           int count, RealOf<Type> sum) const {
    __syncwarp();
#pragma unroll 1
    for (unsigned owner = 0; owner < 32; owner += 1U << lane_bits) {
      const unsigned thread = threadIdx.x - warp::lane() + owner;
      const int64_t index = (thread_in_grid() - threadIdx.x + thread) >> lane_bits;
      if (index >= span.count)
        return;
      const Selection<Type> row(task, span.first + index);
      const auto entry_at = [&](int rank) { return entry(row, rank, thread); };
      topk_cumulate(&task, row.at.place(task), block::List<decltype(entry_at)>{entry_at},
                    warp::from_lane(count, owner), warp::from_lane(sum, owner), 0, 1);
    }
  }
};

template <topk_type Type, int K, bool Plain>
__global__ void __launch_bounds__(THREADS)
    lanes_kernel(const __grid_constant__ topk_task given, const Span span, const int lane_bits,
                 const Scale<RealOf<Type>> scale) {
  using Items = ShortItems<Type>;
  wait_for_previous_kernel();
  topk_task task = specialized<Type, Plain>(given);
  task.offsets = task.indices = nullptr;
  const topk_query &query = task.query;
  const int lanes = 1 << lane_bits;
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  // Threads past the end repeat the last selection, so that the warp's exchanges have every lane.
  const int64_t index = thread_in_grid() >> lane_bits;
  const Selection<Type> row(task, span.first + topk_min(index, span.count - 1));
  const unsigned columns = row.columns;

  auto next = Batch<Type, BATCH>::load(row, lane * BATCH);
  const auto target = Threshold<Type>::of_target(row, 0);
  Sums<Type> sums = Sums<Type>::empty();
  LaneList<Type, K> list;
#pragma unroll 1
  for (unsigned column = lane * BATCH; column < columns; column += lanes * BATCH) {
    Scores<Type, BATCH> scores = next.scores(row);
    // This loads past the row's end too, because under a condition the compiler would wait for the
    // loads at once.
    next = Batch<Type, BATCH>::load(row, column + lanes * BATCH);
    scores.add_to(sums, column, query, scale, target);
    // Without column_ids only the last columns can be absent, and as -inf they lose to all others.
    if constexpr (Plain)
      scores.present = ~0U;
    list.take(scores, column, columns, lanes, static_cast<int>(topk_min(query.k, K)));
  }
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2)
    warp::detail::merge_with_partner(list.items, distance, warp::Largest{});

  const KeyOf<Type> top = Items::key(list.items[0]);
  sums = sums.over_lanes(reference_of<Type>(top), query, scale, lanes);
  const auto lists = SharedLists<Type, K>::of(list);
  const int count = static_cast<int>(topk_min(task.column_ids ? list.count() : columns, query.k));
  const RealOf<Type> peak = row.sign() * score_of(top);
  RealOf<Type> sum = sums.sum;
  const bool cumulates = topk_cumulates(&query, &task.sink);
  if (!cumulates && topk_renormalizes(&query, &task.sink)) {
    sum = 0;
#pragma unroll 1
    for (int rank = 0; rank < count; rank++)
      sum += topk_term(&query, lists.entry(row, rank), peak);
  }

  const topk_place place = row.at.place(task);
  if (cumulates) {
    lists.cumulate(task, span, lane_bits, count, sum);
  } else if (K >= 4 && task.inner == 1) {
    lists.put_side_by_side(task, span, lane_bits, count, peak, sum);
  } else if (index < span.count) {
    const topk_normalizer normalizer = topk_normalizer_of(&query, peak, sum);
#pragma unroll 1
    for (int rank = lane; rank < count; rank += lanes)
      topk_put_entry(&query, &task.sink, place, rank, lists.entry(row, rank), normalizer);
  }
  if (index >= span.count)
    return;
#pragma unroll 1
  for (int64_t rank = count + lane; !cumulates && topk_pads(&query, &task.sink) && rank < query.k;
       rank += lanes)
    topk_put_entry(&query, &task.sink, place, rank, topk_no_entry(&query), {});
  if (lane == 0 && topk_needs_summary(&query, &task.sink, count))
    block::put_summary(task, place, sums.summary(row, count),
                       [&](int64_t rank) { return lists.entry(row, static_cast<int>(rank)); });
}

// Each size of list is a kernel to compile. Plain tasks get their own only for the commonest k.
template <topk_type Type>
auto kernel_for(const topk_task &task) {
  const int64_t k = topk_min(task.query.k, task.columns);
  if constexpr (Type != TOPK_F64) {
    if (is_plain(task) && k > 1 && k <= 12)
      return k <= 3   ? lanes_kernel<Type, 3, true>
             : k <= 8 ? lanes_kernel<Type, 8, true>
                      : lanes_kernel<Type, 12, true>;
    if (is_plain(task) && k > 16)
      return lanes_kernel<Type, 32, true>;
  }
  return k == 1    ? lanes_kernel<Type, 1, false>
         : k <= 4  ? lanes_kernel<Type, 4, false>
         : k <= 8  ? lanes_kernel<Type, 8, false>
         : k <= 16 ? lanes_kernel<Type, 16, false>
                   : lanes_kernel<Type, max_lanes_k(Type), false>;
}

int lane_bits_for(topk_context *context, const topk_task &task, Span span) {
  const int64_t batches = topk_ceil_div(task.columns, BATCH);
  // Along an inner axis, loads coalesce best with one lane for each selection. Only the precision
  // of Sums limits that.
  const int64_t per_lane = task.column_stride > 1 ? 128 : tuning::BATCHES_PER_LANE;
  int64_t to_fill_gpu =
      device_of(context).multiprocessors * tuning::LANES_PER_MULTIPROCESSOR / span.count;
  if (to_fill_gpu > tuning::FEW_LANES && task.query.k > 1 && task.column_stride == 1)
    to_fill_gpu /= 2;
  const int64_t lanes = topk_max(topk_ceil_div(batches, per_lane), topk_min(to_fill_gpu, batches));
  return ceil_log2(topk_min(lanes, 32));
}

} // namespace

topk_status select_in_lanes(topk_context *context, const topk_task &task, Span span) {
  const int lane_bits = lane_bits_for(context, task, span);
  return with_type(task.query.type, [&](auto type) {
    return launch(context, kernel_for<type>(task),
                  {topk_ceil_div(span.count << lane_bits, THREADS), THREADS, 0, true}, task, span,
                  lane_bits, scale_of<type>(task.query));
  });
}

} // namespace topk
