// All of topk_warp.cuh, as a caller of 0.1.0 uses it.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <topk_warp.cuh>

#include "check.h"

namespace {

using namespace topk::warp;

struct NearestToTen {
  __device__ bool operator()(int a, int b) const { return abs(4 * a - 41) < abs(4 * b - 41); }
};

// Older toolkits cannot compare bf16 below compute capability 8.0.
#define COMPARES_BF16 (CUDART_VERSION >= 12020)
constexpr int CASES = 6 + COMPARES_BF16;

__device__ int right_lanes[CASES];

__global__ void use_all() {
  int *right = right_lanes;
  const int lane = static_cast<int>(threadIdx.x);
  const auto real = static_cast<float>(lane);

  float numbers[2] = {real + 32, real};
  merge(numbers);
  atomicAdd(right++, numbers[0] == 63 && numbers[1] == 62);

  Indexed<float> tied[2] = {{1, lane}, {2, lane + 32}};
  merge<8>(tied, Smallest{});
  atomicAdd(right++, tied[0].value == 1 && tied[1].index == lane / 8 * 8 + 1);

  Indexed<double, long long> wide[1] = {{-1, -1}};
  insert(wide, {lane == 5 ? nan("") : real, lane}, Largest{});
  atomicAdd(right++, wide[0].index == 5);

  Vector<int, 2> pairs[1] = {{{lane, -lane}}};
  merge<4>(pairs, Order<false>{});
  atomicAdd(right++,
            pairs[0].components[0] == (lane | 3) && pairs[0].components[1] == -(lane & ~3));

  int nearest[2] = {100, 100};
  insert<32, int, 2, NearestToTen>(nearest, lane);
  atomicAdd(right++, nearest[0] == 10 && nearest[1] == 11);

  __half halves[1] = {__float2half(real)};
  if (lane < 30)
    merge<3, __half, 1, Order<true>>(halves);
  atomicAdd(right++,
            static_cast<int>(__half2float(halves[0])) == (lane < 30 ? lane / 3 * 3 : lane));

#if COMPARES_BF16
  __nv_bfloat16 brain[1] = {__float2bfloat16(0)};
  insert<16>(brain, __float2bfloat16(real));
  atomicAdd(right, static_cast<int>(__bfloat162float(brain[0])) == (lane | 15));
#endif
}

} // namespace

int main() {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0)
    return EXIT_SKIP;
  use_all<<<1, 32>>>();
  int counts[CASES];
  const cudaError_t error = cudaMemcpyFromSymbol(counts, right_lanes, sizeof counts);
  CHECK(error == cudaSuccess, "%s", cudaGetErrorString(error));
  for (int i = 0; i < CASES; i++)
    CHECK(counts[i] == 32, "case %d is right in %d lanes", i, counts[i]);
  return EXIT_SUCCESS;
}
