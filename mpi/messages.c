#include "messages.h"

/* MPI counts in int, so anything longer travels as several messages. */
enum { LONGEST_MESSAGE = 1 << 30 };

static int next_length(int64_t bytes, int64_t done) {
  return (int)topk_min(bytes - done, LONGEST_MESSAGE);
}

topk_status topk_mpi_status(topk_context *context, const char *call, int code) {
  if (code == MPI_SUCCESS)
    return TOPK_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, text, &length);
  return TOPK_FAIL(context, TOPK_ERROR_MPI, "%s failed: %s", call, text);
}

topk_status topk_send(topk_context *context, MPI_Comm comm, int to, int tag, const void *data,
                      int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
    TOPK_TRY(TOPK_MPI_CALL(context, MPI_Send, (const char *)data + done, next_length(bytes, done),
                           MPI_BYTE, to, tag, comm));
  return TOPK_OK;
}

topk_status topk_receive(topk_context *context, MPI_Comm comm, int from, int tag, void *data,
                         int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
    TOPK_TRY(TOPK_MPI_CALL(context, MPI_Recv, (char *)data + done, next_length(bytes, done),
                           MPI_BYTE, from, tag, comm, MPI_STATUS_IGNORE));
  return TOPK_OK;
}

topk_status topk_broadcast(topk_context *context, MPI_Comm comm, int root, void *data,
                           int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += LONGEST_MESSAGE)
    TOPK_TRY(TOPK_MPI_CALL(context, MPI_Bcast, (char *)data + done, next_length(bytes, done),
                           MPI_BYTE, root, comm));
  return TOPK_OK;
}

static topk_status start_transfer(topk_context *context, MPI_Comm comm, int tag,
                                  const topk_transfer *transfer, int64_t done,
                                  MPI_Request *request) {
  char *data = (char *)transfer->data + done;
  const int length = next_length(transfer->bytes, done);
  return transfer->is_sent ? TOPK_MPI_CALL(context, MPI_Isend, data, length, MPI_BYTE,
                                           transfer->partner, tag, comm, request)
                           : TOPK_MPI_CALL(context, MPI_Irecv, data, length, MPI_BYTE,
                                           transfer->partner, tag, comm, request);
}

/* The checker takes MPI_Waitall to wait for the whole array, whatever its count.
 * NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
topk_status topk_transfer_all(topk_context *context, MPI_Comm comm, int tag,
                              const topk_transfer *transfers, int count) {
  for (int64_t done = 0;; done += LONGEST_MESSAGE) {
    MPI_Request requests[TOPK_MAX_TRANSFERS];
    MPI_Status statuses[TOPK_MAX_TRANSFERS];
    int started = 0;
    for (int i = 0; i < count; i++)
      if (done < transfers[i].bytes)
        TOPK_TRY(start_transfer(context, comm, tag, &transfers[i], done, &requests[started++]));
    if (started == 0)
      return TOPK_OK;
    TOPK_TRY(TOPK_MPI_CALL(context, MPI_Waitall, started, requests, statuses));
  }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
