// In the split-K reduction, a thread takes 16 bytes of each partition where alignment allows, or
// else one element, and adds the partitions in order.
#include <cuda_bf16.h>

#include "base/keys.cuh"
#include "operations.cuh"

namespace topk {
namespace {

constexpr int PARTITIONS_IN_FLIGHT = 4;

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};

template <class T, int N>
__device__ __forceinline__ Pack<T, N> &pack_at(const void *matrix, int64_t at) {
  return *reinterpret_cast<Pack<T, N> *>(static_cast<T *>(const_cast<void *>(matrix)) + at);
}

template <topk_type Type, int N>
__device__ __forceinline__ Pack<RealOf<Type>, N> sum_partitions(const topk_splitk &op, int64_t at) {
  Pack<RealOf<Type>, N> sum;
#pragma unroll
  for (int i = 0; i < N; i++)
    sum.at[i] = -0.0F; // Adding to this changes nothing, not even the sign of a zero.
  for (int64_t first = 0; first < op.partitions; first += PARTITIONS_IN_FLIGHT) {
    Pack<StoredOf<Type>, N> loaded[PARTITIONS_IN_FLIGHT];
#pragma unroll
    for (int p = 0; p < PARTITIONS_IN_FLIGHT; p++)
      if (first + p < op.partitions)
        loaded[p] = pack_at<StoredOf<Type>, N>(op.partials, at + (first + p) * op.partition_stride);
#pragma unroll
    for (int p = 0; p < PARTITIONS_IN_FLIGHT; p++) {
#pragma unroll
      for (int i = 0; i < N; i++)
        if (first + p < op.partitions)
          sum.at[i] += Element<Type>::widen(loaded[p].at[i]);
    }
  }
  return sum;
}

template <class Real, int N>
__device__ __forceinline__ Pack<Real, N> load_c(const topk_splitk &op, int64_t at) {
  if (!op.c)
    return {};
  if (topk_type_size(op.c_type) != 2)
    return pack_at<Real, N>(op.c, at);
  const Pack<uint16_t, N> narrow = pack_at<uint16_t, N>(op.c, at);
  Pack<Real, N> c;
#pragma unroll
  for (int i = 0; i < N; i++)
    c.at[i] = op.c_type == TOPK_F16 ? topk_widen_f16(narrow.at[i]) : topk_widen_bf16(narrow.at[i]);
  return c;
}

// CUDA 12.0 has no __bfloat16_as_ushort below compute capability 8.0.
template <class Real>
__device__ __forceinline__ uint16_t narrow(Real value, topk_type type) {
  if constexpr (sizeof(Real) == 4)
    return type == TOPK_F16 ? __half_as_ushort(__float2half_rn(value))
                            : __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
  else
    return topk_narrow(value, type);
}

template <topk_type Type, int N>
__global__ void splitk_kernel(const __grid_constant__ topk_splitk_task task) {
  using Real = RealOf<Type>;
  const topk_splitk &op = task.operands;
  const int64_t row_packs = op.columns / N;
  for (int64_t pack = thread_in_grid(); pack < op.rows * row_packs; pack += threads_in_grid()) {
    const int64_t row = pack / row_packs;
    const int64_t column = (pack - row * row_packs) * N;
    const Pack<Real, N> c = load_c<Real, N>(op, row * op.c_row_stride + column);
    Pack<Real, N> d = sum_partitions<Type, N>(op, row * op.row_stride + column);
#pragma unroll
    for (int i = 0; i < N; i++) {
      if constexpr (Type == TOPK_F64)
        d.at[i] = topk_splitk_f64(task.alpha, d.at[i], task.beta, c.at[i]);
      else
        d.at[i] = topk_splitk_f32(static_cast<float>(task.alpha), d.at[i],
                                  static_cast<float>(task.beta), c.at[i]);
    }
    const int64_t at = row * op.d_row_stride + column;
    if (topk_type_size(op.d_type) != 2) {
      pack_at<Real, N>(op.d, at) = d;
      continue;
    }
    Pack<uint16_t, N> narrowed;
#pragma unroll
    for (int i = 0; i < N; i++)
      narrowed.at[i] = narrow(d.at[i], op.d_type);
    pack_at<uint16_t, N>(op.d, at) = narrowed;
  }
}

bool allows_packs(const topk_splitk &op, int64_t n) {
  const auto is_aligned = [&](const void *matrix, topk_type type, int64_t row_stride) {
    return reinterpret_cast<uintptr_t>(matrix) % topk_min(n * topk_type_size(type), 16) == 0 &&
           row_stride % n == 0;
  };
  return op.columns % n == 0 && op.partition_stride % n == 0 &&
         is_aligned(op.partials, op.type, op.row_stride) &&
         is_aligned(op.d, op.d_type, op.d_row_stride) &&
         (!op.c || is_aligned(op.c, op.c_type, op.c_row_stride));
}

// Dense matrices of odd width still allow packs when taken as one row.
void flatten_if_dense(topk_splitk &op) {
  if (op.row_stride != op.columns || op.d_row_stride != op.columns ||
      (op.c && op.c_row_stride != op.columns))
    return;
  op.columns *= op.rows;
  op.rows = 1;
  op.row_stride = op.c_row_stride = op.d_row_stride = op.columns;
}

} // namespace

topk_status reduce_splitk(topk_context *context, const topk_splitk_task *task) {
  topk_splitk_task flat = *task;
  topk_splitk &op = flat.operands;
  flatten_if_dense(op);
  return with_type(op.type, [&](auto type) {
    constexpr int n = Element<type>::per_vector;
    const bool packs = allows_packs(op, n);
    return launch(context, packs ? splitk_kernel<type, n> : splitk_kernel<type, 1>,
                  stepping_grid(op.rows * op.columns / (packs ? n : 1)), flat);
  });
}

} // namespace topk
