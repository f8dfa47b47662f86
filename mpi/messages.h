/* MPI's calls for any number of bytes, with MPI's errors turned into the library's. */
#ifndef TOPK_MESSAGES_H
#define TOPK_MESSAGES_H

#include <mpi.h>

#include "core/context.h"
#include "core/internal.h"

/* TOPK_OK for MPI_SUCCESS; otherwise keeps MPI's message. The context may be NULL. */
topk_status topk_mpi_status(topk_context *context, const char *call, int code);

/* TOPK_MPI_CALL(context, MPI_Barrier, comm) */
#define TOPK_MPI_CALL(context, function, ...)                                                      \
  topk_mpi_status(context, #function, function(__VA_ARGS__))

topk_status topk_broadcast(topk_context *context, MPI_Comm comm, int root, void *data,
                           int64_t bytes);

/* One of several messages that travel at once. One of no bytes is left out, on both sides. */
typedef struct topk_transfer {
  int partner;
  bool is_sent;
  void *data;
  int64_t bytes;
} topk_transfer;

enum { TOPK_MAX_TRANSFERS = 320 };

/* Returns when all are done. */
topk_status topk_transfer_all(topk_context *context, MPI_Comm comm, int tag,
                              const topk_transfer *transfers, int count);

#endif
