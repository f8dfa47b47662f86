// The fused GEMM leaves these results for the kernels that follow it.
#ifndef TOPK_LINEAR_GEMM_RESULTS_CUH
#define TOPK_LINEAR_GEMM_RESULTS_CUH

#include "select/filter.cuh"
#include "warp/sums.cuh"

namespace topk {

using GemmKey = KeyOf<TOPK_F32>;
using GemmSums = Sums<TOPK_F32>;

// This is all that the GEMM must know of a row, so that one load brings it.
struct alignas(16) GemmRow {
  static constexpr unsigned NO_COLUMN = 1U << 31;
  unsigned columns;       // those within the row's length
  unsigned target_column; // the first with the target's index or a higher one
  GemmKey target_key;     // 0 unless the target's rank is counted
  GemmKey floor;
};

// A segment's sums have its peak as their reference, even if that is not finite.
struct alignas(16) SegmentSums : GemmSums {};

struct GemmResults {
  GemmRow *rows;
  float *target_x; // [row]
  unsigned segments;
  SegmentSums *sums; // [row][segment]
  // These two are null if no list is wanted.
  GemmKey *maxima;         // [row][group]; 0 for a group that was not written
  GemmKey *strided_maxima; // [row][STRIDED_MAXIMA]; these start as zeros
};

} // namespace topk

#endif
