// One selection of a task: where its values lie, and where its results go.
#ifndef TOPK_SELECTION_CUH
#define TOPK_SELECTION_CUH

#include "keys.cuh"
#include "task.h"

namespace topk {

struct Coordinates {
  int64_t row;
  int64_t along;

  static __device__ __forceinline__ Coordinates of(const topk_task &task, int64_t selection) {
    if (task.inner == 1)
      return {selection, 0};
    const int64_t row = selection / task.inner;
    return {row, selection - row * task.inner};
  }

  __device__ __forceinline__ topk_place place(const topk_task &task) const {
    return topk_place_of(&task.query, row, along, task.inner);
  }
};

template <topk_type Type>
struct Selection {
  using Real = RealOf<Type>;
  const topk_task &task;
  Coordinates at;
  const StoredOf<Type> *data;

  __device__ __forceinline__ Selection(const topk_task &task, int64_t selection)
      : task(task), at(Coordinates::of(task, selection)),
        data(static_cast<const StoredOf<Type> *>(task.data) + topk_origin(&task, at.row, at.along)) {
  }

  __device__ __forceinline__ Real sign() const { return task.query.smallest ? -1 : 1; }

  __device__ __forceinline__ Real value(unsigned column) const {
    return Element<Type>::widen(__ldg(data + column * task.column_stride));
  }

  __device__ __forceinline__ bool has(unsigned column) const {
    return column < static_cast<unsigned>(task.columns) &&
           (!task.column_ids || task.column_ids[column] >= 0);
  }

  __device__ __forceinline__ topk_target target() const {
    return topk_find_target(&task, at.row, at.along);
  }

  __device__ __forceinline__ topk_entry entry(KeyOf<Type> key, unsigned column) const {
    const Real score = score_of(key);
    // A key does not hold the sign of a zero.
    return {score == 0 ? value(column) : sign() * score, topk_index_of(&task, column)};
  }
};

} // namespace topk

#endif
