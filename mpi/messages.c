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
