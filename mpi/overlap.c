/* All ranks' ranges pass up the tree in order, a short message at a time, so that no rank holds
 * more than that of the others'. */
#include "overlap.h"

#include <inttypes.h>

#include "tree.h"

typedef struct owned_range {
  topk_range range;
  int64_t rank;
} owned_range;

enum { MAX_LISTED = TOPK_SHORT_MESSAGE / sizeof(owned_range) - 1 };

/* A list holds the lowest ranges of some ranks, sorted. */
typedef struct range_list {
  int64_t count;
  owned_range items[MAX_LISTED];
} range_list;

static int64_t length_of(const void *message) {
  const range_list *list = message;
  return (const char *)&list->items[list->count] - (const char *)list;
}

static void merge_lists(const topk_reduction *reduction) {
  range_list *merged = reduction->message;
  const range_list *later = reduction->incoming;
  range_list own;
  memcpy(&own, merged, (size_t)length_of(merged));
  merged->count = topk_min(own.count + later->count, MAX_LISTED);
  for (int64_t i = 0, j = 0; i + j < merged->count;) {
    owned_range *next = &merged->items[i + j];
    const bool takes_later = i == own.count || (j < later->count && later->items[j].range.begin <
                                                                        own.items[i].range.begin);
    *next = takes_later ? later->items[j++] : own.items[i++];
  }
}

topk_status topk_check_overlap(const topk_communicator *communicator, const topk_ranges *ranges) {
  range_list list, incoming;
  const topk_reduction reduction = {&list, &incoming, sizeof list, length_of, merge_lists, NULL};
  /* Each list starts with the last range of the one before. */
  for (int64_t column = 0;; column = list.items[MAX_LISTED - 1].range.begin) {
    topk_range next = {.end = column};
    for (list.count = 0; list.count < MAX_LISTED && topk_ranges_next(ranges, next.end, &next);)
      list.items[list.count++] = (owned_range){next, communicator->rank};
    TOPK_TRY(topk_tree_reduce(communicator, &reduction));
    TOPK_TRY(topk_tree_broadcast(communicator, &reduction));
    for (const owned_range *at = list.items + 1; at < list.items + list.count; at++)
      if (at->range.begin < at[-1].range.end)
        return TOPK_REFUSE(communicator->context,
                           "first_column ranges overlap: ranks %" PRId64 " and %" PRId64
                           " both supply column %" PRId64,
                           at[-1].rank, at->rank, at->range.begin);
    if (list.count < MAX_LISTED)
      return TOPK_OK;
  }
}
