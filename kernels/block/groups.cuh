// The first pass keeps the maximum of each group of columns, so that the second can skip most of a
// row.
//
// A tile has 32 bursts. A group is the bursts at the same place in a run of 2^group_shift tiles, so
// each run has 32 groups.
#ifndef TOPK_BLOCK_GROUPS_CUH
#define TOPK_BLOCK_GROUPS_CUH

#include "block/candidates.cuh"

namespace topk::block {

// A warp's queue holds up to this many groups that it has found and not yet read.
constexpr int QUEUE_LENGTH = 64;

// Returns how many groups cover the vectors. Runs count whole, unless the row is shorter than a
// tile.
__host__ __device__ inline unsigned group_count(unsigned vectors, int group_shift) {
  const unsigned runs = (vectors + (TILE_VECTORS << group_shift) - 1) / TILE_VECTORS >> group_shift;
  const unsigned bursts = (vectors + BURST_VECTORS - 1) / BURST_VECTORS;
  return 32 * runs < bursts ? 32 * runs : bursts;
}

// Adds a tile to its groups' maxima, given the maximum of each of a lane's vectors. Groups of more
// than one tile must start as zeros.
template <class Real, class Key>
__device__ __forceinline__ void add_to_groups(const Real (&maxima)[TILE_DEPTH], unsigned tile,
                                              int group_shift, Key *groups) {
  const int lane = warp::lane();
  // Four neighbouring lanes share four bursts. Three exchanges leave each lane with the maximum of
  // one.
  const auto trade = [&](Real low, Real high, int bit) {
    return max_or_nan(lane & bit ? high : low, warp::from_partner(lane & bit ? low : high, bit));
  };
  const Key key = key_of(trade(trade(maxima[0], maxima[1], 1), trade(maxima[2], maxima[3], 1), 2));
  Key *const group = groups + (tile >> group_shift) * 32 + lane % 4 * 8 + lane / 4;
  if (group_shift == 0)
    *group = key;
  else
    atomicMax(group, key);
}

// An interleave takes every 2^shift-th index, starting from `first`.
struct Interleave {
  unsigned first;
  int shift;

  __device__ __forceinline__ unsigned operator()(unsigned i) const { return first + (i << shift); }
};

template <topk_type Type>
struct Groups {
  const KeyOf<Type> *maxima; // null if they are not known, so that all must be read
  unsigned count;
  int group_shift;
  Interleave runs;           // which runs are this block's
  Interleave tiles;          // which of the row's tiles the runs are made of
  bool are_adjacent = false; // a group's bursts lie side by side, as the fused GEMM leaves them

  __device__ __forceinline__ unsigned first_vector(unsigned group) const {
    return are_adjacent
               ? group * BURST_VECTORS << group_shift
               : tiles(group / 32 << group_shift) * TILE_VECTORS + group % 32 * BURST_VECTORS;
  }

  __device__ __forceinline__ unsigned vectors_between_bursts() const {
    return are_adjacent ? BURST_VECTORS : TILE_VECTORS << tiles.shift;
  }

  // Calls the function on the maxima of this thread's groups.
  template <class Function>
  __device__ __forceinline__ void for_each_maximum(Function function) const {
#pragma unroll 4
    for (unsigned group = runs(warp_index()) * 32 + warp::lane(); group < count;
         group += blockDim.x << runs.shift)
      function(maxima[group]);
  }
};

// This queue holds the bursts that a warp has yet to read, in the order of their groups.
template <topk_type Type>
class BurstQueue {
public:
  __device__ __forceinline__ BurstQueue(const Groups<Type> &groups, unsigned *queues)
      : groups_(groups), slots_(queues + warp_index() * QUEUE_LENGTH),
        next_group_(groups.runs(warp_index()) * 32) {}

  // Looks for groups whose maxima pass, until it holds 32 bursts. Returns how many it holds.
  __device__ __forceinline__ unsigned fill(const Threshold<Type> &threshold) {
    const unsigned lane = warp::lane();
#pragma unroll 1
    for (; added_ - taken_ < 32 && next_group_ < groups_.count;
         next_group_ += blockDim.x << groups_.runs.shift) {
      const unsigned group = next_group_ + lane;
      const unsigned vector = groups_.first_vector(group);
      const KeyOf<Type> maximum = group >= groups_.count ? 0
                                  : groups_.maxima       ? groups_.maxima[group]
                                                         : ~KeyOf<Type>{0};
      const bool passes = threshold.admits(maximum, vector * Vector<Type>::length);
      const unsigned passing = __ballot_sync(~0U, passes);
      if (passes)
        slots_[((added_ >> groups_.group_shift) + __popc(passing << (31 - lane)) - 1) %
               QUEUE_LENGTH] = vector;
      added_ += __popc(passing) << groups_.group_shift;
    }
    __syncwarp();
    return added_ - taken_;
  }

  // Returns the first vector of the i-th burst in the queue, or of the last if there are fewer.
  __device__ __forceinline__ unsigned operator[](unsigned i) const {
    const unsigned burst = min(taken_ + i, added_ - 1);
    const unsigned in_group = burst & ((1U << groups_.group_shift) - 1);
    return slots_[(burst >> groups_.group_shift) % QUEUE_LENGTH] +
           in_group * groups_.vectors_between_bursts();
  }

  __device__ __forceinline__ void remove_32() { taken_ = min(taken_ + 32, added_); }

private:
  const Groups<Type> &groups_;
  unsigned *slots_;
  unsigned next_group_;
  unsigned added_ = 0;
  unsigned taken_ = 0;
};

// Makes the second pass, over the groups that reach the threshold. Each warp reads 32 bursts at a
// time.
template <topk_type Type>
__device__ __forceinline__ void collect_from_groups(Candidates<Type> &candidates,
                                                    const Row<Type> &row,
                                                    const Groups<Type> &groups, unsigned *queues) {
  constexpr unsigned bursts_per_load = 32 / BURST_VECTORS;
  const unsigned own_burst = warp::lane() / BURST_VECTORS;
  BurstQueue<Type> queue(groups, queues);
  unsigned waiting = ~0U; // the elements of the first 32 bursts that have not been added
  candidates.collect([&] {
    const Threshold<Type> threshold = candidates.threshold();
#pragma unroll 1
    for (unsigned held; (held = queue.fill(threshold)) != 0; queue.remove_32(), waiting = ~0U) {
      unsigned vectors[TILE_DEPTH];
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        vectors[i] = queue[i * bursts_per_load + own_burst] + warp::lane() % BURST_VECTORS;
      const auto vector_at = [&](unsigned i) {
        return pick(i, vectors[0], vectors[1], vectors[2], vectors[3]);
      };
      const Tile<Type> tile = row.load_vectors(vector_at);
      waiting &= tile.mask_of_first(
          min((held + bursts_per_load - 1 - own_burst) / bursts_per_load, TILE_DEPTH));
      waiting = candidates.add(waiting & threshold.admitted(tile, vector_at),
                               items_of(tile, candidates.format, vector_at));
      __syncwarp();
      if (__any_sync(~0U, waiting))
        return true;
    }
    return false;
  });
}

} // namespace topk::block

#endif
