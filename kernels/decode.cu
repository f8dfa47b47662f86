#include "encoding.h"
#include "operations.cuh"

namespace topk {
namespace {

__global__ void decode_kernel(const __grid_constant__ topk_encoding encoding, int64_t count,
                              const void *stored, void *decoded) {
  for (int64_t i = thread_in_grid(); i < count; i += threads_in_grid())
    topk_decode_element(&encoding, stored, decoded, i);
}

} // namespace

topk_status decode(topk_context *context, const topk_encoding *encoding, int64_t count,
                   const void *stored, void *decoded) {
  if (count == 0)
    return TOPK_OK;
  return launch(context, decode_kernel, stepping_grid(topk_ceil_div(count, 4)), *encoding, count,
                stored, decoded);
}

} // namespace topk
