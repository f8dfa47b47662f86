// Thresholds from maxima: a key that so many maxima reach is reached by at least as many elements.
#ifndef TOPK_BLOCK_SAMPLE_CUH
#define TOPK_BLOCK_SAMPLE_CUH

#include "block/candidates.cuh"
#include "tiles.cuh"

namespace topk::block {

// The most tiles of a sample that a warp holds.
constexpr unsigned SAMPLE_TILES = 2;

// The rank in a sample whose key is very likely reached by `rank` of all the elements.
__host__ __device__ inline unsigned rank_in_sample(unsigned rank, unsigned sampled_tiles,
                                                   unsigned vectors) {
  const auto all = static_cast<float>(rank);
  const float part = static_cast<float>(sampled_tiles * TILE_VECTORS) / static_cast<float>(vectors);
  if (part >= 1)
    return rank;
  const float mean = all * part;
  return static_cast<unsigned>(
      fminf(mean + tuning::SAMPLE_DEVIATIONS * sqrtf(mean * (1 - part)) + 2, all));
}

template <topk_type Type>
struct ThreadMaxima {
  using Key = KeyOf<Type>;
  Key own;
  Key of_lane; // each lane has that of a 32nd of the block's threads
  Key top;

  // Includes a barrier. Each use in a kernel needs a number of its own.
  template <int Use>
  static __device__ __forceinline__ ThreadMaxima of(RealOf<Type> maximum) {
    __shared__ Key maxima[32];
    const Key own = key_of(maximum);
    const Key key = warp::reduce(own, warp::Max{}, warp_count());
    if ((threadIdx.x & (warp_count() - 1)) == 0)
      maxima[threadIdx.x >> (bit_length(blockDim.x) - 6)] = key;
    __syncthreads();
    const Key of_lane = maxima[warp::lane()];
    return {own, of_lane, warp::reduce(of_lane, warp::Max{})};
  }

  // A key that `rank` elements reach, from the fewest maxima that give a tight one. Where these are
  // too few, for_each_finer(take) calls take(key) on more of them.
  template <class ForEach>
  __device__ __forceinline__ Key threshold(unsigned rank, Histogram histogram,
                                           ForEach for_each_finer) const {
    if (rank <= tuning::MAX_RANK_AMONG_LANES)
      return warp::from_lane(warp::sort(of_lane), static_cast<int>(rank) - 1);
    const auto for_each = [&](auto take) {
      const auto take_key = [&](Key key) { take(shorten<Type>(key)); };
      if (rank * tuning::THREADS_A_RANK <= blockDim.x)
        take_key(own);
      else
        for_each_finer(take_key);
    };
    return restore<Type>(radix_select<Key>(for_each, histogram, shorten<Type>(MASKED_KEY<Type>),
                                           shorten<Type>(top), LIKELY_RANGE<Type>, rank,
                                           rank / 16 + 2));
  }
};

template <topk_type Type>
__device__ __forceinline__ KeyOf<Type> threshold_of_sample(const Tile<Type> (&sample)[SAMPLE_TILES],
                                                           unsigned tiles_a_warp, unsigned rank,
                                                           Histogram histogram) {
  constexpr int length = Vector<Type>::length;
  const auto maxima =
      ThreadMaxima<Type>::template of<0>(sample[0].maxima().max_with(sample[1].maxima()).peak());
  return maxima.threshold(rank, histogram, [&](auto take) {
    const bool takes_all = rank * tuning::MAXIMA_A_RANK > blockDim.x * tiles_a_warp * length;
#pragma unroll
    for (const Tile<Type> &tile : sample) {
      if (!tile.present)
        continue;
      if (takes_all) {
#pragma unroll
        for (int i = 0; i < TILE_DEPTH * length; i++)
          take(key_of(tile.vectors[i / length][i % length]));
      } else {
        const Vector<Type> vector = tile.maxima();
#pragma unroll
        for (int i = 0; i < length; i++)
          take(key_of(vector[i]));
      }
    }
  });
}

} // namespace topk::block

#endif
