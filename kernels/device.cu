#include "device.cuh"

namespace topk {

topk_status check(topk_context *context, cudaError_t error, const char *action) {
  if (error == cudaSuccess)
    return TOPK_OK;
  cudaGetLastError(); // It is reported here, so the caller's next check must not find it again.
  return TOPK_FAIL(context,
                   error == cudaErrorMemoryAllocation ? TOPK_ERROR_MEMORY : TOPK_ERROR_DEVICE,
                   "cannot %s: %s (CUDA error %d)", action, cudaGetErrorString(error), error);
}

topk_status launch_kernel(topk_context *context, const void *kernel, Grid grid, void **arguments) {
  constexpr int default_shared_bytes = 48 << 10;
  const Device &device = device_of(context);
  // The limit belongs to the kernel, so every context sets the same one.
  if (grid.shared_bytes > default_shared_bytes - STATIC_SHARED_BYTES)
    TOPK_TRY(check(context,
                   cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        device.shared_bytes),
                   "reserve shared memory"));
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream_of(context);
  config.attrs = &early;
  config.numAttrs = grid.starts_early && device.overlaps_launches ? 1 : 0;
  return check(context, cudaLaunchKernelExC(&config, kernel, arguments), "launch a kernel");
}

} // namespace topk
