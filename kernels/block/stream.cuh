// The first pass streams over a whole row, with no barrier between its tiles.
#ifndef TOPK_BLOCK_STREAM_CUH
#define TOPK_BLOCK_STREAM_CUH

#include "block/groups.cuh"
#include "warp/sums.cuh"
#include "warp/tiles.cuh"

namespace topk::block {

// Each thread keeps the element-wise maxima of every 2^shift of its vectors. A threshold that k of
// these maxima reach is reached by k elements. Few more reach it even in a sorted row, since the
// elements of one maximum lie far apart.
template <topk_type Type>
struct StridedMaxima {
  uint4 *stored;
  int shift;
  unsigned vectors = 0; // how many have been added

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
      Vector<Type> maxima = tile.maxima();
      if (first << shift != vectors)
        maxima = maxima.max_with({slot(first)});
      slot(first) = maxima.words;
    }
    vectors += TILE_DEPTH;
  }

  template <class Function>
  __device__ __forceinline__ void for_each_maximum(Function function) const {
#pragma unroll 1
    for (unsigned i = 0; i << shift < vectors; i++) {
      const Vector<Type> maxima = {slot(i)};
#pragma unroll
      for (int element = 0; element < maxima.length; element++)
        function(maxima.key(element));
    }
  }
};

// These are a thread's totals for its part of a row.
template <topk_type Type>
struct Totals {
  Sums<Type> sums = Sums<Type>::empty();
  RealOf<Type> maximum = -INFINITY;
};

// Reads a warp's share of the block's tiles, and writes their groups' maxima unless group_count is
// 0. It also calls visit(tile, index, the lane's maximum) on each tile.
template <topk_type Type, class Reader, class Visit>
__device__ __forceinline__ Totals<Type>
stream(const Reader &row, Tiles tiles, const Tile<Type> &first, Interleave of_block,
       const Scale<RealOf<Type>> &scale, int group_shift, KeyOf<Type> *groups, unsigned group_count,
       Visit visit) {
  constexpr int length = Vector<Type>::length;
  if (group_shift > 0) {
    for (unsigned group = threadIdx.x; group < group_count; group += blockDim.x)
      groups[group] = 0;
    __syncthreads();
  }
  const auto target = Threshold<Type>::of_target(row, row.head);
  Totals<Type> totals;
  tiles.for_each(row, first, [&](const Tile<Type> &tile, unsigned index) {
    RealOf<Type> maxima[TILE_DEPTH];
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      maxima[i] = tile.vectors[i].peak();
    const auto maximum =
        max_or_nan(max_or_nan(maxima[0], maxima[1]), max_or_nan(maxima[2], maxima[3]));
    totals.maximum = max_or_nan(totals.maximum, maximum);
    if (group_count)
      add_to_groups(maxima, (index - of_block.first) >> of_block.shift, group_shift, groups);
    visit(tile, index, maximum);
    if (target.key)
      totals.sums.ahead += __popc(target.admitted(tile, vectors_of(index)));
    totals.sums.template add<TILE_DEPTH * length>(
        [&](int i) { return tile.vectors[i / length][i % length]; }, maximum, row.task.query,
        scale);
  });
  return totals;
}

// This class combines the sums of a block's threads. A kernel can use it only once, since its
// shared memory is static.
template <topk_type Type>
struct BlockSums {
  // A barrier must follow.
  static __device__ __forceinline__ void add(const Sums<Type> &own, const topk_query &query,
                                             const Scale<RealOf<Type>> &scale) {
    const Sums<Type> sums = own.over_warp(query, scale);
    if (warp::lane() == 0)
      warp_sums()[warp_index()] = sums;
  }

  // Whole warps call this.
  static __device__ __forceinline__ Sums<Type> total(const topk_query &query,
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
