/* --sum-partials: x = alpha * (P0 + P1 + ...) + beta * bias, rounded as the library's split-K is.
 * The partials are added as they are read, so their number costs no memory. An element is masked if
 * it is in any partial or in the bias, whatever the factors' signs. */
#ifndef TOPK_RUN_SOURCE_SUM_H
#define TOPK_RUN_SOURCE_SUM_H

#include "plan/problem.h"

/* So many partials are read at a time, which is all that one chunk has. */
int64_t sum_group(const job_problem *problem);

/* The room that sum_read needs for each element of x. */
int64_t sum_bytes_per_element(const job_problem *problem);

/* Makes a dense box of x. The bias's reader is NULL if there is none. */
bool sum_read(const job_problem *problem, topk_reader *partials, topk_reader *bias,
              const topk_box *box, void *room, void *x, topk_message *error);

#endif
