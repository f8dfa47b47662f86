/* This file chooses a back end, and gives the program direct use of its device. */
#include "context.h"
#include "float_state.h"
#include "internal.h"
#include "run.h"

static const topk_backend *backend_of(int device) {
  return device == TOPK_DEVICE_CPU ? topk_cpu_backend() : topk_cuda_backend();
}

topk_status topk_count_gpus(int *count) { return topk_cuda_backend()->count_devices(count); }

topk_status topk_create(topk_context **context, int device) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  if (!context)
    return TOPK_REFUSE(NULL, "context is NULL");
  *context = NULL;
  if (device < TOPK_DEVICE_CPU)
    return TOPK_REFUSE(NULL, "device %d is not TOPK_DEVICE_AUTO, TOPK_DEVICE_CPU or a CUDA ordinal",
                       device);
  int gpus = 0;
  if (device == TOPK_DEVICE_AUTO && (topk_count_gpus(&gpus) != TOPK_OK || gpus == 0))
    device = TOPK_DEVICE_CPU;
  return topk_open(context, backend_of(device), device);
}

topk_status topk_create_for_thread(topk_context **context, int device) {
  *context = NULL;
  TOPK_TRY(backend_of(device)->make_current(device));
  TOPK_TRY(topk_create(context, device));
  return (*context)->backend->use_own_stream(*context);
}

const char *topk_device_name(const topk_context *context) { return context->device_name; }

const char *topk_kernel_name(const topk_context *context) { return context->kernel_name; }

void topk_set_host(topk_context *context, const char *host) { context->host = host; }

static topk_space space_of(bool is_pinned) {
  return is_pinned ? TOPK_SPACE_PINNED : TOPK_SPACE_DEVICE;
}

topk_status topk_allocate(topk_context *context, bool is_pinned, int64_t bytes, void **memory) {
  return context->backend->allocate(context, space_of(is_pinned), bytes, memory);
}

void topk_release(topk_context *context, bool is_pinned, void *memory) {
  if (memory)
    context->backend->release(context, space_of(is_pinned), memory);
}

topk_status topk_free_memory(topk_context *context, int64_t *bytes) {
  return context->backend->free_memory(context, bytes);
}

topk_status topk_upload_create(topk_context *context, int64_t bytes, topk_upload *upload) {
  *upload = (topk_upload){0};
  TOPK_TRY(topk_allocate(context, true, bytes, &upload->memory));
  return context->backend->create_event(context, &upload->event);
}

void topk_upload_destroy(topk_context *context, topk_upload *upload) {
  context->backend->destroy_event(context, upload->event);
  topk_release(context, true, upload->memory);
}

topk_status topk_upload_send(topk_context *context, const topk_upload *upload, int64_t width,
                             int64_t height, void *to, int64_t to_pitch) {
  const topk_copy copy = {to, to_pitch, upload->memory, width, width, height};
  TOPK_TRY(context->backend->copy(context, &copy));
  return context->backend->record(context, upload->event);
}

topk_status topk_upload_wait(topk_context *context, const topk_upload *upload) {
  return context->backend->wait(context, upload->event);
}

topk_status topk_copy_to_device(topk_context *context, void *to, const void *from, int64_t bytes) {
  return topk_run_end(context, true, topk_copy_bytes(context, to, from, bytes));
}
