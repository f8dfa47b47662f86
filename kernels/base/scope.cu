#include "base/scope.cuh"

#include "base/driver.cuh"

namespace topk {

topk_status retain_device(topk_context *context) {
  Device &device = device_of(context);
  TOPK_TRY(check(context, error_of(driver().get_device(&device.handle, context->device)),
                 "find the GPU"));
  return check(context, error_of(driver().retain(&device.primary, device.handle)), "use the GPU");
}

void release_device(topk_context *context) { driver().release(device_of(context).handle); }

DeviceScope::DeviceScope(topk_context *context) {
  const Device &device = device_of(context);
  CUdevice current = 0;
  CUcontext bound = nullptr;
  // To ask for the device of no context is an error, which compute-sanitizer would report.
  if (driver().current_context(&bound) == CUDA_SUCCESS && bound &&
      driver().current_device(&current) == CUDA_SUCCESS && current == device.handle)
    return;
  error_ = error_of(driver().push(device.primary));
  pushed_ = error_ == cudaSuccess;
}

DeviceScope::~DeviceScope() {
  CUcontext popped = nullptr;
  if (pushed_)
    driver().pop(&popped);
}

} // namespace topk
