// The kernel for most shapes: a block or a cluster a row.
//
// The first pass takes the sums and some maxima, which give a threshold that at least k elements
// reach. The second reads only the groups that reach it, and collects the candidates. The first
// block sorts them, and writes the results.
#ifndef TOPK_TWO_PASS_CUH
#define TOPK_TWO_PASS_CUH

#include "block/cluster.cuh"
#include "chunks.cuh"

namespace topk {

// Offsets and sizes of memory count vectors.
struct TwoPassPlan {
  int64_t first_selection;
  block::Cluster cluster;
  int alignment;
  unsigned k;
  unsigned capacity; // for candidates
  int run_shift;
  int strided_shift;  // -1 where the threads' own maxima are enough for a threshold
  unsigned groups_at; // in shared memory
  unsigned buffer_size;
  uint4 *buffers; // for each block's candidates, if they do not fit in shared memory
  Chunks chunks;
  unsigned multiprocessors;
  unsigned staggered_blocks;
  unsigned stagger_ns; // between the blocks of a multiprocessor
};

// As many as have the registers that they need, on one multiprocessor.
constexpr int max_threads(topk_type type) { return type == TOPK_F64 ? 512 : 1024; }

topk_status launch_two_pass(topk_context *context, const topk_task &task, Grid grid,
                            const TwoPassPlan &plan);

} // namespace topk

#endif
