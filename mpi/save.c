/* The program's checkpoints need all ranks' records merged on the host, but not finished. */
#include "tree.h"

#include "core/partial.h"
#include "core/run.h"
#include "cpu/records.h"

/* The incoming records are followed by room for one more. */
static void merge_incoming(const topk_reduction *reduction) {
  const topk_query *query = reduction->argument;
  topk_merge_records_into(query, reduction->capacity / topk_record_size(query), reduction->message,
                          reduction->incoming, (char *)reduction->incoming + reduction->capacity);
}

static topk_status merge_own(topk_context *context, const char *records, int64_t count,
                             int64_t pitch, topk_reduction *reduction) {
  const int64_t bytes = reduction->capacity;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_MESSAGES,
                        2 * bytes + topk_record_size(reduction->argument), &reduction->message));
  reduction->incoming = (char *)reduction->message + bytes;
  for (int64_t i = 0; i < count; i++) {
    void *to = i ? reduction->incoming : reduction->message;
    TOPK_TRY(topk_run_end(context, true, topk_copy_bytes(context, to, records + i * pitch, bytes)));
    if (i > 0)
      merge_incoming(reduction);
  }
  return TOPK_OK;
}

topk_status topk_mpi_merge_records(const topk_partial *like, MPI_Comm comm, const void *records,
                                   int64_t bytes, int64_t count, int64_t pitch,
                                   const void **merged) {
  topk_context *context = like->context;
  const topk_query *query = &like->shape.query;
  topk_communicator communicator;
  topk_reduction reduction = {.capacity = bytes, .combine = merge_incoming, .argument = query};
  TOPK_TRY(topk_communicator_open(context, comm, &communicator));
  const topk_status status = merge_own(context, records, count, pitch, &reduction);
  TOPK_TRY(topk_share_status(&communicator, status));
  *merged = reduction.message;
  return topk_tree_reduce(&communicator, &reduction);
}
