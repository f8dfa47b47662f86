#include "tree.h"

#include "cpu/records.h"
#include "messages.h"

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
    topk_merge_records_into(query, selections, records, spare, (char *)spare + bytes);
  }
  return TOPK_OK;
}
