/* Rank 0's files, from deciding what may be replaced or resumed to the finished OUTPUT. */
#ifndef TOPK_OUTPUT_OUTPUT_H
#define TOPK_OUTPUT_OUTPUT_H

#include "contents.h"
#include "fingerprint.h"

typedef struct job_output {
  const job_problem *problem;
  const job_fingerprint *fingerprint;
  job_part part;
  job_checkpoints checkpoints;
  topk_result_facts facts; /* of the file that has the results */
  job_contents contents;
  bool was_complete;     /* --resume found nothing left to do */
  job_progress progress; /* of what is written, committed or not */
  int64_t resumed_rows;
} job_output;

/* Takes hold of OUTPUT.part and finds the progress to go on from, but discards nothing yet.
 * Close the output even on failure. */
bool output_open(job_output *output, const job_problem *problem, const job_fingerprint *fingerprint,
                 topk_message *error);
void output_close(job_output *output);

/* Makes a new file, unless there is progress to go on from. */
bool output_begin(job_output *output, const job_plan *plan, topk_message *error);

/* How far the batch after the finished ones has come. It is all zeros if it has not begun. */
typedef struct job_half_batch {
  int64_t column;
  int64_t record_bytes; /* of the records that have just been written for it */
  int64_t masked_nans;
} job_half_batch;

/* Saves the finished batches and the half-done one. It never saves less than an earlier checkpoint
 * has. */
bool output_commit(job_output *output, const job_half_batch *half, topk_message *error);

/* Turns OUTPUT.part into OUTPUT. */
bool output_finish(job_output *output, topk_message *error);

#endif
