// A radix select over the whole GPU finds the winners, which are the best k of each selection,
// without sorting them. One pass collects the candidates that reach an estimate, and the later
// passes read only those.
#ifndef TOPK_SELECT_WINNERS_CUH
#define TOPK_SELECT_WINNERS_CUH

#include "base/keys.cuh"
#include "select/radix_sort.cuh"

namespace topk {

// Returns the scratch memory that one selection needs.
int64_t winners_scratch_bytes(const topk_task &task);

// Fills a list for each selection, with equal keys in column order. If too few columns are present,
// keys of 0 make up the rest. Unless `heads` is null, it also writes each selection's summary
// there, without its count, and with the maximum as its first value.
template <topk_type Type>
topk_status find_winners(topk_context *context, const topk_task &task, Span span,
                         Lists<KeyOf<Type>> lists, topk_head *heads);

} // namespace topk

#endif
