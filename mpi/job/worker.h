/* What one thread does with a share, from reading it to its result in host memory. */
#ifndef TOPK_JOB_WORKER_H
#define TOPK_JOB_WORKER_H

#include "clock.h"
#include "targets.h"

typedef struct job_worker {
  topk_reader *readers[SOURCE_COUNT];
  job_loader tiles;
  job_loader probes; /* open only if the plan needs target values */
  const atomic_bool *is_cancelled;
  double busy_seconds;
} job_worker;

/* Threads is how many its kernels may use on the CPU. Close it even on failure. */
bool worker_open(job_worker *worker, const job_plan *plan, const job_device *device, int threads,
                 const atomic_bool *is_cancelled, job_fault *fault);
void worker_close(job_worker *worker);

/* The result is records if the plan merges shares, else a parcel. Once cancelled, it returns
 * soon, and the result means nothing. */
bool worker_do(job_worker *worker, const job_share *share, void *result, job_fault *fault);

job_times worker_times(const job_worker *worker);

#endif
