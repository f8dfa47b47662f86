/* The buffers of the batches that are under way, and how a batch gets from them to rank 0: as
 * results for its writer, or half done, as records for a checkpoint. All is for the main thread.
 *
 * A collective call returns false only for a failure that every rank has been told of. A failure
 * of rank 0's own it leaves in `has_failed`, for the next vote. */
#ifndef TOPK_RUN_GATHER_H
#define TOPK_RUN_GATHER_H

#include "output/writer.h"
#include "worker.h"

typedef struct job_gather {
  const job_plan *plan;
  const job_ranks *ranks;
  topk_context *context;
  job_writer writer;    /* rank 0's */
  topk_partial *merged; /* a batch's first array of records, which takes in each other one */
  topk_partial *other;  /* any other array, to merge it */
  void *records;
  void *host; /* pinned: results, then x at the targets */
  char *target_values;
  job_results *results;
  int64_t masked_nans; /* that this rank has met in the batch that the ranks share */
  bool has_failed;
  topk_message *error;
} job_gather;

/* Close it even on failure. */
bool gather_open(job_gather *gather, const job_plan *plan, const job_ranks *ranks,
                 topk_context *context, job_output *output, topk_message *error);
void gather_close(job_gather *gather);

/* A batch, by its number in this run, and its nth round or how many it has had. */
typedef struct round_number {
  int64_t batch;
  int64_t nth;
} round_number;

/* Readies this rank's buffers for a round. */
void gather_begin(job_gather *gather, job_position position, round_number number,
                  bool only_looks_up, job_round *round);

/* Takes note of a round that the workers have done. */
void gather_end(job_gather *gather, const job_round *round);

/* Does what can fail on this rank alone before a batch is finished. */
bool gather_prepare(job_gather *gather, job_position position, round_number number);

/* The rest are collective. */

/* Gives every rank the targets' values that the others have looked up. */
void gather_target_values(job_gather *gather, int64_t batch);

/* Hands the writer the batches whose round or rounds are done. */
bool gather_results(job_gather *gather, job_position position, int64_t batch);

/* Commits the finished batches. With rounds, which must be all that have begun, it also commits
 * the batch that they have brought to the position. */
bool gather_commit(job_gather *gather, job_position position, round_number number);

#endif
