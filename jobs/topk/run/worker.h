/* What one thread does with a band: it has its source add the tiles to the band's records. */
#ifndef TOPK_RUN_WORKER_H
#define TOPK_RUN_WORKER_H

#include "output/results.h"
#include "source/source.h"
#include "targets.h"

/* A rank's part of a round, with its batch's buffers. */
typedef struct job_round {
  job_assignment assignment;
  bool only_looks_up;
  bool is_first; /* to write these records */
  char *records;
  char *target_values;
  job_results *results; /* unless the batch is finished collectively */
  _Atomic int64_t masked_nans;
} job_round;

typedef struct job_worker {
  const job_plan *plan;
  topk_context *context;
  topk_partial *partial;
  job_source *source;
  job_targets targets;
  double seconds;
  int64_t largest_tile;
  const char *kernel; /* that took it */
} job_worker;

/* Threads is how many its kernels may use on the CPU. Close it even on failure, from any thread;
 * a zeroed one can be closed too. */
bool worker_open(job_worker *worker, const job_plan *plan, const job_weights *weights, int device,
                 int threads, topk_message *error);
void worker_close(job_worker *worker);

/* A round's items are its bands or, where any one of the workers may finish the batch, all of them
 * as one. */
int64_t worker_items(const job_plan *plan, const job_round *round);

/* Returns when the device is done too. */
bool worker_do(job_worker *worker, job_round *round, int64_t item, topk_message *error);

#endif
