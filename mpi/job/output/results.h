/* A batch's finished results as they are stored: totals, then each output in its stored type. */
#ifndef TOPK_JOB_PARCEL_H
#define TOPK_JOB_PARCEL_H

#include "problem.h"

typedef struct job_totals {
  int64_t rows;
  int64_t nonfinite_rows;
  int64_t rounded_values;    /* selected integers that reach 2^53 */
  int64_t overflowed_values; /* finite, but stored as infinite */
  int64_t target_count;
  int64_t top1_count;
  int64_t topk_count;
  double nll_sum;
} job_totals;

void totals_add(job_totals *totals, const job_totals *more);

/* Means over the targets, which are NaN where there are none. */
typedef struct job_scores {
  double mean_nll;
  double perplexity;
  double top1_accuracy;
  double topk_accuracy;
} job_scores;

job_scores totals_scores(const job_totals *totals);

/* The bytes of an element in the file; 0 for an output that is not stored. */
int64_t parcel_element_size(const job_problem *problem, int field);

/* Where an output starts. For TOPK_OUTPUT_COUNT, that is the parcel's size. */
int64_t parcel_offset(const job_problem *problem, int64_t selections, int field);
int64_t parcel_size(const job_problem *problem, int64_t selections);

void parcel_pack(const job_problem *problem, const topk_box *batch, const topk_output *output,
                 void *parcel);

#endif
