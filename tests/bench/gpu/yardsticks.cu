#include "yardsticks.h"

#if __has_include(<cub/device/device_topk.cuh>)
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>
#define HAS_CUB_TOP_K
#endif

#include "base/device.cuh"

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

#ifdef HAS_CUB_TOP_K
bool has_cub_top_k(void) { return true; }

cudaError_t cub_top_k(const topk_input *input, int64_t k, void *scratch, size_t *bytes,
                      cudaStream_t stream) {
  namespace execution = cuda::execution;
  topk::Arena arena(scratch);
  auto *const values = arena.take<float>(k);
  auto *const indices = arena.take<int>(k);
  size_t rest = scratch ? *bytes - arena.used() : 0;
  const auto environment = cuda::std::execution::env{
      cuda::stream_ref{stream}, execution::require(execution::determinism::not_guaranteed,
                                                   execution::output_ordering::unsorted)};
  const cudaError_t error =
      cub::DeviceTopK::MaxPairs(arena.take<char>(0), rest, static_cast<const float *>(input->data),
                                values, cuda::make_counting_iterator(0), indices,
                                static_cast<int>(input->columns), static_cast<int>(k), environment);
  *bytes = arena.used() + rest;
  return error;
}
#else
bool has_cub_top_k(void) { return false; }

cudaError_t cub_top_k(const topk_input *, int64_t, void *, size_t *, cudaStream_t) {
  return cudaErrorNotSupported;
}
#endif
