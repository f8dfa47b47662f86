/* The work of a collective call, one batch of selections at a time: each rank's records go up the
 * tree, and the root turns them into outputs. */
#ifndef TOPK_EXCHANGE_H
#define TOPK_EXCHANGE_H

#include "group.h"

/* A call on which the ranks agree. */
typedef struct topk_exchange {
  topk_group group;
  int root;              /* a rank, or TOPK_MPI_ALL */
  unsigned delivered;    /* the outputs that any rank gets */
  int64_t staging_bytes; /* the least of any rank, so that all cut the same batches */
  topk_task task;        /* this rank's, with its own outputs as the sink */
  const void *records;   /* a partial's, in place of the task's data; else NULL */
} topk_exchange;

/* Collective, with the same status on every rank. */
topk_status topk_run_exchange(const topk_exchange *exchange);

#endif
