// Finds the best k of each selection by a radix select over the whole GPU, without sorting them.
// One pass collects the candidates that reach a sample's threshold, and the others read only those.
#ifndef TOPK_WINNERS_CUH
#define TOPK_WINNERS_CUH

#include "keys.cuh"
#include "sort.cuh"

namespace topk {

// The scratch memory that one selection needs.
int64_t winners_scratch_bytes(const topk_task &task);

// Fills a list for each selection, with equal keys in column order. If too few columns are
// present, keys of 0 make up the rest. Unless they are null, it also writes overviews, which have
// the summary but for its count, and the peak as their first value.
template <topk_type Type>
topk_status find_winners(topk_context *context, const topk_task &task, Span span,
                         Lists<KeyOf<Type>> lists, topk_head *overviews);

} // namespace topk

#endif
