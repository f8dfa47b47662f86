#include "staging.h"

static bool is_on_cpu(const job_staging *staging) {
  return topk_device(staging->context) == TOPK_DEVICE_CPU;
}

bool staging_open(job_staging *staging, topk_context *context, int64_t bytes, topk_message *error) {
  *staging = (job_staging){.context = context};
  topk_status status = topk_allocate(context, false, bytes, &staging->on_device);
  for (int i = 0; status == TOPK_OK && !is_on_cpu(staging) && i < 2; i++)
    status = topk_upload_create(context, bytes, &staging->uploads[i]);
  return succeeded(status, context, error);
}

void staging_close(job_staging *staging) {
  for (int i = 0; staging->context && i < 2; i++)
    topk_upload_destroy(staging->context, &staging->uploads[i]);
  topk_release(staging->context, false, staging->on_device);
}

bool staging_take(job_staging *staging, void **memory, topk_message *error) {
  const topk_upload *upload = &staging->uploads[staging->next ^= 1];
  *memory = is_on_cpu(staging) ? staging->on_device : upload->memory;
  return is_on_cpu(staging) ||
         succeeded(topk_upload_wait(staging->context, upload), staging->context, error);
}

bool staging_send(job_staging *staging, int64_t bytes, topk_message *error) {
  return is_on_cpu(staging) ||
         succeeded(topk_upload_send(staging->context, &staging->uploads[staging->next], bytes, 1,
                                    staging->on_device, bytes),
                   staging->context, error);
}
