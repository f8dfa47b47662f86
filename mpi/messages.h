/* MPI's calls for any number of bytes, with MPI's errors turned into the library's. */
#ifndef TOPK_MESSAGES_H
#define TOPK_MESSAGES_H

#include <mpi.h>

#include "context.h"

/* TOPK_OK for MPI_SUCCESS; otherwise keeps MPI's message. The context may be NULL. */
topk_status topk_mpi_status(topk_context *context, const char *call, int code);

/* TOPK_MPI_CALL(context, MPI_Barrier, comm) */
#define TOPK_MPI_CALL(context, function, ...)                                                      \
  topk_mpi_status(context, #function, function(__VA_ARGS__))

topk_status topk_send(topk_context *context, MPI_Comm comm, int to, int tag, const void *data,
                      int64_t bytes);
topk_status topk_receive(topk_context *context, MPI_Comm comm, int from, int tag, void *data,
                         int64_t bytes);
topk_status topk_broadcast(topk_context *context, MPI_Comm comm, int root, void *data,
                           int64_t bytes);

#endif
