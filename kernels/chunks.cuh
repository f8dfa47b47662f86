// The first pass as a kernel of its own, for rows that are too few or too long to fill the GPU with
// a cluster each, and for an inner axis. It cuts rows into chunks, and leaves their sums in scratch
// memory, with either their groups' maxima or the candidates that reach an estimate.
#ifndef TOPK_CHUNKS_CUH
#define TOPK_CHUNKS_CUH

#include "device.cuh"
#include "warp/sums.cuh"

namespace topk {

// A linear layer's product makes this pass too, with groups of adjacent pieces.
constexpr int PRODUCT_RUN_SHIFT = 2;
constexpr int PRODUCT_CHUNK_COLUMNS = 256;

// Counts are for each selection, and the arrays are left to the caller.
struct Chunks {
  int chunk_shift; // a chunk has 2^chunk_shift vectors
  unsigned count;  // 0 if there is no such pass
  void *sums;      // [selection][chunk]

  int run_shift;
  unsigned groups;
  void *maxima; // [selection][group]

  unsigned capacity;
  void *estimates;      // [selection]
  void *candidates;     // [selection][capacity]
  void *strided_maxima; // those of the EstimatePlan

  static Chunks plan(const Device &device, const topk_task &task, int64_t selections);
  // For lists of k.
  void plan_groups(const topk_task &task, int64_t k);
  // Those that came with a task's data, from one of its selections on.
  static Chunks of_product(const topk_task &task, int64_t first_selection);

  template <topk_type Type>
  __device__ __forceinline__ KeyOf<Type> *maxima_of(int64_t selection) const {
    return static_cast<KeyOf<Type> *>(maxima) + selection * groups;
  }

  template <topk_type Type>
  __device__ __forceinline__ ItemOf<Type> *candidates_of(int64_t selection) const {
    return static_cast<ItemOf<Type> *>(candidates) + selection * capacity;
  }

  // Of every step-th chunk, from the first on.
  template <topk_type Type>
  __device__ __forceinline__ Sums<Type> sums_of(int64_t selection, unsigned first, unsigned step,
                                                const Scale<RealOf<Type>> &scale) const {
    Sums<Type> total = Sums<Type>::empty();
#pragma unroll 2
    for (unsigned chunk = first; chunk < count; chunk += step)
      total.absorb(static_cast<const Sums<Type> *>(sums)[selection * count + chunk], scale);
    return total;
  }
};

topk_status stream_chunks(topk_context *context, const topk_task &task, Span span,
                          const Chunks &chunks);

} // namespace topk

#endif
