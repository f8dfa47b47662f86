/* Opening all that a job reads, a file at a time, and joining it into a problem. */
#ifndef TOPK_PLAN_INPUTS_H
#define TOPK_PLAN_INPUTS_H

#include "problem.h"

/* Close it even on failure. */
bool problem_open(job_problem *problem, const job_options *options, topk_message *error);
void problem_close(job_problem *problem);

#endif
