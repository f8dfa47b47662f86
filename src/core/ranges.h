/* A partial keeps the set of its column ranges, to notice a column that is supplied twice. */
#ifndef TOPK_RANGES_H
#define TOPK_RANGES_H

#include "context.h"

typedef struct topk_range {
  int64_t begin;
  int64_t end;
} topk_range;

static inline int64_t topk_range_length(topk_range range) { return range.end - range.begin; }

/* So that adding a range takes logarithmic time in any order, the items form one sorted run for
 * each set bit of the count, the longest first. A zeroed set is empty. Its owner frees `items`. */
typedef struct topk_ranges {
  topk_range *items;
  int64_t count;
  int64_t capacity;
} topk_ranges;

/* Finds the lowest range that ends after the column, and returns false if there is none. */
bool topk_ranges_next(const topk_ranges *set, int64_t column, topk_range *found);

/* Refuses ranges that overlap the set, and otherwise makes room for them. */
topk_status topk_ranges_admit(topk_context *context, topk_ranges *set, const topk_range *ranges,
                              int64_t count);

/* Adds ranges that were admitted. They are not empty, and do not overlap each other. */
void topk_ranges_add(topk_ranges *set, const topk_range *ranges, int64_t count);

#endif
