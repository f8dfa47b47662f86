#include "base/device.cuh"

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
  if (grid.cluster_blocks > PORTABLE_CLUSTER_BLOCKS)
    TOPK_TRY(check(context,
                   cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
                   "allow large clusters"));
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads, grid.height);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream_of(context);
  config.attrs = attributes;
  if (grid.launches_early && device.has_clusters) {
    cudaLaunchAttribute &early = attributes[config.numAttrs++];
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster_blocks > 1) {
    cudaLaunchAttribute &cluster = attributes[config.numAttrs++];
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(grid.cluster_blocks), 1, 1};
  }
  return check(context, cudaLaunchKernelExC(&config, kernel, arguments), "launch a kernel");
}

} // namespace topk
