// These collectives work over a whole warp, or over aligned groups of a power of two lanes.
#ifndef TOPK_WARP_REDUCE_CUH
#define TOPK_WARP_REDUCE_CUH

#include <type_traits>

#include "topk_warp.cuh"

namespace topk::warp {

using detail::from_lane;
using detail::from_partner;

__device__ __forceinline__ int lane() { return static_cast<int>(threadIdx.x % 32); }

struct Max {
  template <class T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

struct Min {
  template <class T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a < b ? a : b;
  }
};

struct Sum {
  template <class T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a + b;
  }
};

// Every lane gets its group's result.
template <class T, class Operation>
__device__ __forceinline__ T reduce(T value, Operation operation, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2)
    value = operation(value, from_partner(value, distance));
  return value;
}

template <class T, class Operation>
__device__ __forceinline__ T reduce(T value, Operation operation) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, unsigned>) {
    if constexpr (std::is_same_v<Operation, Max>)
      return __reduce_max_sync(~0U, value);
    else if constexpr (std::is_same_v<Operation, Min>)
      return __reduce_min_sync(~0U, value);
    else
      return __reduce_add_sync(~0U, value);
  }
#endif
  // In this code, ptxas 12.1 and 12.4 can put the high word in the wrong register.
#if __CUDA_ARCH__ >= 800 && CUDART_VERSION >= 12080
  if constexpr (std::is_same_v<T, unsigned long long> && std::is_same_v<Operation, Max>) {
    const auto high = static_cast<unsigned>(value >> 32);
    const unsigned top = __reduce_max_sync(~0U, high);
    return T{top} << 32 | __reduce_max_sync(~0U, high == top ? static_cast<unsigned>(value) : 0);
  }
#endif
  return reduce(value, operation, 32);
}

// Returns its group's sum up to and including this lane's value.
template <class T>
__device__ __forceinline__ T running_sum(T value, int lanes = 32) {
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2) {
    const T earlier = __shfl_up_sync(~0U, value, distance);
    value += lane() % lanes >= distance ? earlier : 0;
  }
  return value;
}

// Lane i gets the i-th largest key.
template <class Key>
__device__ __forceinline__ Key sort(Key key) {
#pragma unroll
  for (int level = 1; level <= 5; level++) {
#pragma unroll
    for (int bit = level - 1; bit >= 0; bit--) {
      const Key other = from_partner(key, bit == level - 1 ? (1 << level) - 1 : 1 << bit);
      key = lane() >> bit & 1 ? Min{}(key, other) : Max{}(key, other);
    }
  }
  return key;
}

} // namespace topk::warp

#endif
