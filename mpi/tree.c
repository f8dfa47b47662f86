#include "tree.h"

/* The ranks from this one to before rank + span are its subtree. */
static int64_t span_of(const topk_communicator *communicator) {
  int64_t span = 1;
  while (span < communicator->ranks && communicator->rank % (span * TOPK_TREE_RADIX) == 0)
    span *= TOPK_TREE_RADIX;
  return span;
}

static int parent_of(const topk_communicator *communicator) {
  return (int)(communicator->rank - communicator->rank % (span_of(communicator) * TOPK_TREE_RADIX));
}

static topk_status send_message(const topk_communicator *communicator, int64_t to,
                                const topk_reduction *reduction) {
  return topk_send(communicator->context, communicator->comm, (int)to, TOPK_TREE_TAG,
                   reduction->message,
                   reduction->length ? reduction->length(reduction->message) : reduction->capacity);
}

topk_status topk_tree_reduce(const topk_communicator *communicator,
                             const topk_reduction *reduction) {
  const int64_t span = span_of(communicator);
  for (int64_t step = 1; step < span; step *= TOPK_TREE_RADIX) {
    const int64_t end = topk_min(communicator->rank + step * TOPK_TREE_RADIX, communicator->ranks);
    for (int64_t child = communicator->rank + step; child < end; child += step) {
      TOPK_TRY(topk_receive(communicator->context, communicator->comm, (int)child, TOPK_TREE_TAG,
                            reduction->incoming, reduction->capacity));
      reduction->combine(reduction);
    }
  }
  return communicator->rank == 0 ? TOPK_OK
                                 : send_message(communicator, parent_of(communicator), reduction);
}

topk_status topk_tree_broadcast(const topk_communicator *communicator,
                                const topk_reduction *reduction) {
  if (communicator->rank != 0)
    TOPK_TRY(topk_receive(communicator->context, communicator->comm, parent_of(communicator),
                          TOPK_TREE_TAG, reduction->message, reduction->capacity));
  for (int64_t step = span_of(communicator) / TOPK_TREE_RADIX; step > 0; step /= TOPK_TREE_RADIX) {
    const int64_t end = topk_min(communicator->rank + step * TOPK_TREE_RADIX, communicator->ranks);
    for (int64_t child = communicator->rank + step; child < end; child += step)
      TOPK_TRY(send_message(communicator, child, reduction));
  }
  return TOPK_OK;
}
