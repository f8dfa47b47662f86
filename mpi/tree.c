#include "tree.h"

#include "cpu/records.h"
#include "messages.h"

/* Each record passes through the same scratch one, which stays in the cache. */
static void merge_into(const topk_query *query, int64_t selections, void *records,
                       const void *others, void *scratch) {
  for (int64_t selection = 0; selection < selections; selection++) {
    topk_summary *record = topk_record(query, records, selection);
    topk_merge_records(query, 1, record, topk_record(query, others, selection), scratch);
    memcpy(record, scratch, (size_t)topk_record_size(query));
  }
}

/* Places count from the root. A rank takes in the places 1, 2, 4, ... after its own, up to its
 * place's lowest set bit, and then sends to the place without that bit. */
topk_status topk_tree_merge(topk_context *context, MPI_Comm comm, int root, const topk_query *query,
                            int64_t selections, void *records, void *spare) {
  const int64_t bytes = selections * topk_record_size(query);
  if (bytes == 0)
    return TOPK_OK;
  int rank, ranks;
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Comm_rank, comm, &rank));
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Comm_size, comm, &ranks));
  const int64_t place = rank >= root ? rank - root : rank - root + ranks;
  for (int64_t step = 1; step < ranks; step *= 2) {
    if (place & step)
      return topk_send(context, comm, (int)((place - step + root) % ranks), TOPK_TREE_TAG, records,
                       bytes);
    if (place + step >= ranks)
      continue;
    TOPK_TRY(topk_receive(context, comm, (int)((place + step + root) % ranks), TOPK_TREE_TAG, spare,
                          bytes));
    merge_into(query, selections, records, spare, (char *)spare + bytes);
  }
  return TOPK_OK;
}
