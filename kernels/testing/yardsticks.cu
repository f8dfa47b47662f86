#include "yardsticks.h"

#include <cuda_bf16.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "device.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int DEPTH = 4;

__device__ unsigned never_read;

__global__ void read_kernel(const uint4 *vectors, int64_t count) {
  const int64_t first = int64_t{blockIdx.x} * THREADS * DEPTH + threadIdx.x;
  unsigned mixed = 0;
#pragma unroll
  for (int64_t i = 0; i < DEPTH; i++) {
    const uint4 words =
        first + i * THREADS < count ? __ldg(vectors + first + i * THREADS) : uint4{};
    mixed ^= words.x ^ words.y ^ words.z ^ words.w;
  }
  if (mixed == 0x9e3779b9U) // The compiler cannot rule this out, so it keeps the loads.
    never_read = mixed;
}

__global__ void rewrite_kernel(volatile unsigned *words) {
  const unsigned word = words[threadIdx.x];
  words[threadIdx.x] = word;
}

struct RowStart {
  int columns;
  __host__ __device__ int operator()(int row) const { return row * columns; }
};

// The indices that ride along are whatever the scratch holds, which spares CUB making them.
template <class Value>
cudaError_t sort_rows(const topk_input &input, void *scratch, size_t *bytes, cudaStream_t stream) {
  const auto count = static_cast<int>(input.rows * input.columns);
  topk::Arena arena(scratch);
  const auto *values = static_cast<const Value *>(input.data);
  auto *sorted = arena.take<Value>(count);
  const int *indices = arena.take<int>(count);
  int *sorted_indices = arena.take<int>(count);
  size_t rest = scratch ? *bytes - arena.used() : 0;
  void *temporary = arena.take<char>(0);
  const auto starts = thrust::make_transform_iterator(thrust::make_counting_iterator(0),
                                                      RowStart{static_cast<int>(input.columns)});
  constexpr int bits = 8 * sizeof(Value);
  const cudaError_t error =
      input.rows == 1
          ? cub::DeviceRadixSort::SortPairsDescending(temporary, rest, values, sorted, indices,
                                                      sorted_indices, count, 0, bits, stream)
          : cub::DeviceSegmentedRadixSort::SortPairsDescending(
                temporary, rest, values, sorted, indices, sorted_indices, count,
                static_cast<int>(input.rows), starts, starts + 1, 0, bits, stream);
  *bytes = arena.used() + rest;
  return error;
}

} // namespace

cudaError_t bare_read(const void *data, int64_t bytes, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(topk_ceil_div(bytes / 16, int64_t{THREADS} * DEPTH));
  read_kernel<<<blocks, THREADS, 0, stream>>>(static_cast<const uint4 *>(data), bytes / 16);
  return cudaGetLastError();
}

cudaError_t rewrite_start(void *data, cudaStream_t stream) {
  rewrite_kernel<<<1, 32, 0, stream>>>(static_cast<unsigned *>(data));
  return cudaGetLastError();
}

cudaError_t cub_sort_rows(const topk_input *input, void *scratch, size_t *bytes,
                          cudaStream_t stream) {
  return input->type == TOPK_F32 ? sort_rows<float>(*input, scratch, bytes, stream)
                                 : sort_rows<__nv_bfloat16>(*input, scratch, bytes, stream);
}

cudaError_t cub_argmax(const topk_input *input, void *scratch, size_t *bytes, cudaStream_t stream) {
  topk::Arena arena(scratch);
  auto *peak = arena.take<__nv_bfloat16>(1);
  auto *index = arena.take<int64_t>(1);
  size_t rest = scratch ? *bytes - arena.used() : 0;
  const cudaError_t error = cub::DeviceReduce::ArgMax(
      arena.take<char>(0), rest, static_cast<const __nv_bfloat16 *>(input->data), peak, index,
      input->columns, stream);
  *bytes = arena.used() + rest;
  return error;
}
