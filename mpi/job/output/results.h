/* A batch's finished results: first as the library gives them, and then packed as they are stored.
 */
#ifndef TOPK_JOB_RESULTS_H
#define TOPK_JOB_RESULTS_H

#include "job/problem.h"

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

/* The bytes of a packed element; 0 for an output that the file is not made from. */
int64_t results_element_size(const job_problem *problem, int field);

typedef struct job_results {
  topk_box batch;
  void *memory;
  bool is_packed;
  job_totals totals; /* once packed */
} job_results;

/* The memory for so many selections, packed or not. */
int64_t results_bytes(const job_problem *problem, int64_t selections);

/* Where each output lies, packed or not. */
topk_output results_output(const job_problem *problem, const job_results *results);

/* The same for the problem's uncut query. */
topk_output results_uncut_output(const job_problem *problem, const job_results *results);

/* Counts the totals, and converts each output to its stored type in place. */
void results_pack(const job_problem *problem, job_results *results);

#endif
