// A sample of a row gives a threshold that its best k very likely reach. The filter kernel samples
// the first tiles that it loads, and select/estimate.cu samples for the whole GPU. Both reduce the
// sample to maxima, since a key that n maxima reach is reached by at least n elements.
#ifndef TOPK_BLOCK_SAMPLE_CUH
#define TOPK_BLOCK_SAMPLE_CUH

#include "block/candidates.cuh"
#include "warp/tiles.cuh"

namespace topk::block {

// A warp holds at most this many tiles of a sample.
constexpr unsigned SAMPLE_TILES = 2;

// A sample that draws this share of a row very likely holds fewer than so many of its best k. The
// sample's key of that rank is then a threshold that all of them reach.
__host__ __device__ inline float rank_in_sample(int64_t k, float share, tuning::Margin margin) {
  const float mean = static_cast<float>(k) * share;
  return floorf(mean + margin.deviations * sqrtf(mean) + margin.extra);
}

// Returns that rank for a sample of distinct tiles, whose k-th key is a sure threshold.
__host__ __device__ inline unsigned rank_in_tiles(unsigned k, unsigned tiles, unsigned vectors) {
  const float share = static_cast<float>(tiles * TILE_VECTORS) / static_cast<float>(vectors);
  return static_cast<unsigned>(
      fminf(rank_in_sample(k, share, tuning::FILTER_MARGIN), static_cast<float>(k)));
}

template <topk_type Type>
struct ThreadMaxima {
  using Key = KeyOf<Type>;
  Key own;
  Key of_lane; // each lane has the maximum of a 32nd of the block's threads
  Key top;

  // This function includes a barrier. Each call in a kernel needs its own `Use`, for its own shared
  // memory.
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

  // Returns a key that `rank` elements reach. It uses the threads' maxima if they are enough for a
  // tight threshold. Otherwise for_each_finer(take) calls take(key) on finer maxima.
  template <class ForEach>
  __device__ __forceinline__ Key threshold(unsigned rank, Histogram histogram,
                                           ForEach for_each_finer) const {
    if (rank <= tuning::MAX_K_AMONG_LANES)
      return warp::from_lane(warp::sort(of_lane), static_cast<int>(rank) - 1);
    const auto for_each = [&](auto take) {
      const auto take_key = [&](Key key) { take(shorten<Type>(key)); };
      if (rank * tuning::THREADS_PER_WINNER <= blockDim.x)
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
                                                           unsigned tiles_per_warp, unsigned rank,
                                                           Histogram histogram) {
  constexpr int length = Vector<Type>::length;
  const auto maxima =
      ThreadMaxima<Type>::template of<0>(sample[0].maxima().max_with(sample[1].maxima()).peak());
  return maxima.threshold(rank, histogram, [&](auto take) {
    const bool takes_all = rank * tuning::MAXIMA_PER_WINNER > blockDim.x * tiles_per_warp * length;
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
