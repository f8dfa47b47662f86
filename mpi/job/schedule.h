/* The order in which a plan's rounds are done, and who does what in each. */
#ifndef TOPK_JOB_SCHEDULE_H
#define TOPK_JOB_SCHEDULE_H

#include "plan.h"

typedef struct job_share {
  topk_box batch;
  int64_t selections; /* 0 if the rank has no batch in this round */
  int64_t first_cell; /* of columns; the range may be empty */
  int64_t end_cell;
  bool looks_up;       /* the share finds target_values, and selects nothing */
  void *target_values; /* the batch's, where the plan has a window */
} job_share;

bool schedule_is_done(const job_plan *plan, job_position position);

/* The batch that starts at a selection cell, with all its columns. Returns its cells: 0 at the end
 * of the job. */
int64_t schedule_batch(const job_plan *plan, int64_t cell, job_share *share);

/* A rank's part of the round that starts at the position. */
job_share schedule_share(const job_plan *plan, job_position position, int rank);

/* Where the next round starts. */
job_position schedule_next(const job_plan *plan, job_position position);

/* The share's tile that starts at a column cell. Returns its cells. */
int64_t schedule_tile(const job_plan *plan, const job_share *share, int64_t cell, topk_box *tile);

#endif
