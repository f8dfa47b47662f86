/* A worker's reading of targets, from labels in any of their forms. */
#ifndef TOPK_RUN_TARGETS_H
#define TOPK_RUN_TARGETS_H

#include "plan/problem.h"

typedef struct job_targets {
  const job_problem *problem;
  topk_reader *reader;
  int64_t *indices; /* for each row of the band: from 0, or negative if ignored */
  topk_box band;
} job_targets;

/* Leaves them zeroed for a job without targets. Close them even on failure. */
bool targets_open(job_targets *targets, const job_problem *problem, int64_t most_rows,
                  topk_message *error);
void targets_close(job_targets *targets);

bool targets_read(job_targets *targets, const topk_box *band, topk_message *error);

#endif
