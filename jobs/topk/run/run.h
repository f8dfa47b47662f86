/* The main thread's loop: it keeps the workers supplied with rounds, and gathers finished batches
 * while they work on later ones. */
#ifndef TOPK_RUN_RUN_H
#define TOPK_RUN_RUN_H

#include "device.h"
#include "output/output.h"

/* What a rank has to report. Times are in seconds. */
typedef struct run_summary {
  char kernel[32];
  double read; /* these two are a worker's mean */
  double compute;
  double merge;
  double write;
  double start;          /* of the first read, by clock_now */
  double seconds;        /* from then until OUTPUT is complete and synced */
  double start_fraction; /* of the job that was done before */
} run_summary;

/* Collective. Gives JOB_READY when OUTPUT is complete. After JOB_STOPPED the progress is committed,
 * and after a failure the finished batches are, unless a write failed or an input has changed. */
job_state run_plan(const job_plan *plan, const job_ranks *ranks, const job_device *device,
                   job_output *output, run_summary *summary, topk_message *error);

#endif
