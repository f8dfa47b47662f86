#include "ranges.h"

#include <inttypes.h>
#include <stdlib.h>

/* The first range that ends after this column. */
static int64_t first_reaching(const topk_ranges *set, int64_t column) {
  int64_t low = 0;
  for (int64_t high = set->count; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (set->items[middle].end > column)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

topk_status topk_ranges_admit(topk_context *context, topk_ranges *set, const topk_range *ranges,
                              int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const int64_t at = first_reaching(set, ranges[i].begin);
    if (at < set->count && set->items[at].begin < ranges[i].end)
      return TOPK_REFUSE(context,
                         "first_column ranges overlap: column %" PRId64 " is supplied twice",
                         topk_max(set->items[at].begin, ranges[i].begin));
  }
  if (set->count + count > set->capacity) {
    const int64_t capacity = 2 * (set->count + count);
    topk_range *items = realloc(set->items, (size_t)capacity * sizeof *items);
    if (!items)
      return TOPK_FAIL(context, TOPK_ERROR_MEMORY, "out of host memory for column ranges");
    set->items = items;
    set->capacity = capacity;
  }
  return TOPK_OK;
}

void topk_ranges_add(topk_ranges *set, const topk_range *ranges, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    topk_range joined = ranges[i];
    int64_t first = first_reaching(set, joined.begin);
    int64_t after = first;
    if (first > 0 && set->items[first - 1].end == joined.begin)
      joined.begin = set->items[--first].begin;
    if (after < set->count && set->items[after].begin == joined.end)
      joined.end = set->items[after++].end;
    memmove(set->items + first + 1, set->items + after,
            (size_t)(set->count - after) * sizeof joined);
    set->items[first] = joined;
    set->count += first + 1 - after;
  }
}
