// The blocks that share one row: a cluster on Hopper, and before that a block by itself.
#ifndef TOPK_BLOCK_TEAM_CUH
#define TOPK_BLOCK_TEAM_CUH

#include "block/survey.cuh"

namespace topk::block {

struct Team {
  int shift; // it has 2^shift blocks

  __device__ __forceinline__ unsigned index() const { return blockIdx.x >> shift; }
  __device__ __forceinline__ unsigned member() const { return blockIdx.x & ((1U << shift) - 1); }

  // Says that this block has started, so that others may write to its shared memory.
  __device__ __forceinline__ void join() const {
#if __CUDA_ARCH__ >= 900
    if (shift)
      __cluster_barrier_arrive_relaxed();
#endif
  }

  // Member 0 takes in the others' tallies, and their peaks from `first` to `end` at the same
  // places. The inbox has room for a tally from each of their threads.
  template <topk_type Type>
  __device__ __forceinline__ void pool(Tally<Type> &tally, unsigned *inbox, KeyOf<Type> *peaks,
                                       unsigned first, unsigned end,
                                       const Scale<RealOf<Type>> &scale) const {
#if __CUDA_ARCH__ >= 900
    if (!shift)
      return;
    // Tallies travel word by word, because scattered writes to another block are very slow.
    constexpr int length = sizeof tally / 4;
    unsigned words[length];
    const auto slot = [&](unsigned sender, int word) {
      return inbox + ((sender - 1) * length + word) * blockDim.x + threadIdx.x;
    };
    __cluster_barrier_wait();
    if (member() != 0) {
      memcpy(words, &tally, sizeof tally);
#pragma unroll
      for (int word = 0; word < length; word++)
        *in_leader(slot(member(), word)) = words[word];
      __syncthreads();
      for (unsigned i = first + threadIdx.x; i < end; i += blockDim.x)
        *in_leader(peaks + i) = peaks[i];
    }
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
    for (unsigned sender = 1; member() == 0 && sender < 1U << shift; sender++) {
#pragma unroll
      for (int word = 0; word < length; word++)
        words[word] = *slot(sender, word);
      Tally<Type> theirs;
      memcpy(&theirs, words, sizeof theirs);
      tally.best = max(tally.best, theirs.best);
      tally.sums.absorb(theirs.sums, scale);
    }
#endif
  }

private:
#if __CUDA_ARCH__ >= 900
  template <class T>
  static __device__ __forceinline__ T *in_leader(T *own) {
    return static_cast<T *>(__cluster_map_shared_rank(own, 0));
  }
#endif
};

} // namespace topk::block

#endif
