// A batch is some consecutive columns that one thread reads by itself, at any stride.
#ifndef TOPK_WARP_BATCH_CUH
#define TOPK_WARP_BATCH_CUH

#include "warp/sums.cuh"
#include "warp/threshold.cuh"

namespace topk {

template <topk_type Type, int N>
struct Scores {
  using Real = RealOf<Type>;
  Real at[N]; // -inf where absent
  unsigned present;

  __device__ __forceinline__ KeyOf<Type> key(int i) const {
    return present >> i & 1 ? key_of_sum(at[i]) : 0;
  }

  __device__ __forceinline__ Real peak() const {
    Real best[] = {at[0], at[1]};
#pragma unroll
    for (int i = 2; i < N; i++)
      best[i % 2] = max_or_nan(best[i % 2], at[i]);
    return max_or_nan(best[0], best[1]);
  }

  __device__ __forceinline__ void add_to(Sums<Type> &sums, unsigned first_column,
                                         const topk_query &query, const Scale<Real> &scale,
                                         const Threshold<Type> &target) const {
    sums.template add<N>([&](int i) { return at[i]; }, peak(), query, scale);
    if (target.key) {
#pragma unroll
      for (int i = 0; i < N; i++)
        sums.ahead += target.admits(key(i), first_column + i);
    }
  }
};

// A Batch holds the columns as they were loaded. Nothing waits for them until scores() is called.
template <topk_type Type, int N>
struct Batch {
  using Stored = StoredOf<Type>;
  static constexpr unsigned all = ~0U >> (32 - N);
  Stored elements[N];
  unsigned present;

  static __device__ __forceinline__ Batch load(const Selection<Type> &row, unsigned first) {
    const topk_task &task = row.task;
    const int left = static_cast<int>(row.columns) - static_cast<int>(first);
    const Stored *from = row.data + first * task.column_stride;
    Batch batch;
    batch.present = left >= N ? all : left > 0 ? (1U << left) - 1 : 0;
    if (left >= N && task.column_stride == 1 && reinterpret_cast<uintptr_t>(from) % 16 == 0) {
      uint4 vectors[sizeof elements / 16];
#pragma unroll
      for (int i = 0; i < sizeof elements / 16; i++)
        vectors[i] = __ldg(reinterpret_cast<const uint4 *>(from) + i);
      memcpy(batch.elements, vectors, sizeof vectors);
    } else if (left >= N) {
#pragma unroll
      for (int i = 0; i < N; i++, from += task.column_stride)
        batch.elements[i] = __ldg(from);
    } else if (left <= 0) {
      batch = {};
    } else {
#pragma unroll
      for (int i = 0; i < N; i++, from += task.column_stride)
        batch.elements[i] = i < left ? __ldg(from) : Stored{};
    }
    if (task.column_ids) {
#pragma unroll 1
      for (int i = 0; i < min(left, N); i++)
        batch.present ^= row.has(first + i) ? 0 : 1U << i;
    }
    return batch;
  }

  __device__ __forceinline__ Scores<Type, N> scores(const Selection<Type> &row) const {
    Scores<Type, N> result;
    result.present = present;
#pragma unroll
    for (int i = 0; i < N; i++)
      result.at[i] = fma(row.sign(), Element<Type>::widen(elements[i]), RealOf<Type>{0});
    if (row.task.query.magnitude) {
#pragma unroll
      for (int i = 0; i < N; i++)
        result.at[i] = fma(row.sign(), fabs(result.at[i]), RealOf<Type>{0});
    }
    if (present != all) {
#pragma unroll
      for (int i = 0; i < N; i++)
        result.at[i] = present >> i & 1 ? result.at[i] : -INFINITY;
    }
    return result;
  }
};

} // namespace topk

#endif
