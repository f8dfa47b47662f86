// Collectives over a block of whole warps.
#ifndef TOPK_BLOCK_REDUCE_CUH
#define TOPK_BLOCK_REDUCE_CUH

#include "warp/reduce.cuh"

namespace topk::block {

constexpr int MAX_WARPS = 32;

__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / 32); }
__device__ __forceinline__ int warp_count() { return static_cast<int>(blockDim.x / 32); }

// Every thread gets the result. Zero must change nothing under the operation.
template <class T, class Operation>
__device__ __forceinline__ T reduce(T value, Operation operation) {
  __shared__ T of_warp[MAX_WARPS];
  value = warp::reduce(value, operation);
  __syncthreads(); // An earlier call may still be reading.
  if (warp::lane() == 0)
    of_warp[warp_index()] = value;
  __syncthreads();
  return warp::reduce(warp::lane() < warp_count() ? of_warp[warp::lane()] : T{}, operation);
}

struct Prefix {
  unsigned before; // the sum over earlier threads
  unsigned total;
};

__device__ __forceinline__ Prefix prefix_sum(unsigned value) {
  __shared__ unsigned of_warp[MAX_WARPS];
  const unsigned running = warp::running_sum(value);
  __syncthreads(); // An earlier call may still be reading.
  if (warp::lane() == 31)
    of_warp[warp_index()] = running;
  __syncthreads();
  const unsigned other = warp::lane() < warp_count() ? of_warp[warp::lane()] : 0;
  return {running - value + warp::reduce(warp::lane() < warp_index() ? other : 0, warp::Sum{}),
          warp::reduce(other, warp::Sum{})};
}

// Where a histogram's running count reaches a rank.
struct Crossing {
  unsigned bin;
  unsigned before; // the count of earlier bins, or of all if the rank is never reached
  unsigned count;  // of this bin, or 0 if the rank is never reached
};

constexpr int BINS_PER_THREAD = 4;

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
