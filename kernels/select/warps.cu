// The warps kernel takes longer lists from short rows. A warp holds a whole row's items in shared
// memory, bisects for a floor that few more than k of them reach, and sorts those.
#include "block/emit.cuh"
#include "select/launchers.cuh"
#include "warp/batch.cuh"
#include "warp/maxima.cuh"

namespace topk {
namespace {

constexpr int WARPS = 4;
constexpr int BATCH = 8;
// Items are sorted in runs that have one item for each lane.
constexpr unsigned RUN = 32;

struct Plan {
  Span span;
  unsigned k;
  unsigned room;     // for the items that are sorted, in whole runs
  unsigned capacity; // for all of a row's items, in whole runs
};

// A warp holds its items in shared memory. Zeros fill up their last run.
template <topk_type Type>
struct HeldItems {
  using Item = typename ShortItems<Type>::Item;
  static constexpr int per_vector = 16 / sizeof(Item);
  Item *at;
  unsigned count;

  __device__ __forceinline__ void load(unsigned first, Item (&items)[BATCH]) const {
    uint4 vectors[BATCH / per_vector];
#pragma unroll
    for (int i = 0; i < BATCH / per_vector; i++) {
      const unsigned place = first + (32 * i + warp::lane()) * per_vector;
      vectors[i] = place < count ? *reinterpret_cast<const uint4 *>(at + place) : uint4{};
    }
    memcpy(items, vectors, sizeof vectors);
  }

  __device__ __forceinline__ void store(unsigned place, const Item (&items)[BATCH]) const {
    uint4 vectors[BATCH / per_vector];
    memcpy(vectors, items, sizeof vectors);
#pragma unroll
    for (int i = 0; i < BATCH / per_vector; i++)
      reinterpret_cast<uint4 *>(at + place)[i] = vectors[i];
  }

  // Keeps the items that reach a floor, which must be above 0.
  __device__ __forceinline__ void keep(Item floor) {
    unsigned kept = 0;
#pragma unroll 1
    for (unsigned first = 0; first < count; first += 32 * BATCH) {
      Item items[BATCH];
      load(first, items);
      unsigned own = 0;
#pragma unroll
      for (const Item item : items)
        own += item >= floor;
      const unsigned through = warp::running_sum(own);
      Item *to = at + kept + through - own;
      __syncwarp();
#pragma unroll
      for (const Item item : items)
        if (item >= floor)
          *to++ = item;
      kept += warp::from_lane(through, 31);
    }
    __syncwarp();
    if (warp::lane() < -kept % RUN)
      at[kept + warp::lane()] = 0;
    __syncwarp();
    count = kept;
  }

  __device__ __forceinline__ unsigned count_reaching(Item floor) const {
    unsigned reaching = 0;
#pragma unroll 1
    for (unsigned first = 0; first < count; first += 32 * BATCH) {
      Item items[BATCH];
      load(first, items);
#pragma unroll
      for (const Item item : items)
        reaching += item >= floor;
    }
    return warp::reduce(reaching, warp::Sum{});
  }

  // Keeps from k to `most` of the best. Pivots come from samples, so the steps depend on the items'
  // order and not on their values.
  __device__ __forceinline__ void narrow(unsigned k, unsigned most) {
    Item low = 0, high = ~Item{0};
    unsigned above = 0; // how many items reach `high`
#pragma unroll 1
    for (unsigned round = 0; count > most; round++) {
      const unsigned apart = count / 32 + 1 | 1;
      const unsigned place = warp::lane() * apart + round % apart;
      const Item drawn = place < count ? at[place] : 0;
      const Item sample = warp::sort(drawn > low && drawn < high ? drawn : 0);
      const unsigned size = __popc(__ballot_sync(~0U, sample != 0));
      if (size == 0)
        continue;
      const Item pivot = warp::from_lane(sample, size * ((k + most) / 2 - above) / (count - above));
      const unsigned reaching = count_reaching(pivot);
      if (reaching >= k) {
        keep(low = pivot);
      } else {
        high = pivot;
        above = reaching;
      }
    }
  }

  // Sorts each run. An item's rank is then the sum of its places in all of them.
  __device__ __forceinline__ void sort_into(Item *sorted) const {
    const unsigned lane = warp::lane();
#pragma unroll 2
    for (unsigned first = 0; first < count; first += RUN)
      at[first + lane] = warp::sort(at[first + lane]);
    __syncwarp();
#pragma unroll 1
    for (unsigned first = 0; first < count; first += RUN) {
      const Item item = at[first + lane];
      unsigned rank = lane;
#pragma unroll 2
      for (unsigned other = RUN; other < count; other += RUN) {
        const Item *const run = at + (other == first ? 0 : other);
        const Item *place = run;
#pragma unroll
        for (unsigned step = RUN / 2; step > 0; step /= 2)
          place += place[step - 1] > item ? step : 0;
        rank += static_cast<unsigned>(place - run) + (*place > item);
      }
      if (item)
        sorted[rank] = item;
    }
    __syncwarp();
  }
};

template <topk_type Type, bool Plain>
__global__ void __launch_bounds__(32 * WARPS, Plain ? 8 : 1)
    warps_kernel(const __grid_constant__ topk_task given, const Plan plan,
                 const Scale<RealOf<Type>> scale) {
  using Real = RealOf<Type>;
  using Format = ShortItems<Type>;
  using Item = typename Format::Item;
  const unsigned threads = blockDim.x, lane = threadIdx.x;
  __builtin_assume(threads == 32);
  __builtin_assume(lane < 32);
  wait_for_previous_kernel();
  const unsigned warp = warp::from_lane(threadIdx.y, 0); // known to be uniform
  const unsigned index = blockIdx.x * WARPS + warp;
  if (index >= plan.span.count)
    return;
  topk_task task = specialized<Type, Plain>(given);
  task.offsets = task.indices = nullptr;
  task.inner = task.column_stride = 1;
  const Selection<Type> row(task, plan.span.first + index);
  auto next = Batch<Type, BATCH>::load(row, lane * BATCH);
  const auto target = Threshold<Type>::of_target(row, 0);
  HeldItems<Type> items = {reinterpret_cast<Item *>(dynamic_shared()) +
                               warp * (plan.capacity + plan.room),
                           (row.columns + BATCH - 1) / BATCH * BATCH};
  Sums<Type> sums = Sums<Type>::empty();
  Scores<Type, BATCH> maxima;
#pragma unroll
  for (Real &maximum : maxima.at)
    maximum = -INFINITY;
#pragma unroll 1
  for (unsigned column = lane * BATCH; column < row.columns; column += 32 * BATCH) {
    const Scores<Type, BATCH> scores = next.scores(row);
    next = Batch<Type, BATCH>::load(row, column + 32 * BATCH);
    scores.add_to(sums, column, task.query, scale, target);
    Item batch[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
      maxima.at[i] = max_or_nan(maxima.at[i], scores.at[i]);
      batch[i] = Format::make(key_of_sum(scores.at[i]), column + i);
    }
    if (scores.present != next.all) {
#pragma unroll
      for (int i = 0; i < BATCH; i++)
        batch[i] = scores.present >> i & 1 ? batch[i] : 0;
    }
    items.store(column, batch);
  }
  __syncwarp();

  const KeyOf<Type> top = warp::reduce(key_of(maxima.peak()), warp::Max{});
  sums = sums.over_lanes(reference_of<Type>(top), task.query, scale);
  const Real threshold =
      items.count > plan.room && plan.k < 32 * BATCH
          ? warp::threshold_of(maxima.at, plan.k, plan.k + (plan.room - plan.k) / 2)
          : -INFINITY;
  items.keep(Format::make(key_of(threshold), row.columns));
  items.narrow(plan.k, plan.room);
  Item *const sorted = items.at + plan.capacity;
  items.sort_into(sorted);

  const unsigned count = min(items.count, plan.k);
  block::emit(
      task, row.at.place(task), count, row.sign() * score_of(top), sums.sum,
      [&](unsigned rank) {
        return row.entry(Format::key(sorted[rank]), Format::column(sorted[rank]));
      },
      [&] { return sums.summary(row, count); });
}

template <topk_type Type>
topk_status run(topk_context *context, const topk_task &task, const Plan &plan) {
  const int64_t bytes = (plan.capacity + plan.room) * sizeof(typename ShortItems<Type>::Item);
  return launch(context, is_plain(task) ? warps_kernel<Type, true> : warps_kernel<Type, false>,
                {topk_ceil_div(plan.span.count, WARPS), 32, WARPS * bytes, true, 1, WARPS}, task,
                plan, scale_of<Type>(task.query));
}

unsigned in_whole_runs(int64_t count) {
  return static_cast<unsigned>(topk_ceil_div(count, RUN) * RUN);
}

} // namespace

topk_status select_in_warps(topk_context *context, const topk_task &task, Span span) {
  const int64_t k = topk_min(task.query.k, task.columns);
  const Plan plan = {span, static_cast<unsigned>(k),
                     in_whole_runs(topk_min(k + k / 16 + 2, task.columns)),
                     in_whole_runs(task.columns)};
  const topk_type type = task.query.type;
  const auto launch_for = type == TOPK_F32   ? run<TOPK_F32>
                          : type == TOPK_F16 ? run<TOPK_F16>
                                             : run<TOPK_BF16>;
  return launch_for(context, task, plan);
}

} // namespace topk
