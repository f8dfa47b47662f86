/* Weights, a bias and some targets come from the first input alone. A later input may repeat them,
 * but one that holds others would have its rows scored with the wrong ones. */
#ifndef TOPK_PLAN_COPIES_H
#define TOPK_PLAN_COPIES_H

#include "input/input.h"

/* Samples of a dataset in the first input. It starts as zeros but for the first two fields. */
typedef struct job_original {
  topk_request request; /* Its path is NULL if later inputs need no check. */
  const char *advice;
  int dimensions;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  double *samples;
} job_original;

/* Refuses a later input that holds other values under the same path. */
bool original_check_copy(job_original *original, const topk_file *first, const topk_file *later,
                         topk_message *error);
void original_free(job_original *original);

#endif
