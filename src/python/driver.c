#include "driver.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>

#include "core/context.h"

static struct {
  PFN_cuStreamGetCaptureInfo_v11030 describe_capture;
  PFN_cuThreadExchangeStreamCaptureMode_v10010 exchange_mode;
  PFN_cuUserObjectCreate_v11030 create_object;
  PFN_cuGraphRetainUserObject_v11030 retain_object;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain_context;
  PFN_cuDevicePrimaryCtxRelease_v11000 release_context;
  PFN_cuCtxPushCurrent_v4000 push_context;
  PFN_cuCtxPopCurrent_v4000 pop_context;
  PFN_cuCtxSynchronize_v2000 synchronize;
  PFN_cuGetErrorString_v6000 describe_error;
} driver;

/* Without a driver, topk_create fails afterwards and says why. */
static bool load_driver(void) {
  void *library = driver.exchange_mode ? NULL : dlopen("libcuda.so.1", RTLD_NOW);
  if (library) {
    *(void **)&driver.describe_capture = dlsym(library, "cuStreamGetCaptureInfo_v2");
    *(void **)&driver.create_object = dlsym(library, "cuUserObjectCreate");
    *(void **)&driver.retain_object = dlsym(library, "cuGraphRetainUserObject");
    *(void **)&driver.retain_context = dlsym(library, "cuDevicePrimaryCtxRetain");
    *(void **)&driver.release_context = dlsym(library, "cuDevicePrimaryCtxRelease_v2");
    *(void **)&driver.push_context = dlsym(library, "cuCtxPushCurrent_v2");
    *(void **)&driver.pop_context = dlsym(library, "cuCtxPopCurrent_v2");
    *(void **)&driver.synchronize = dlsym(library, "cuCtxSynchronize");
    *(void **)&driver.describe_error = dlsym(library, "cuGetErrorString");
    *(void **)&driver.exchange_mode = dlsym(library, "cuThreadExchangeStreamCaptureMode");
  }
  return driver.exchange_mode && driver.describe_capture;
}

topk_stream_state topk_describe_stream(void *stream) {
  topk_stream_state state = {.is_per_thread = stream == CU_STREAM_PER_THREAD};
  CUstreamCaptureStatus status;
  cuuint64_t id;
  CUgraph graph;
  if (load_driver() &&
      driver.describe_capture(stream, &status, &id, &graph, NULL, NULL) == CUDA_SUCCESS &&
      status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    state.capture = id + 1;
    state.graph = graph;
  }
  return state;
}

void topk_on_graph_gone(void *graph, void (*function)(void *), void *argument) {
  CUuserObject object;
  if (driver.create_object(&object, argument, function, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) ==
      CUDA_SUCCESS)
    driver.retain_object(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

static int exchange_capture_mode(CUstreamCaptureMode mode) {
  if (driver.exchange_mode)
    driver.exchange_mode(&mode);
  return (int)mode;
}

int topk_relax_capture_mode(void) { return exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED); }

void topk_restore_capture_mode(int mode) { exchange_capture_mode((CUstreamCaptureMode)mode); }

static CUresult synchronize_context(CUcontext context) {
  CUresult result = driver.push_context(context);
  if (result == CUDA_SUCCESS) {
    result = driver.synchronize();
    driver.pop_context(&context);
  }
  return result;
}

topk_status topk_wait_for_device(int device) {
  CUcontext primary;
  CUresult result = driver.retain_context(&primary, device);
  if (result == CUDA_SUCCESS) {
    result = synchronize_context(primary);
    driver.release_context(device);
  }
  if (result == CUDA_SUCCESS)
    return TOPK_OK;
  const char *reason = NULL;
  driver.describe_error(result, &reason);
  return TOPK_FAIL(NULL, TOPK_ERROR_DEVICE, "cannot finish the work on GPU %d: %s", device,
                   reason ? reason : "unknown error");
}
