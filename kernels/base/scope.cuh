// A scope makes a device current for one call, and leaves the calling thread as it found it.
//
// cudaSetDevice cannot do that: going back to the caller's device would create a CUDA context
// there. The runtime works in whichever context the driver has on top of the thread's stack, so the
// scope pushes one and pops it.
#ifndef TOPK_BASE_SCOPE_CUH
#define TOPK_BASE_SCOPE_CUH

#include "base/device.cuh"

namespace topk {

// Takes a reference to the device's primary context, which a scope needs. The runtime must have
// found the device.
topk_status retain_device(topk_context *context);
void release_device(topk_context *context);

class DeviceScope {
public:
  explicit DeviceScope(topk_context *context);
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;
  ~DeviceScope();

  cudaError_t error() const { return error_; }

private:
  bool pushed_ = false;
  cudaError_t error_ = cudaSuccess;
};

template <auto Operation, class... Arguments>
topk_status on_device(topk_context *context, Arguments... arguments) {
  const DeviceScope scope(context);
  TOPK_TRY(check(context, scope.error(), "use the GPU"));
  return Operation(context, arguments...);
}

} // namespace topk

#endif
