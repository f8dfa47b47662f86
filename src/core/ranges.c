#include "ranges.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t last_run_length(int64_t count) { return count & -count; }

bool topk_ranges_next(const topk_ranges *set, int64_t column, topk_range *found) {
  *found = (topk_range){INT64_MAX, INT64_MAX};
  for (int64_t end = set->count; end > 0; end -= last_run_length(end)) {
    int64_t low = end - last_run_length(end);
    for (int64_t high = end; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (set->items[middle].end > column)
        high = middle;
      else
        low = middle + 1;
    }
    if (low < end && set->items[low].begin < found->begin)
      *found = set->items[low];
  }
  return found->begin != INT64_MAX;
}

topk_status topk_ranges_admit(topk_context *context, topk_ranges *set, const topk_range *ranges,
                              int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    topk_range next;
    if (topk_ranges_next(set, ranges[i].begin, &next) && next.begin < ranges[i].end)
      return TOPK_REFUSE(context,
                         "first_column ranges overlap: column %" PRId64 " is supplied twice",
                         topk_max(next.begin, ranges[i].begin));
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

static int compare_ranges(const void *left, const void *right) {
  const int64_t a = ((const topk_range *)left)->begin, b = ((const topk_range *)right)->begin;
  return (a > b) - (a < b);
}

/* Joins a range to the last one if they touch, so that pieces that arrive side by side take the
 * room of one. */
static bool extend_last(topk_ranges *set, topk_range range) {
  topk_range *last = &set->items[set->count - 1];
  if (last->end != range.begin && last->begin != range.end)
    return false;
  *last = (topk_range){topk_min(last->begin, range.begin), topk_max(last->end, range.end)};
  return true;
}

void topk_ranges_add(topk_ranges *set, const topk_range *ranges, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (set->count > 0 && extend_last(set, ranges[i]))
      continue;
    set->items[set->count++] = ranges[i];
    const int64_t run = last_run_length(set->count);
    qsort(set->items + set->count - run, (size_t)run, sizeof *ranges, compare_ranges);
  }
}
