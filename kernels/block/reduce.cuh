// These collectives work over a block of whole warps.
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

// A barrier must lie between one call and the next.
__device__ __forceinline__ Prefix prefix_sum(unsigned value) {
  __shared__ unsigned of_warp[MAX_WARPS];
  const unsigned running = warp::running_sum(value);
  if (warp::lane() == 31)
    of_warp[warp_index()] = running;
  __syncthreads();
  const unsigned other = warp::lane() < warp_count() ? of_warp[warp::lane()] : 0;
  return {running - value + warp::reduce(warp::lane() < warp_index() ? other : 0, warp::Sum{}),
          warp::reduce(other, warp::Sum{})};
}

} // namespace topk::block

#endif
