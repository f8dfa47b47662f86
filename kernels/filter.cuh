// The kernel for most shapes: a block or a cluster a row.
//
// A sample suggests a threshold. One pass over the row then takes the sums, and collects the
// candidates that reach it. If they are too few or too many, maxima that the pass has kept give a
// sure threshold, and a second pass reads only the groups that reach that. Where k is a tiny
// part of many rows, that second pass costs less than a sample. The first block sorts the
// candidates, and writes the results.
#ifndef TOPK_FILTER_CUH
#define TOPK_FILTER_CUH

#include "block/cluster.cuh"
#include "chunks.cuh"

namespace topk {

// Offsets and sizes of memory count vectors.
struct FilterPlan {
  int64_t first_selection;
  block::Cluster cluster;
  int alignment;
  unsigned k;
  unsigned capacity; // for candidates
  bool samples;
  unsigned sample_tiles; // for each warp
  unsigned sample_rank;  // for a whole row
  int run_shift;
  int strided_shift;  // -1 where no strided maxima are needed
  unsigned groups_at; // in shared memory
  unsigned buffer_size;
  uint4 *buffers; // for each block's candidates, if they do not fit in shared memory
  Chunks chunks;
  unsigned multiprocessors;
  unsigned wave;       // the blocks that run at once, if there are more than twice as many; else 0
  unsigned stagger_ns; // between the blocks of a multiprocessor
};

// As many as have the registers that they need, on one multiprocessor.
constexpr int max_threads(topk_type type) { return type == TOPK_F64 ? 512 : 1024; }

topk_status launch_filter(topk_context *context, const topk_task &task, Grid grid,
                          const FilterPlan &plan);

} // namespace topk

#endif
