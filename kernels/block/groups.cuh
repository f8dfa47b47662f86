// Groups, whose maxima let the second pass skip most of a row.
//
// A tile has 32 pieces. A group is the pieces at one place in a run of 2^run_shift tiles, so each
// run has 32 groups.
#ifndef TOPK_BLOCK_GROUPS_CUH
#define TOPK_BLOCK_GROUPS_CUH

#include "block/candidates.cuh"

namespace topk::block {

// The groups that a warp has found and not yet read.
constexpr int QUEUE_LENGTH = 64;

// Of so many vectors, in whole runs unless there is less than one.
__host__ __device__ inline unsigned group_count(unsigned vectors, int run_shift) {
  const unsigned runs = (vectors + (TILE_VECTORS << run_shift) - 1) / TILE_VECTORS >> run_shift;
  const unsigned pieces = (vectors + PIECE_VECTORS - 1) / PIECE_VECTORS;
  return 32 * runs < pieces ? 32 * runs : pieces;
}

// Takes a tile into its run's maxima, given the maximum of each lane's vectors. Maxima of more than
// one tile must start as zeros.
template <class Real, class Key>
__device__ __forceinline__ void add_to_groups(const Real (&maxima)[TILE_DEPTH], unsigned tile,
                                              int run_shift, Key *groups) {
  const int lane = warp::lane();
  // Four neighbours hold four pieces. Three exchanges leave each with one.
  const auto trade = [&](Real low, Real high, int bit) {
    return max_or_nan(lane & bit ? high : low, warp::from_partner(lane & bit ? low : high, bit));
  };
  const Key key = key_of(trade(trade(maxima[0], maxima[1], 1), trade(maxima[2], maxima[3], 1), 2));
  Key *const group = groups + (tile >> run_shift) * 32 + lane % 4 * 8 + lane / 4;
  if (run_shift == 0)
    *group = key;
  else
    atomicMax(group, key);
}

// Every 2^shift-th of some things, from the first on.
struct Stride {
  unsigned first;
  int shift;

  __device__ __forceinline__ unsigned operator()(unsigned i) const { return first + (i << shift); }
};

template <topk_type Type>
struct Groups {
  const KeyOf<Type> *maxima; // null if they are not known, so that all must be read
  unsigned count;
  int run_shift;
  Stride runs;               // that are this block's
  Stride tiles;              // of the row, that the runs are made of
  bool are_adjacent = false; // a group's pieces follow each other instead

  __device__ __forceinline__ unsigned first_vector(unsigned group) const {
    return are_adjacent
               ? group * PIECE_VECTORS << run_shift
               : tiles(group / 32 << run_shift) * TILE_VECTORS + group % 32 * PIECE_VECTORS;
  }

  __device__ __forceinline__ unsigned vectors_between_pieces() const {
    return are_adjacent ? PIECE_VECTORS : TILE_VECTORS << tiles.shift;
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

// A warp's pieces that are to be read, in the order of their groups.
template <topk_type Type>
class PieceQueue {
public:
  __device__ __forceinline__ PieceQueue(const Groups<Type> &groups, unsigned *queues)
      : groups_(groups), slots_(queues + warp_index() * QUEUE_LENGTH),
        next_group_(groups.runs(warp_index()) * 32) {}

  // Looks for groups whose maxima pass, until it holds 32 pieces. Returns how many it holds.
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
        slots_[((added_ >> groups_.run_shift) + __popc(passing << (31 - lane)) - 1) %
               QUEUE_LENGTH] = vector;
      added_ += __popc(passing) << groups_.run_shift;
    }
    __syncwarp();
    return added_ - taken_;
  }

  // The first vector of the i-th piece held, or of the last if there are fewer.
  __device__ __forceinline__ unsigned operator[](unsigned i) const {
    const unsigned piece = min(taken_ + i, added_ - 1);
    const unsigned in_group = piece & ((1U << groups_.run_shift) - 1);
    return slots_[(piece >> groups_.run_shift) % QUEUE_LENGTH] +
           in_group * groups_.vectors_between_pieces();
  }

  __device__ __forceinline__ void remove_32() { taken_ = min(taken_ + 32, added_); }

private:
  const Groups<Type> &groups_;
  unsigned *slots_;
  unsigned next_group_;
  unsigned added_ = 0;
  unsigned taken_ = 0;
};

// The second pass. Each warp reads 32 pieces at a time.
template <topk_type Type>
__device__ __forceinline__ void collect_from_groups(Candidates<Type> &candidates,
                                                    const Row<Type> &row,
                                                    const Groups<Type> &groups, unsigned *queues) {
  constexpr unsigned pieces_a_load = 32 / PIECE_VECTORS;
  const unsigned own_piece = warp::lane() / PIECE_VECTORS;
  PieceQueue<Type> queue(groups, queues);
  unsigned waiting = ~0U; // the elements of the first 32 pieces that have not been added
  candidates.collect([&] {
    const Threshold<Type> threshold = candidates.threshold();
#pragma unroll 1
    for (unsigned held; (held = queue.fill(threshold)) != 0; queue.remove_32(), waiting = ~0U) {
      unsigned vectors[TILE_DEPTH];
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        vectors[i] = queue[i * pieces_a_load + own_piece] + warp::lane() % PIECE_VECTORS;
      const auto vector_at = [&](unsigned i) {
        return pick(i, vectors[0], vectors[1], vectors[2], vectors[3]);
      };
      const Tile<Type> tile = row.load_vectors(vector_at);
      waiting &= tile.mask_of_first(
          min((held + pieces_a_load - 1 - own_piece) / pieces_a_load, TILE_DEPTH));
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
