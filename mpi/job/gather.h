/* Brings each round's results from every rank to rank 0's store. */
#ifndef TOPK_JOB_GATHER_H
#define TOPK_JOB_GATHER_H

#include "clock.h"
#include "store.h"
#include "team.h"

typedef struct job_gather {
  const job_plan *plan;
  const job_team *team;
  job_store *store; /* used on rank 0 only, as are the buffers but `spare` */
  void *spare;
  void *carried; /* the records of a batch's earlier rounds */
  void *output;
  void *parcel;
  job_times times;
} job_gather;

/* Close it even on failure. */
bool gather_open(job_gather *gather, const job_plan *plan, const job_team *team, job_store *store,
                 job_fault *fault);
void gather_close(job_gather *gather);

/* Collective. Takes this rank's result of the round that starts at the position, and overwrites
 * it. Only rank 0 can fail, and no rank is then left waiting. */
bool gather_round(job_gather *gather, job_position position, void *result, job_fault *fault);

#endif
