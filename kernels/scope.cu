#include "scope.cuh"

#include <cuda.h>
#include <dlfcn.h>

namespace topk {
namespace {

// The runtime has loaded the driver. Linking with it would keep programs from starting without one.
struct Driver {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);

  // NOLINTBEGIN(bugprone-macro-parentheses): a declaration
#define DRIVER_FUNCTION(member, name)                                                              \
  decltype(&(name)) member = reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  // NOLINTEND(bugprone-macro-parentheses)
  DRIVER_FUNCTION(get_device, cuDeviceGet);
  DRIVER_FUNCTION(retain, cuDevicePrimaryCtxRetain);
  DRIVER_FUNCTION(release, cuDevicePrimaryCtxRelease_v2);
  DRIVER_FUNCTION(current_context, cuCtxGetCurrent);
  DRIVER_FUNCTION(current_device, cuCtxGetDevice);
  DRIVER_FUNCTION(push, cuCtxPushCurrent_v2);
  DRIVER_FUNCTION(pop, cuCtxPopCurrent_v2);
};

const Driver &driver() {
  static const Driver loaded{};
  return loaded;
}

// The runtime gives its errors the driver's numbers.
cudaError_t error_of(CUresult result) { return static_cast<cudaError_t>(result); }

} // namespace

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
