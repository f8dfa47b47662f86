/* A linear layer's weights and bias. A rank keeps its slab of them on its device for the whole job,
 * outside --memory, and all its workers use that one copy. */
#ifndef TOPK_RUN_SOURCE_WEIGHTS_H
#define TOPK_RUN_SOURCE_WEIGHTS_H

#include "plan/schedule.h"

typedef struct job_weights {
  topk_context *context;
  void *matrix; /* [columns][depth], of the GEMM's type */
  void *bias;   /* reals, or NULL */
} job_weights;

/* Gives a split under which they fit the devices, or refuses and names the ranks that would do. */
bool weights_choose_split(const job_problem *problem, const job_resources *resources,
                          job_split *split, topk_message *error);

/* Leaves them zeroed for a job without --weights. Release them even on failure. */
bool weights_load(job_weights *weights, const job_plan *plan, int rank, topk_context *context,
                  topk_message *error);
void weights_release(job_weights *weights);

#endif
