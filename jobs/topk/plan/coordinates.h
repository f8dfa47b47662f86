/* Which coordinates OUTPUT needs, and the at_ outputs that are made from those of the axis. */
#ifndef TOPK_PLAN_COORDINATES_H
#define TOPK_PLAN_COORDINATES_H

#include "problem.h"

/* Returns a bit for each dimension of the logits. */
uint32_t coordinates_wanted(const job_problem *problem);

/* With --outputs coordinates, reads those of the axis, and refuses if one has been left out. */
bool coordinates_load(job_problem *problem, topk_message *error);
void coordinates_close(job_problem *problem);

/* Writes an at_ output's elements for some entries, given as the library lists them. The values
 * may be NULL if the lists are ragged. */
void coordinates_look_up(const job_problem *problem, int dimension, const int64_t *indices,
                         const void *values, int64_t count, char *to);

#endif
