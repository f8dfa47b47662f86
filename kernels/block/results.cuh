// The last step of a selection sorts a row's candidates and writes its results.
#ifndef TOPK_BLOCK_RESULTS_CUH
#define TOPK_BLOCK_RESULTS_CUH

#include "block/candidates.cuh"
#include "block/emit.cuh"
#include "warp/sums.cuh"

namespace topk::block {

// The row's task may be specialized for a plain pass. The temperature and the options for sampling
// then come from the task as it was given.
template <bool Plain, topk_type Type>
__device__ __forceinline__ void write_results(const topk_task &given, const Row<Type> &row,
                                              Candidates<Type> &candidates, const Sums<Type> &sums,
                                              const Scale<RealOf<Type>> &scale) {
  candidates.sort();
  Sums<Type> total = sums;
  total.move_to(reference_of<Type>(candidates.top), scale);
  topk_task task = row.task;
  task.query.temperature = given.query.temperature;
  const topk_place place = row.at.place(row.task);
  const auto entry_at = [&](unsigned rank) {
    const ItemOf<Type> item = candidates.items[rank];
    return row.entry(candidates.format.key(item), candidates.format.position(item) - row.head);
  };
  if (Plain && topk_cumulates(&given.query, &given.sink)) {
    task = specialized<Type>(given);
    task.query.magnitude = false;
    task.sink.records = nullptr;
    cumulate(task, place, candidates.count, total.sum, entry_at);
    return;
  }
  emit(task, place, candidates.count, row.sign() * score_of(candidates.top), total.sum, entry_at,
       [&] { return total.summary(row, candidates.count); });
}

} // namespace topk::block

#endif
