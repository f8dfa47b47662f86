/* This header describes a collective call as one rank has checked it, and what that rank must know
 * of the others. */
#ifndef TOPK_CALL_H
#define TOPK_CALL_H

#include "communicator.h"
#include "core/block.h"
#include "core/hash.h"
#include "core/ranges.h"
#include "topk_mpi.h"

typedef struct topk_call {
  topk_communicator communicator;
  int root;            /* a rank, or TOPK_MPI_ALL */
  topk_task task;      /* this rank's, with its own outputs as the sink */
  const void *records; /* a partial's, in place of the task's data; else NULL */
} topk_call;

/* Each rank states its facts, and the handshake combines them into those of all ranks. */
typedef struct topk_facts {
  uint64_t hash;     /* of the arguments that must be the same on every rank */
  int64_t supplied;  /* columns */
  topk_range bounds; /* the least range that holds all first_column ranges */
  topk_coverage coverage;
  int64_t staging_bytes; /* the least, so that all cut the same batches */
  unsigned delivered;    /* the outputs that any rank gets */
  unsigned flags;
} topk_facts;

enum {
  /* The first two flags stop a call. */
  TOPK_RANK_FAILED = 1,
  TOPK_RANKS_DIFFER = 2,
  TOPK_RECORDS_MISSING = 4, /* Some rank's records did not travel with its facts. */
  TOPK_BOUNDS_OVERLAP = 8,
  TOPK_MAY_REPEAT = 16, /* Some columns are placed by column_ids or a block. */
  TOPK_OUTPUTS_OVERLAP = 32,
  TOPK_HAS_DEVICE_OUTPUT = 64 /* Delivering such an output can fail. */
};

static inline bool topk_is_root(const topk_communicator *communicator, int root) {
  return root == TOPK_MPI_ALL || root == communicator->rank;
}

/* Returns the call's query with only the outputs that some rank gets. */
static inline topk_query topk_delivered_query(const topk_call *call, const topk_facts *facts) {
  topk_query query = call->task.query;
  query.wanted = facts->delivered;
  return query;
}

#endif
