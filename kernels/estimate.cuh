// For rows that the whole GPU reads: a floor from a sample of each, which its best k very likely
// reach, and not many more. As an item it cuts ties too, so no order or value of the data matters.
#ifndef TOPK_ESTIMATE_CUH
#define TOPK_ESTIMATE_CUH

#include "device.cuh"
#include "keys.cuh"

namespace topk {

// Positions are those of a Row with LINE_ALIGNMENT.
template <topk_type Type>
struct Estimate {
  ItemOf<Type> floor;
  // These start empty, for the pass that follows.
  KeyOf<Type> top;
  KeyOf<Type> reached; // by k of the elements that it has seen
  unsigned candidates;
};

struct EstimatePlan {
  int shift;            // the sample is 2^shift times the smallest
  int64_t candidates;   // more are very unlikely
  int64_t maxima_count; // for each selection, if several blocks take its sample
  void *maxima;         // so many items, which are left to the caller
  void *strided_maxima; // unless NULL, warp::STRIDED_MAXIMA keys for each selection, to be zeroed

  static EstimatePlan of(const Device &device, const topk_task &task, int64_t selections);
};

// Writes an Estimate for each selection.
topk_status estimate_floors(topk_context *context, const topk_task &task, Span span,
                            const EstimatePlan &plan, void *estimates);

} // namespace topk

#endif
