// Counts items in equal bins, four for each thread, with the largest items in the first bin.
#ifndef TOPK_BLOCK_HISTOGRAM_CUH
#define TOPK_BLOCK_HISTOGRAM_CUH

#include "block/reduce.cuh"

namespace topk::block {

constexpr int BINS_PER_THREAD = 4;

template <class Item>
class Histogram {
public:
  int shift; // a bin is 2^shift wide

  __device__ __forceinline__ Histogram(uint4 *bins, Item low, Item high)
      : bins_(bins), high_(high) {
    shift = max(bit_length(high - low) - bit_length(blockDim.x * BINS_PER_THREAD / 2), 0);
  }

  __device__ __forceinline__ void clear() const {
    own() = {};
    __syncthreads();
  }

  __device__ __forceinline__ unsigned bin_of(Item item) const {
    return static_cast<unsigned>((high_ - item) >> shift);
  }

  // Returns the bin's count before.
  __device__ __forceinline__ unsigned add(Item item) const {
    return atomicAdd(&bins_->x + bin_of(item), 1);
  }

  __device__ __forceinline__ unsigned operator[](unsigned bin) const { return (&bins_->x)[bin]; }
  __device__ __forceinline__ uint4 &own() const { return bins_[threadIdx.x]; }

private:
  uint4 *bins_;
  Item high_;

  static __device__ __forceinline__ int bit_length(Item item) {
    if constexpr (sizeof(Item) == 16)
      if (item >> 64)
        return 128 - __clzll(static_cast<long long>(item >> 64));
    return 64 - __clzll(static_cast<long long>(item));
  }
};

// Where a histogram's running count reaches a rank.
struct Crossing {
  unsigned bin;
  unsigned before; // the count of earlier bins, or of all if the rank is never reached
  unsigned count;  // of this bin, or 0 if the rank is never reached
};

// Each thread passes the counts of its own four bins. The rank counts from 1.
__device__ __forceinline__ Crossing find_crossing(uint4 bins, unsigned rank) {
  __shared__ Crossing found;
  const unsigned counts[BINS_PER_THREAD] = {bins.x, bins.y, bins.z, bins.w};
  const Prefix prefix = prefix_sum(bins.x + bins.y + bins.z + bins.w);
  if (prefix.total < rank)
    return {0, prefix.total, 0};
  unsigned before = prefix.before;
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) {
    if (before < rank && rank <= before + counts[i])
      found = {threadIdx.x * BINS_PER_THREAD + i, before, counts[i]};
    before += counts[i];
  }
  __syncthreads();
  return found;
}

} // namespace topk::block

#endif
