/* Rank 0's results, from deciding what may be replaced or resumed to the finished OUTPUT. */
#ifndef TOPK_JOB_STORE_H
#define TOPK_JOB_STORE_H

#include "identity.h"
#include "journal.h"

typedef struct job_store {
  const job_problem *problem;
  const job_identity *identity;
  job_part part;
  job_journal journal;
  topk_result_facts facts; /* of the file that has the results */
  bool was_complete;       /* --resume found nothing left to do */
  job_progress progress;   /* of what is written, committed or not */
  int64_t resumed_rows;
} job_store;

/* Takes hold of OUTPUT.part and finds the progress to go on from, but discards nothing yet.
 * Close the store even on failure. */
bool store_open(job_store *store, const job_problem *problem, const job_identity *identity,
                job_fault *fault);
void store_close(job_store *store);

/* Makes a new file, or reads the records of the batch that the old one has half done. */
bool store_begin(job_store *store, const job_plan *plan, void *records, job_fault *fault);

bool store_write(job_store *store, const topk_box *batch, const void *parcel, job_fault *fault);

/* Makes the progress durable, with the records that it speaks of. */
bool store_commit(job_store *store, const void *records, job_fault *fault);

/* Turns OUTPUT.part into OUTPUT. */
bool store_finish(job_store *store, job_fault *fault);

#endif
