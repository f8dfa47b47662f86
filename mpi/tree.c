#include "tree.h"

/* The ranks from this one to before rank + span are its subtree. */
static int64_t span_of(const topk_group *group) {
  int64_t span = 1;
  while (span < group->ranks && group->rank % (span * TOPK_TREE_RADIX) == 0)
    span *= TOPK_TREE_RADIX;
  return span;
}

static int parent_of(const topk_group *group) {
  return (int)(group->rank - group->rank % (span_of(group) * TOPK_TREE_RADIX));
}

static topk_status send_message(const topk_group *group, int64_t to,
                                const topk_reduction *reduction) {
  return topk_send(group->context, group->comm, (int)to, TOPK_TREE_TAG, reduction->message,
                   reduction->length ? reduction->length(reduction->message) : reduction->capacity);
}

topk_status topk_tree_reduce(const topk_group *group, const topk_reduction *reduction) {
  const int64_t span = span_of(group);
  for (int64_t step = 1; step < span; step *= TOPK_TREE_RADIX) {
    const int64_t end = topk_min(group->rank + step * TOPK_TREE_RADIX, group->ranks);
    for (int64_t child = group->rank + step; child < end; child += step) {
      TOPK_TRY(topk_receive(group->context, group->comm, (int)child, TOPK_TREE_TAG,
                            reduction->incoming, reduction->capacity));
      reduction->combine(reduction);
    }
  }
  return group->rank == 0 ? TOPK_OK : send_message(group, parent_of(group), reduction);
}

topk_status topk_tree_broadcast(const topk_group *group, const topk_reduction *reduction) {
  if (group->rank != 0)
    TOPK_TRY(topk_receive(group->context, group->comm, parent_of(group), TOPK_TREE_TAG,
                          reduction->message, reduction->capacity));
  for (int64_t step = span_of(group) / TOPK_TREE_RADIX; step > 0; step /= TOPK_TREE_RADIX) {
    const int64_t end = topk_min(group->rank + step * TOPK_TREE_RADIX, group->ranks);
    for (int64_t child = group->rank + step; child < end; child += step)
      TOPK_TRY(send_message(group, child, reduction));
  }
  return TOPK_OK;
}
