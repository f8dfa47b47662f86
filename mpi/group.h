/* The ranks of one collective call, and how they come to one status. */
#ifndef TOPK_GROUP_H
#define TOPK_GROUP_H

#include "messages.h"

typedef struct topk_group {
  topk_context *context; /* NULL on a rank that has none, which must still take part */
  MPI_Comm comm;         /* private to the library */
  int rank;
  int ranks;
} topk_group;

/* Fails before MPI_Init and after MPI_Finalize, when any other use of MPI would abort. */
topk_status topk_mpi_require_running(topk_context *context);

/* Collective the first time that it sees comm. The group needs no clean-up. */
topk_status topk_group_open(topk_context *context, MPI_Comm comm, topk_group *group);

/* Passes on the status of this rank's own work, with the rank's number added to its message. */
topk_status topk_group_blame(const topk_group *group, topk_status status);

/* Collective. Gives every rank the status and message of the first rank that failed, if any. */
topk_status topk_group_agree(const topk_group *group, topk_status status);

#endif
