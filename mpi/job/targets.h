/* A share's targets, and x at each, which ranks need before they can count in pieces of a row. */
#ifndef TOPK_JOB_TARGETS_H
#define TOPK_JOB_TARGETS_H

#include <stdatomic.h>

#include "loader.h"
#include "schedule.h"

/* An ignored target becomes negative. One past the row is an error. */
bool targets_read(const job_problem *problem, topk_reader *reader, const job_share *share,
                  int64_t *targets, job_fault *fault);

/* Writes x at each target that lies among the share's columns, and leaves the other values alone.
 * The loader is one on the CPU, with buffers_for_probe. */
bool targets_look_up(job_loader *loader, const job_share *share, const int64_t *targets,
                     void *values, const atomic_bool *is_cancelled, job_fault *fault);

#endif
