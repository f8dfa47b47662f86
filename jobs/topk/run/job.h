/* A whole job, from its options to its exit status. */
#ifndef TOPK_RUN_JOB_H
#define TOPK_RUN_JOB_H

#include "cli/options.h"
#include "device.h"

enum { EXIT_FAILED = 1, EXIT_REFUSED = 2, EXIT_STOPPED = 75 };

/* Collective, on a device that has been begun. Gives JOB_READY when OUTPUT is complete, or else
 * leaves a message on rank 0 at least. */
job_state job_execute(const job_options *options, const job_ranks *ranks, job_device *device,
                      topk_message *error);

static inline int job_exit_status(job_state state) {
  return state == JOB_READY     ? 0
         : state == JOB_STOPPED ? EXIT_STOPPED
         : state == JOB_REFUSED ? EXIT_REFUSED
                                : EXIT_FAILED;
}

#endif
