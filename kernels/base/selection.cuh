// A selection is one row of a task, at one inner position. This file says where its values lie, and
// where its results go.
#ifndef TOPK_BASE_SELECTION_CUH
#define TOPK_BASE_SELECTION_CUH

#include "base/keys.cuh"
#include "common/task.h"

namespace topk {

constexpr unsigned PLAIN_OUTPUTS = TOPK_WANT_INDICES | TOPK_WANT_VALUES | TOPK_WANT_PROBABILITIES |
                                   TOPK_WANT_ARGMAX | TOPK_WANT_ARGMAX_VALUE;

inline bool is_mapped(const topk_task &task) {
  return task.column_ids || task.offsets || task.indices;
}

inline bool gathers(const topk_task &task) { return is_mapped(task) || task.column_stride > 1; }

// Tells the compiler that a task has no ids and no grid. The code for those takes many registers,
// even where it never runs.
__device__ __forceinline__ topk_task unmapped(topk_task task) {
  task.column_ids = nullptr;
  task.offsets = task.indices = nullptr;
  return task;
}

// A plain task has the default options and the common outputs. Kernels have variants for it, since
// on short rows the tests for options cost as much as the selection.
inline bool is_plain(const topk_task &task) {
  const topk_query &query = task.query;
  return !(query.wanted & ~PLAIN_OUTPUTS) && query.temperature == 1 && !query.renormalize &&
         !query.ragged && !is_mapped(task) && !task.sink.records;
}

__host__ __device__ inline bool is_ordinary(double temperature) {
  return temperature > 1e-30 && temperature < 1e30;
}

// Says whether the plain variant can make the pass over a row. That pass takes an ordinary
// temperature from its Scale, and does not depend on top_p or sampling.
inline bool has_plain_pass(topk_task task) {
  topk_query &query = task.query;
  if (is_ordinary(query.temperature))
    query.temperature = 1;
  if (topk_cumulates(&query, &task.sink) && !task.lengths && !query.magnitude &&
      !(query.wanted & ~TOPK_WANT_WITH_K)) {
    query.wanted &= PLAIN_OUTPUTS;
    query.renormalize = query.ragged = false;
  }
  return is_plain(task);
}

// Returns the task with its known fields as constants, which the compiler can fold.
template <topk_type Type, bool Plain = false>
__device__ __forceinline__ topk_task specialized(topk_task task) {
  task.query.type = Type;
  task.sink.listed = nullptr;
  if constexpr (Plain) {
    task.query.wanted &= PLAIN_OUTPUTS;
    task.query.temperature = task.query.top_p = 1;
    task.query.renormalize = false;
    task.query.ragged = false;
    task.lengths = nullptr;
    task = unmapped(task);
    task.targets = nullptr;
    task.sink.records = nullptr;
    task.sink.output.log_probabilities = nullptr;
    task.sink.output.count = nullptr;
  }
  return task;
}

template <class Real>
__device__ __forceinline__ Real sign_of(const topk_query &query) {
  return query.smallest ? -1 : 1;
}

template <class Real>
__device__ __forceinline__ Real score_of_value(const topk_query &query, Real value) {
  return sign_of<Real>(query) * (query.magnitude ? fabs(value) : value);
}

struct Coordinates {
  int64_t row;
  int64_t inner_index;

  static __device__ __forceinline__ Coordinates of(const topk_task &task, int64_t selection) {
    if (task.inner == 1)
      return {selection, 0};
    const int64_t row = selection / task.inner;
    return {row, selection - row * task.inner};
  }

  __device__ __forceinline__ topk_place place(const topk_task &task) const {
    return topk_place_of(&task.query, row, inner_index, task.inner);
  }
};

template <topk_type Type>
struct Selection {
  using Real = RealOf<Type>;
  const topk_task &task;
  Coordinates at;
  const StoredOf<Type> *data;
  unsigned columns; // those within the selection's length

  __device__ __forceinline__ Selection(const topk_task &task, int64_t selection)
      : task(task), at(Coordinates::of(task, selection)),
        data(static_cast<const StoredOf<Type> *>(task.data) +
             topk_origin(&task, at.row, at.inner_index)),
        columns(static_cast<unsigned>(topk_columns_within(&task, selection))) {}

  __device__ __forceinline__ Real sign() const { return sign_of<Real>(task.query); }

  __device__ __forceinline__ Real value(unsigned column) const {
    return Element<Type>::widen(__ldg(data + topk_offset_of(&task, column)));
  }

  __device__ __forceinline__ Real score(Real value) const {
    return score_of_value(task.query, value);
  }

  __device__ __forceinline__ uint64_t id_bound() const {
    return topk_id_bound(&task, at.row * task.inner + at.inner_index);
  }

  __device__ __forceinline__ bool has(unsigned column) const {
    // With no branch before it, this load can be issued together with others.
    const auto *const ids = reinterpret_cast<const unsigned long long *>(task.column_ids);
    return (!ids || __ldg(ids + min(column, columns - 1)) < id_bound()) && column < columns;
  }

  __device__ __forceinline__ topk_target target() const {
    return topk_find_target(&task, at.row, at.inner_index);
  }

  __device__ __forceinline__ topk_entry entry(KeyOf<Type> key, unsigned column) const {
    const Real ranked = score_of(key);
    // A key does not hold the sign of a zero, or of a magnitude, which only values need.
    const topk_sink &sink = task.sink;
    const bool reads_again = (ranked == 0 || task.query.magnitude) &&
                             (sink.records || sink.output.values || sink.output.argmax_value);
    return {reads_again ? value(column) : sign() * ranked, topk_index_of(&task, column)};
  }
};

} // namespace topk

#endif
