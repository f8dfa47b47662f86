// A block's radix select is made of histograms. They have four bins for each thread, with the
// largest numbers in the first bin.
#ifndef TOPK_BLOCK_HISTOGRAM_CUH
#define TOPK_BLOCK_HISTOGRAM_CUH

#include "block/reduce.cuh"

namespace topk::block {

constexpr int BINS_PER_THREAD = 4;

template <class Unsigned>
__device__ __forceinline__ int bit_length(Unsigned number) {
  if constexpr (sizeof number == 4)
    return 32 - __clz(static_cast<int>(number));
  if constexpr (sizeof number == 16)
    if (number >> 64)
      return 128 - __clzll(static_cast<long long>(number >> 64));
  return 64 - __clzll(static_cast<long long>(number));
}

__device__ __forceinline__ unsigned bin_count() { return blockDim.x * BINS_PER_THREAD; }

// A histogram's counters lie in shared memory.
struct Histogram {
  uint4 *bins;

  __device__ __forceinline__ void clear() const {
    own() = {};
    __syncthreads();
  }

  // Returns the bin's count before the addition.
  __device__ __forceinline__ unsigned add(unsigned bin) const {
    return atomicAdd(&bins->x + bin, 1);
  }
  __device__ __forceinline__ unsigned operator[](unsigned bin) const { return (&bins->x)[bin]; }
  __device__ __forceinline__ uint4 &own() const { return bins[threadIdx.x]; }
};

// A binning divides a range of keys or items into equal bins.
template <class Unsigned>
struct Binning {
  Unsigned high;
  int shift; // a bin is 2^shift wide

  __device__ __forceinline__ Binning(Unsigned low, Unsigned high)
      : high(high), shift(max(bit_length(high - low) - bit_length(bin_count() / 2), 0)) {}

  __device__ __forceinline__ unsigned operator()(Unsigned number) const {
    return static_cast<unsigned>((high - number) >> shift);
  }
};

// A crossing is the bin in which a histogram's running count reaches a rank. It is aligned because
// the compiler reads all 16 bytes at once.
struct alignas(16) Crossing {
  unsigned bin;
  unsigned before; // the count of earlier bins, or of all if the rank is never reached
  unsigned count;  // the count of this bin, or 0 if the rank is never reached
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

// Returns a number that `rank` of some numbers reach, and at most `slack` more unless they tie. It
// is `bottom` if too few reach that. The search starts with the `window` numbers up to `top`.
// for_each(take) calls take(number) on this thread's part of them, and may be called several times.
template <class Unsigned, class ForEach>
__device__ __forceinline__ Unsigned radix_select(ForEach for_each, Histogram histogram,
                                                 Unsigned bottom, Unsigned top, Unsigned window,
                                                 unsigned rank, unsigned slack) {
  Unsigned high = top;
  Unsigned low = top - bottom >= window ? top - (window - 1) : bottom;
#pragma unroll 1
  for (;;) {
    const Binning<Unsigned> bin_of(low, high);
    histogram.clear();
    for_each([&](Unsigned number) {
      if (high - number <= high - low)
        histogram.add(bin_of(number));
    });
    __syncthreads();
    const Crossing crossing = find_crossing(histogram.own(), rank);
    rank -= crossing.before;
    if (crossing.count == 0) {
      if (low == bottom)
        return bottom;
      high = low - 1;
      low = bottom;
      continue;
    }
    high -= Unsigned{crossing.bin} << bin_of.shift;
    if ((high - low) >> bin_of.shift)
      low = high - ((Unsigned{1} << bin_of.shift) - 1);
    if (crossing.count <= rank + slack || bin_of.shift == 0)
      return low;
  }
}

} // namespace topk::block

#endif
