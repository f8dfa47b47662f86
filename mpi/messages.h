/* These functions wrap MPI's calls for any number of bytes, and turn MPI's errors into the
 * library's. */
#ifndef TOPK_MESSAGES_H
#define TOPK_MESSAGES_H

#include <mpi.h>

#include "core/context.h"
#include "core/internal.h"

/* Returns TOPK_OK for MPI_SUCCESS, and otherwise keeps MPI's message. The context may be NULL. */
topk_status topk_mpi_status(topk_context *context, const char *call, int code);

/* Calls an MPI function and gives its status, as in TOPK_MPI_CALL(context, MPI_Barrier, comm). */
#define TOPK_MPI_CALL(context, function, ...)                                                      \
  topk_mpi_status(context, #function, function(__VA_ARGS__))

topk_status topk_broadcast(topk_context *context, MPI_Comm comm, int root, void *data,
                           int64_t bytes);

/* A transfer is one of several messages that travel at once. Both sides leave out an empty one. */
typedef struct topk_transfer {
  int partner;
  bool is_sent;
  void *data;
  int64_t bytes;
} topk_transfer;

enum { TOPK_MAX_TRANSFERS = 320 };

/* Starts the transfers, and returns when all are done. */
topk_status topk_transfer_all(topk_context *context, MPI_Comm comm, int tag,
                              const topk_transfer *transfers, int count);

#endif
