/* This stands in for the CUDA back end in a build without CUDA. */
#include "context.h"

static topk_status count_devices(int *count) {
  *count = 0;
  return TOPK_OK;
}

static topk_status open_device(topk_context *context, int device) {
  return TOPK_FAIL(context, TOPK_ERROR_DEVICE,
                   "cannot use CUDA device %d: libtopk was not built with CUDA", device);
}

static topk_status make_current(int device) { return open_device(NULL, device); }

static void close_device(topk_context *context) { (void)context; }

const topk_backend *topk_cuda_backend(void) {
  static const topk_backend backend = {.name = "cuda",
                                       .count_devices = count_devices,
                                       .make_current = make_current,
                                       .open = open_device,
                                       .close = close_device};
  return &backend;
}
