/* The binomial tree that merges records over ranks. */
#ifndef TOPK_TREE_H
#define TOPK_TREE_H

#include <mpi.h>

#include "context.h"

/* Collective. Merges every rank's records, in host memory, into the root's, in a fixed order; the
 * other ranks' are overwritten. The root receives at most ceil(log2 P) lists. `spare` is room for
 * twice as many records, so that nothing here allocates and no rank can drop out alone.
 * Messages go over comm with TOPK_TREE_TAG: it must be private to the caller. */
topk_status topk_tree_merge(topk_context *context, MPI_Comm comm, int root, const topk_query *query,
                            int64_t selections, void *records, void *spare);

enum { TOPK_TREE_TAG = 1 };

#endif
