// A warp finds a threshold from the maxima that its lanes hold.
#ifndef TOPK_WARP_MAXIMA_CUH
#define TOPK_WARP_MAXIMA_CUH

#include "base/keys.cuh"
#include "base/tuning.cuh"
#include "warp/reduce.cuh"

namespace topk::warp {

// Returns a score that k of the lanes' maxima reach, and usually at most `most`, or else -inf.
// Bisecting scores takes fewer steps than bisecting keys, since most keys lie near 0.
template <class Real, int N>
__device__ __forceinline__ Real threshold_of(const Real (&maxima)[N], unsigned k, unsigned most) {
  constexpr Real huge = 1e30; // values beyond this are taken for masks
  Real low = huge, high = -huge, threshold = -INFINITY;
#pragma unroll
  for (const Real maximum : maxima) {
    low = fmin(low, maximum > -huge ? maximum : huge);
    high = fmax(high, maximum);
  }
  low = score_of(reduce(key_of(low), Min{}));
  high = score_of(reduce(key_of(fmin(high, huge)), Max{}));
#pragma unroll 1
  for (int step = 0; step < tuning::MAX_BISECTIONS_OF_SCORES; step++) {
    const Real middle = (low + high) / 2;
    unsigned count = 0;
#pragma unroll
    for (int i = 0; i < N; i++)
      count += !(maxima[i] < middle);
    count = reduce(count, Sum{});
    if (count < k) {
      high = middle;
      continue;
    }
    threshold = low = middle;
    if (count <= most)
      break;
  }
  return threshold;
}

// Blocks that share a row keep this many maxima of its parts in global memory, with atomicMax.
constexpr int STRIDED_MAXIMA = 256;

// Returns a key that k of those maxima reach, however far the blocks have come. The maxima start as
// zeros.
template <topk_type Type>
__device__ __forceinline__ KeyOf<Type> threshold_of_strided(const volatile KeyOf<Type> *keys,
                                                            unsigned k) {
  RealOf<Type> maxima[STRIDED_MAXIMA / 32];
#pragma unroll
  for (int i = 0; i < STRIDED_MAXIMA / 32; i++)
    maxima[i] = score_of(Max{}(KeyOf<Type>{keys[32 * i + lane()]}, MASKED_KEY<Type>));
  return key_of(threshold_of(maxima, k, k + k / 8));
}

} // namespace topk::warp

#endif
