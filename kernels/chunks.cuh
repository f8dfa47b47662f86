// The first pass as a kernel of its own, for rows that are too few or too long to fill the GPU with
// a cluster each, and for an inner axis. It cuts rows into chunks, and leaves their sums and their
// groups' maxima in scratch memory.
#ifndef TOPK_CHUNKS_CUH
#define TOPK_CHUNKS_CUH

#include "device.cuh"

namespace topk {

struct Chunks {
  int run_shift;
  int chunk_shift; // a chunk has 2^chunk_shift vectors
  unsigned count;  // in each selection, as are the groups; 0 if there is no such pass
  unsigned groups;
  void *sums;   // [selection][chunk]
  void *maxima; // [selection][group]

  // For lists of k. The two arrays are left to the caller.
  static Chunks plan(const Device &device, const topk_task &task, int64_t selections, int64_t k);
};

topk_status stream_chunks(topk_context *context, const topk_task &task, Span span,
                          const Chunks &chunks);

} // namespace topk

#endif
