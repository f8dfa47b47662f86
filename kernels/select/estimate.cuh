// When the whole GPU reads a row, it first estimates a floor that the row's best k very likely
// reach, and not many more. The floor is sampled from the whole row. It includes a column index, so
// it also breaks ties, and no order or value of the data defeats it.
#ifndef TOPK_SELECT_ESTIMATE_CUH
#define TOPK_SELECT_ESTIMATE_CUH

#include "base/device.cuh"
#include "base/keys.cuh"
#include "base/sample_places.h"

namespace topk {

// Each block reduces its part of a sample to this many maxima.
constexpr int SAMPLE_MAXIMA = 1024;
constexpr int MAX_SAMPLE_SHIFT = TOPK_MOST_SAMPLE_BITS - TOPK_LEAST_SAMPLE_BITS;
constexpr int MAX_SAMPLE_MAXIMA = SAMPLE_MAXIMA << MAX_SAMPLE_SHIFT;

// The floor's position is that in a Row with LINE_ALIGNMENT.
template <topk_type Type>
struct Estimate {
  ItemOf<Type> floor;
  // The other fields start empty, and the pass over the row fills them.
  KeyOf<Type> top;
  KeyOf<Type> reached; // a key that k elements have reached so far
  unsigned candidates;
};

struct EstimatePlan {
  bool is_strided;      // a block samples neighbouring selections of an inner axis
  bool draws_columns;   // the sample has single columns instead of whole vectors
  int shift;            // the sample is 2^shift times the smallest
  int64_t candidates;   // more than this very rarely reach the floor
  int64_t maxima_count; // for each selection, if several blocks take its sample
  void *maxima;         // room for that many items, which the caller allocates
  void *strided_maxima; // NULL, or warp::STRIDED_MAXIMA keys for each selection that get zeroed

  static EstimatePlan of(const Device &device, const topk_task &task, int64_t selections);
};

// Writes an Estimate for each selection.
topk_status estimate_floors(topk_context *context, const topk_task &task, Span span,
                            const EstimatePlan &plan, void *estimates);

} // namespace topk

#endif
