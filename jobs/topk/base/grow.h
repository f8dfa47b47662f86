/* This helper lets an array grow an item at a time. */
#ifndef TOPK_BASE_GROW_H
#define TOPK_BASE_GROW_H

#include <stdlib.h>

#include "common/element.h"

/* This makes room for one more item in an array whose room is a power of two. */
static inline bool topk_grow(void *array, int64_t count, size_t item_size) {
  void **items = array;
  if (count & (count - 1))
    return true;
  void *larger = realloc(*items, (size_t)topk_max(2 * count, 1) * item_size);
  if (larger)
    *items = larger;
  return larger != NULL;
}

#endif
