/* This header describes the ranks of one collective call, and how they come to one status. */
#ifndef TOPK_COMMUNICATOR_H
#define TOPK_COMMUNICATOR_H

#include "messages.h"

typedef struct topk_communicator {
  topk_context *context; /* NULL on a rank that has none, which must still take part */
  MPI_Comm comm;         /* private to the library */
  int rank;
  int ranks;
} topk_communicator;

/* Fails before MPI_Init and after MPI_Finalize, when any other use of MPI would abort. */
topk_status topk_mpi_require_running(topk_context *context);

/* This is collective the first time that it sees comm. Nothing needs cleaning up. */
topk_status topk_communicator_open(topk_context *context, MPI_Comm comm,
                                   topk_communicator *communicator);

/* Passes on the status of this rank's own work, with the rank's number added to its message. */
topk_status topk_blame_rank(const topk_communicator *communicator, topk_status status);

/* Gives every rank the status and message of the first rank that failed, if any. It is
 * collective. */
topk_status topk_agree(const topk_communicator *communicator, topk_status status);

/* Agrees on the status of each rank's own work, with a message that names the rank that failed. */
static inline topk_status topk_share_status(const topk_communicator *communicator,
                                            topk_status own) {
  return topk_agree(communicator, topk_blame_rank(communicator, own));
}

#endif
