/* Which batch and which columns a plan gives each rank in each round. */
#ifndef TOPK_PLAN_SCHEDULE_H
#define TOPK_PLAN_SCHEDULE_H

#include "plan.h"

/* Gives the batch that starts at a grain, and returns how many grains it has: 0 at the end. */
int64_t plan_batch(const job_plan *plan, int64_t grain, topk_box *batch);

/* A rank's part of a round. It may have no rows, or no columns. */
typedef struct job_assignment {
  box_grid bands; /* Its region is the batch. */
  int64_t first_grain;
  int64_t end_grain;
} job_assignment;

job_assignment plan_assignment(const job_plan *plan, job_position round, int rank);

/* Gives a band's tile that starts at a grain of columns, and returns how many of those it has. */
int64_t plan_tile(const job_plan *plan, const job_assignment *assignment, const topk_box *band,
                  int64_t grain, topk_box *tile);

job_position plan_next_round(const job_plan *plan, job_position round);

#endif
