// These kernels make the first pass on the whole GPU. They take an inner axis, and rows that are
// too few or too long to fill the GPU with a cluster each. They cut rows into segments, and leave
// their sums in scratch memory, with either their groups' maxima or the candidates that reach an
// estimate.
#ifndef TOPK_SELECT_SEGMENTS_CUH
#define TOPK_SELECT_SEGMENTS_CUH

#include "base/device.cuh"
#include "warp/sums.cuh"

namespace topk {

// The fused GEMM makes this pass too, with groups of adjacent bursts.
constexpr int GEMM_GROUP_SHIFT = 2;
constexpr int GEMM_SEGMENT_COLUMNS = 256;

// Counts are for each selection, and the caller allocates the arrays.
struct Segments {
  int segment_shift; // a segment has 2^segment_shift vectors
  unsigned count;    // 0 if there is no such pass
  void *sums;        // [selection][segment]

  int group_shift;
  unsigned groups;
  void *maxima; // [selection][group]

  unsigned capacity;
  void *estimates;      // [selection]
  void *candidates;     // [selection][capacity]
  void *strided_maxima; // the same array as in the EstimatePlan

  static Segments plan(const Device &device, const topk_task &task, int64_t selections);
  // Chooses the size of the groups for lists of k.
  void plan_groups(const topk_task &task, int64_t k);
  // Returns the segments that the fused GEMM left with a task's data, from one of its selections
  // on.
  static Segments of_gemm(const topk_task &task, int64_t first_selection);

  template <topk_type Type>
  __device__ __forceinline__ KeyOf<Type> *maxima_of(int64_t selection) const {
    return static_cast<KeyOf<Type> *>(maxima) + selection * groups;
  }

  template <topk_type Type>
  __device__ __forceinline__ ItemOf<Type> *candidates_of(int64_t selection) const {
    return static_cast<ItemOf<Type> *>(candidates) + selection * capacity;
  }

  // Adds up the sums of every step-th segment, starting from `first`.
  template <topk_type Type>
  __device__ __forceinline__ Sums<Type> sums_of(int64_t selection, unsigned first, unsigned step,
                                                const Scale<RealOf<Type>> &scale) const {
    Sums<Type> total = Sums<Type>::empty();
#pragma unroll 2
    for (unsigned segment = first; segment < count; segment += step)
      total.absorb(static_cast<const Sums<Type> *>(sums)[selection * count + segment], scale);
    return total;
  }
};

topk_status stream_segments(topk_context *context, const topk_task &task, Span span,
                            const Segments &segments);

} // namespace topk

#endif
