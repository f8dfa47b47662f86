// These functions write one selection's sorted list and summary. They use no barrier in a block of
// one warp along x, so such a block may hold other selections along y.
#ifndef TOPK_BLOCK_EMIT_CUH
#define TOPK_BLOCK_EMIT_CUH

#include "block/reduce.cuh"
#include "common/cumulative.h"

namespace topk::block {

// Several blocks may share a long list.
struct Part {
  unsigned index = 0;
  unsigned count = 1;
};

// One thread calls this. Padding comes last in a list, so its start is found by bisection.
template <class EntryAt>
__device__ __forceinline__ void put_summary(const topk_task &task, topk_place place,
                                            const topk_summary &summary, EntryAt entry_at) {
  int64_t listed = summary.count;
  for (int64_t low = task.query.ragged ? 0 : listed; low < listed;) {
    const int64_t middle = low + (listed - low) / 2;
    if (topk_is_padding(&task.query, entry_at(middle)))
      listed = middle;
    else
      low = middle + 1;
  }
  topk_put_summary(&task.query, &task.sink, place, &summary,
                   summary.count ? entry_at(0) : topk_no_entry(&task.query), listed);
}

// This adapter gives cumulative.h a list that it can index.
template <class EntryAt>
struct List {
  EntryAt entry_at;

  __device__ __forceinline__ topk_entry operator[](unsigned rank) const { return entry_at(rank); }
};

template <class EntryAt>
__device__ __forceinline__ void cumulate(const topk_task &task, topk_place place, unsigned count,
                                         double sum, EntryAt entry_at) {
  // Each warp adds up the whole list, so more warps would only slow each other.
  const int warps = min(warp_count(), 4);
  if (warp_index() < warps)
    topk_cumulate(&task, place, List<EntryAt>{entry_at}, count, sum, warp_index(), warps);
}

template <class Rank, class EntryAt>
__device__ __forceinline__ void put_list(const topk_task &task, topk_place place, Rank count,
                                         double peak, double sum, EntryAt entry_at, Part part) {
  const topk_query *query = &task.query;
  if (topk_renormalizes(query, &task.sink)) {
    sum = 0;
    for (Rank rank = threadIdx.x; rank < count; rank += blockDim.x)
      sum += topk_term(query, entry_at(rank), peak);
    sum = warp_count() == 1 ? warp::reduce(sum, warp::Sum{}) : block::reduce(sum, warp::Sum{});
  }
  const Rank first = part.index * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (Rank rank = first; rank < count; rank += part.count * blockDim.x)
    topk_put_entry(query, &task.sink, place, rank, entry_at(rank),
                   topk_normalizer_of(query, peak, sum));
#pragma unroll 1
  for (int64_t rank = count + first; topk_pads(query, &task.sink) && rank < query->k;
       rank += part.count * blockDim.x)
    topk_put_entry(query, &task.sink, place, rank, topk_no_entry(query), {});
}

// Writes the list and the summary. `sum` is the whole row's softmax sum relative to `peak`. Only
// one thread calls summary().
template <class Rank, class EntryAt, class Summary>
__device__ __forceinline__ void emit(const topk_task &task, topk_place place, Rank count,
                                     double peak, double sum, EntryAt entry_at, Summary summary,
                                     Part part = {}) {
  if (!topk_cumulates(&task.query, &task.sink))
    put_list(task, place, count, peak, sum, entry_at, part);
  else if (part.index == 0)
    cumulate(task, place, count, sum, entry_at);
  if (part.index == 0 && threadIdx.x == 0 && topk_needs_summary(&task.query, &task.sink, count))
    put_summary(task, place, summary(), entry_at);
}

// Returns the blocks for each list: enough to fill a GPU, as long as each block has some work.
inline unsigned blocks_for(int64_t lists, int64_t length) {
  return static_cast<unsigned>(topk_max(topk_min(length / 2048, topk_max(1024 / lists, 16)), 1));
}

} // namespace topk::block

#endif
