// The first pass over a row, which has no barrier and whose cost does not depend on the values.
#ifndef TOPK_BLOCK_STREAM_CUH
#define TOPK_BLOCK_STREAM_CUH

#include "block/groups.cuh"
#include "warp/sums.cuh"

namespace topk::block {

// A thread's element-wise maxima of every 2^shift of its vectors. A threshold that k of them reach
// is reached by k elements, and by few more even in a sorted row, as their elements lie far apart.
template <topk_type Type>
struct StridedMaxima {
  uint4 *stored; // null to keep none
  int shift;
  unsigned vectors = 0; // taken in

  __device__ __forceinline__ uint4 &slot(unsigned i) const {
    return stored[i * blockDim.x + threadIdx.x];
  }

  __device__ __forceinline__ void add(const Tile<Type> &tile) {
    const Vector<Type>(&of)[TILE_DEPTH] = tile.vectors;
    const unsigned first = vectors >> shift;
    if (shift == 0) {
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        slot(first + i) = of[i].words;
    } else if (shift == 1) {
      slot(first) = of[0].max_with(of[2]).words;
      slot(first + 1) = of[1].max_with(of[3]).words;
    } else {
      Vector<Type> maxima = of[0].max_with(of[1]).max_with(of[2].max_with(of[3]));
      if (first << shift != vectors)
        maxima = maxima.max_with({slot(first), 0});
      slot(first) = maxima.words;
    }
    vectors += TILE_DEPTH;
  }

  template <class Function>
  __device__ __forceinline__ void for_each_maximum(Function function) const {
#pragma unroll 1
    for (unsigned i = 0; i << shift < vectors; i++) {
      const Vector<Type> maxima = {slot(i), Vector<Type>::all};
#pragma unroll
      for (int element = 0; element < maxima.length; element++)
        function(maxima.key(element));
    }
  }
};

// What a thread has found in its part of a row.
template <topk_type Type>
struct Totals {
  Sums<Type> sums = Sums<Type>::empty();
  RealOf<Type> maximum = -INFINITY;
};

// Reads the block's tiles below `end`, and leaves the maxima of their groups.
template <topk_type Type>
__device__ __forceinline__ Totals<Type>
stream(const Row<Type> &row, Stride tiles, unsigned end, const Scale<RealOf<Type>> &scale,
       int run_shift, KeyOf<Type> *groups, unsigned group_count, StridedMaxima<Type> &strided) {
  constexpr int length = Vector<Type>::length;
  if (run_shift > 0) {
    for (unsigned group = threadIdx.x; group < group_count; group += blockDim.x)
      groups[group] = 0;
    __syncthreads();
  }
  const auto target = Threshold<Type>::of_target(row, row.head);
  Totals<Type> totals;
  const auto take = [&](const Tile<Type> &tile, unsigned index) {
    RealOf<Type> maxima[TILE_DEPTH];
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      maxima[i] = tile.vectors[i].peak();
    const auto maximum =
        max_or_nan(max_or_nan(maxima[0], maxima[1]), max_or_nan(maxima[2], maxima[3]));
    totals.maximum = max_or_nan(totals.maximum, maximum);
    add_to_groups(maxima, (index - tiles.first) >> tiles.shift, run_shift, groups);
    if (strided.stored)
      strided.add(tile);
    totals.sums.template add<TILE_DEPTH * length>(
        [&](int i) { return tile.vectors[i / length][i % length]; }, maximum, row.task.query,
        scale);
    if (target.key)
      totals.sums.ahead += __popc(target.admitted(
          tile, [&](int i) { return index * TILE_VECTORS + 32 * i + warp::lane(); }));
  };
  row.for_each_tile(tiles(warp_index()), end, warp_count() << tiles.shift, warp::lane(), take);
  return totals;
}

// Combines the threads' totals. Its storage is the block's, so there can be only one.
template <topk_type Type>
struct BlockTotals {
  // Includes a barrier.
  __device__ __forceinline__ BlockTotals(const Totals<Type> &own, const topk_query &query,
                                         const Scale<RealOf<Type>> &scale) {
    __shared__ KeyOf<Type> maxima[32];
    const Sums<Type> sums = own.sums.over_warp(query, scale);
    if (warp::lane() == 0)
      warp_sums()[warp_index()] = sums;
    const KeyOf<Type> key = warp::reduce(key_of(own.maximum), warp::Max{}, warp_count());
    if ((threadIdx.x & (warp_count() - 1)) == 0)
      maxima[threadIdx.x >> (bit_length(blockDim.x) - 6)] = key;
    __syncthreads();
    lane_maximum = maxima[warp::lane()];
  }

  KeyOf<Type> lane_maximum; // each lane has that of a 32nd of the block's threads

  // Whole warps call this.
  static __device__ __forceinline__ Sums<Type> sums(const topk_query &query,
                                                    const Scale<RealOf<Type>> &scale) {
    if (warp_count() == 1)
      return warp_sums()[0];
    return (warp::lane() < warp_count() ? warp_sums()[warp::lane()] : Sums<Type>::empty())
        .over_warp(query, scale);
  }

private:
  static __device__ __forceinline__ Sums<Type> *warp_sums() {
    __shared__ Sums<Type> storage[MAX_WARPS];
    return storage;
  }
};

} // namespace topk::block

#endif
