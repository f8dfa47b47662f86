// The filter kernel takes most shapes, with one block or one cluster for each row.
//
// A sample suggests a threshold. One pass over the row then takes the sums, and collects the
// candidates that reach the threshold. If they are too few or too many, maxima that the pass has
// kept give a sure threshold, and a second pass reads only the groups that reach it. Where k is a
// tiny part of many rows, that second pass costs less than a sample, which is then skipped. The
// first block sorts the candidates, and writes the results.
#ifndef TOPK_SELECT_FILTER_CUH
#define TOPK_SELECT_FILTER_CUH

#include "block/cluster.cuh"
#include "warp/row.cuh"
#include "warp/sums.cuh"

namespace topk {

// The fused GEMM makes the first pass itself. It takes a row in segments of so many columns, and
// leaves the maxima of groups of adjacent bursts.
constexpr int GEMM_SEGMENT_COLUMNS = 256;
constexpr int GEMM_GROUP_SHIFT = 2;
constexpr int GEMM_GROUPS_PER_SEGMENT =
    GEMM_SEGMENT_COLUMNS / (BURST_VECTORS * Vector<TOPK_F32>::length << GEMM_GROUP_SHIFT);

// Offsets and sizes of memory are counted in vectors.
struct FilterPlan {
  int64_t first_selection;
  block::Cluster cluster;
  int alignment;
  unsigned k;
  unsigned capacity; // the most candidates that a block holds
  bool samples;
  unsigned sample_tiles; // for each warp
  unsigned sample_rank;  // for a whole row
  int group_shift;
  int strided_shift;  // -1 where no strided maxima are needed
  unsigned groups_at; // where the groups' maxima start in shared memory
  unsigned buffer_size;
  uint4 *buffers;       // for each block's candidates, if they do not fit in shared memory
  unsigned gemm_groups; // in a row, or 0 if the kernel makes the first pass
  unsigned multiprocessors;
  unsigned wave;       // the blocks that run at once, if there are more than twice as many; else 0
  unsigned stagger_ns; // between the blocks of a multiprocessor
};

// A multiprocessor has the registers for this many of the kernel's threads.
constexpr int max_threads(topk_type type) { return type == TOPK_F64 ? 512 : 1024; }

topk_status launch_filter(topk_context *context, const topk_task &task, Grid grid,
                          const FilterPlan &plan);

} // namespace topk

#endif
