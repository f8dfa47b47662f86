#include "two_pass.cuh"

#include "block/emit.cuh"
#include "block/stream.cuh"

namespace topk {
namespace {

// What a block tells the others of its cluster.
template <topk_type Type>
struct Report {
  ItemOf<Type> floor;
  Sums<Type> sums;
  KeyOf<Type> top;
  KeyOf<Type> threshold;
  unsigned count;
};

// What the first pass left, if it was another kernel's.
template <topk_type Type>
__device__ __forceinline__ block::Totals<Type> read_chunks(const TwoPassPlan &plan,
                                                           const block::Groups<Type> &groups,
                                                           const Scale<RealOf<Type>> &scale) {
  const block::Cluster cluster = plan.cluster;
  const auto *sums = static_cast<const Sums<Type> *>(plan.chunks.sums) +
                     int64_t{cluster.index()} * plan.chunks.count;
  block::Totals<Type> totals;
  KeyOf<Type> maximum = MASKED_KEY<Type>;
#pragma unroll 1
  for (unsigned chunk = cluster.member() * blockDim.x + threadIdx.x; chunk < plan.chunks.count;
       chunk += blockDim.x << cluster.shift)
    totals.sums.absorb(sums[chunk], scale);
  groups.for_each_maximum([&](KeyOf<Type> key) { maximum = max(maximum, key); });
  totals.maximum = score_of(maximum);
  return totals;
}

// A key that `rank` of the block's elements reach, from the fewest maxima that give a tight one.
template <topk_type Type>
__device__ __forceinline__ KeyOf<Type>
find_threshold(unsigned rank, const block::Candidates<Type> &candidates, KeyOf<Type> lane_maximum,
               KeyOf<Type> thread_maximum, const block::StridedMaxima<Type> &strided,
               const block::Groups<Type> &groups) {
  using Key = KeyOf<Type>;
  if (rank <= tuning::MAX_RANK_AMONG_LANES)
    return warp::from_lane(warp::sort(lane_maximum), static_cast<int>(rank) - 1);
  const auto for_each = [&](auto take) {
    const auto take_key = [&](Key key) { take(shorten<Type>(key)); };
    if (rank * tuning::THREADS_A_RANK <= blockDim.x)
      take_key(thread_maximum);
    else if (strided.stored)
      strided.for_each_maximum(take_key);
    else
      groups.for_each_maximum(take_key);
  };
  return restore<Type>(block::radix_select<Key>(
      for_each, {candidates.bins}, shorten<Type>(MASKED_KEY<Type>), shorten<Type>(candidates.top),
      block::LIKELY_RANGE<Type>, rank, rank / 16 + 2));
}

// Each block has found a threshold for its share of k, so the lowest holds for the row.
template <topk_type Type>
__device__ __forceinline__ void share_thresholds(block::Cluster cluster, Report<Type> &own,
                                                 KeyOf<Type> &threshold, KeyOf<Type> &top) {
  if (threadIdx.x == 0) {
    own.top = top;
    own.threshold = threshold;
  }
  cluster.arrive();
  cluster.wait();
  const Report<Type> *other = cluster.in_member(&own, warp::lane() & (cluster.size() - 1));
  const KeyOf<Type> others_top = other->top;
  threshold = warp::reduce(other->threshold, warp::Min{});
  top = warp::reduce(others_top, warp::Max{});
}

// The first block takes in the others' candidates. Each warp reads from one of them at a time.
template <topk_type Type>
__device__ __forceinline__ void collect_from_cluster(block::Candidates<Type> &candidates,
                                                     const TwoPassPlan &plan, Report<Type> &own) {
  using Item = ItemOf<Type>;
  constexpr unsigned depth = 4;
  const block::Cluster cluster = plan.cluster;
  const Report<Type> *other = cluster.in_member(&own, warp::lane() & (cluster.size() - 1));
  const unsigned counts = other->count;
  candidates.floor = warp::reduce(other->floor, warp::Max{});
  const unsigned warps_a_member = max(block::warp_count() >> cluster.shift, 1);
  const unsigned start = (block::warp_index() >> cluster.shift) * 32 * depth;
  unsigned member = block::warp_index() & (cluster.size() - 1);
  unsigned next = start;
  unsigned waiting = ~0U;
  candidates.collect([&] {
#pragma unroll 1
    for (; member < cluster.size(); member += block::warp_count(), next = start) {
      const unsigned count = member == 0 ? 0 : warp::from_lane(counts, static_cast<int>(member));
      const Item *from =
          plan.buffers
              ? candidates.items + member * (plan.buffer_size * sizeof(uint4) / sizeof(Item))
              : cluster.in_member(candidates.items, member);
#pragma unroll 1
      for (; next < count; next += warps_a_member * 32 * depth, waiting = ~0U) {
        Item items[depth];
        unsigned passing = 0;
#pragma unroll
        for (unsigned i = 0; i < depth; i++) {
          const unsigned at = next + 32 * i + warp::lane();
          items[i] = at < count ? from[at] : 0;
          passing |= items[i] >= candidates.floor ? 1U << i : 0;
        }
        waiting = candidates.add(waiting & passing, [&](unsigned i) {
          return pick(i, items[0], items[1], items[2], items[3]);
        });
        if (__any_sync(~0U, waiting))
          return true;
      }
    }
    return false;
  });
}

template <topk_type Type>
__device__ __forceinline__ void
write_results(const Row<Type> &row, block::Candidates<Type> &candidates, const Sums<Type> &sums,
              const Scale<RealOf<Type>> &scale) {
  Sums<Type> total = sums;
  total.move_to(reference_of<Type>(candidates.top), scale);
  block::emit(
      row.task, row.at.place(row.task), candidates.count, row.sign() * score_of(candidates.top),
      total.sum,
      [&](unsigned rank) {
        const ItemOf<Type> item = candidates.items[rank];
        return row.entry(candidates.format.key(item), candidates.format.position(item) - row.head);
      },
      [&] { return total.summary(row, candidates.count); });
}

template <topk_type Type, bool Plain>
__global__ void __launch_bounds__(max_threads(Type), 1)
    two_pass_kernel(const __grid_constant__ topk_task given,
                    const __grid_constant__ TwoPassPlan plan, const Scale<RealOf<Type>> scale) {
  using Key = KeyOf<Type>;
  __shared__ Report<Type> report;
  uint4 *const shared = dynamic_shared();
  take_turn();
  // Blocks that start together would all select together, and leave the memory idle meanwhile.
  if (blockIdx.x < plan.staggered_blocks)
    __nanosleep(blockIdx.x / plan.multiprocessors * plan.stagger_ns);
  const topk_task task = folded<Type, Plain>(given);
  const block::Cluster cluster = plan.cluster;
  Row<Type> row(task, plan.first_selection + cluster.index(), plan.alignment);
  uint4 *const buffer = !Plain && plan.buffers
                            ? plan.buffers + int64_t{blockIdx.x} * plan.buffer_size
                            : shared + 2 * blockDim.x;

  // The blocks of a cluster take tiles or runs in turn, so that they see much the same values.
  const block::Stride in_turn = {cluster.member(), cluster.shift};
  block::StridedMaxima<Type> strided = {plan.strided_shift < 0 ? nullptr : buffer,
                                        plan.strided_shift};
  block::Groups<Type> groups;
  block::Totals<Type> own;
  if (plan.chunks.count) {
    groups = {static_cast<const Key *>(plan.chunks.maxima) +
                  int64_t{cluster.index()} * plan.chunks.groups,
              block::group_count(row.vectors(), plan.run_shift),
              plan.run_shift,
              in_turn,
              {0, 0}};
    own = read_chunks(plan, groups, scale);
  } else {
    Key *const maxima = reinterpret_cast<Key *>(shared + plan.groups_at);
    const unsigned tiles = (row.tiles() + cluster.size() - 1 - cluster.member()) >> cluster.shift;
    groups = {maxima,
              block::group_count(tiles * TILE_VECTORS, plan.run_shift),
              plan.run_shift,
              {0, 0},
              in_turn};
    own = block::stream(row, in_turn, ~0U, scale, plan.run_shift, maxima, groups.count, strided);
  }

  block::Candidates<Type> candidates = {Items<Type>::below(row.positions()),
                                        reinterpret_cast<ItemOf<Type> *>(buffer), shared, plan.k,
                                        plan.capacity};
  candidates.clear();
  const block::BlockTotals<Type> totals(own, task.query, scale);
  candidates.top = warp::reduce(totals.lane_maximum, warp::Max{});
  Key threshold = find_threshold((plan.k + cluster.size() - 1) >> cluster.shift, candidates,
                                 totals.lane_maximum, key_of(own.maximum), strided, groups);
  if (block::warp_index() == block::warp_count() - 1) {
    const Sums<Type> sums = totals.sums(task.query, scale);
    if (warp::lane() == 0)
      report.sums = sums;
  }
  if (cluster.shift)
    share_thresholds(cluster, report, threshold, candidates.top);
  candidates.lowest = candidates.floor = candidates.format.lowest_with(threshold);
  block::collect_from_groups(candidates, row, groups, &shared[blockDim.x].x);

  Sums<Type> sums = report.sums;
  if (cluster.shift) {
    if (threadIdx.x == 0) {
      report.floor = candidates.floor;
      report.count = candidates.count;
    }
    cluster.arrive();
    cluster.wait();
    if (cluster.member() == 0) {
      const unsigned lane = warp::lane();
      sums = lane < cluster.size() ? cluster.in_member(&report, lane)->sums : Sums<Type>::empty();
      collect_from_cluster(candidates, plan, report);
      sums = sums.over_warp(task.query, scale);
    }
    // No block may end while the first still reads its shared memory.
    cluster.arrive();
    cluster.wait();
  }
  if (cluster.member() != 0)
    return;
  candidates.sort();
  write_results(row, candidates, sums, scale);
}

} // namespace

topk_status launch_two_pass(topk_context *context, const topk_task &task, Grid grid,
                            const TwoPassPlan &plan) {
  return with_type(task.query.type, [&](auto type) {
    const bool plain = is_plain(task) && !plan.buffers;
    return launch(context, plain ? two_pass_kernel<type, true> : two_pass_kernel<type, false>, grid,
                  task, plan, scale_of<type>(task.query));
  });
}

} // namespace topk
