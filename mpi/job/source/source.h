/* Brings boxes of x to a context's device: read, copy, decode and sum. On a GPU, all but the
 * reading is only queued. A loader serves one thread. */
#ifndef TOPK_JOB_LOADER_H
#define TOPK_JOB_LOADER_H

#include "buffers.h"
#include "device.h"

typedef struct job_loader {
  const job_plan *plan;
  topk_reader *const *readers; /* one for each source; not the loader's own */
  topk_context *context;
  job_buffers buffers;
  void *copied[BUFFER_COUNT]; /* events: a pinned buffer's content has reached the device */
  buffer_id next_block;
  double read_seconds;
} job_loader;

/* Close it even on failure. Closing waits for queued work. */
bool loader_open(job_loader *loader, const job_plan *plan, const job_device *device,
                 topk_reader *const *readers, const buffer_sizes *sizes, job_fault *fault);
void loader_close(job_loader *loader);

/* X is dense, in the query's type, and valid for work that is queued before the next load. */
bool loader_load(job_loader *loader, const topk_box *box, const void **x, job_fault *fault);

/* Waits until a pinned buffer may be filled again. */
bool loader_reclaim(job_loader *loader, buffer_id pinned, job_fault *fault);

/* Queues a pinned buffer's copy to its twin on the device, and points at where the content will
 * be. The CPU needs no copy. */
bool loader_upload(job_loader *loader, buffer_id pinned, buffer_id twin, int64_t bytes,
                   const void **uploaded, job_fault *fault);

#endif
