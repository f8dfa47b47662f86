/* The buffers through which a worker's tiles reach its device. On a GPU, the worker fills one
 * pinned buffer while the other is copied. On the CPU, it fills the device's buffer itself. */
#ifndef TOPK_RUN_SOURCE_STAGING_H
#define TOPK_RUN_SOURCE_STAGING_H

#include "base/say.h"

typedef struct job_staging {
  topk_context *context;
  void *on_device; /* It holds a tile for the work that is queued before the next is sent. */
  topk_upload uploads[2];
  int next;
} job_staging;

static inline int staging_buffers(bool has_gpu) { return has_gpu ? 3 : 1; }

/* Close it even on failure. A zeroed one can be closed too. */
bool staging_open(job_staging *staging, topk_context *context, int64_t bytes, topk_message *error);
void staging_close(job_staging *staging);

/* Gives the host memory to fill next. Sending queues its copy to the device. */
bool staging_take(job_staging *staging, void **memory, topk_message *error);
bool staging_send(job_staging *staging, int64_t bytes, topk_message *error);

#endif
