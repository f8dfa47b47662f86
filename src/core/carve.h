/* Several arrays share one allocation, and each starts on a cache line of its own. */
#ifndef TOPK_CARVE_H
#define TOPK_CARVE_H

#include "common/element.h"

enum { TOPK_CACHE_LINE = 64 };

/* Takes `bytes` from memory whose first *used bytes are taken. If the memory is NULL, it only adds
 * to *used, so that the same code can measure a layout. */
static inline void *topk_carve(void *memory, int64_t *used, int64_t bytes) {
  void *part = memory ? (char *)memory + *used : NULL;
  *used += topk_ceil_div(bytes, TOPK_CACHE_LINE) * TOPK_CACHE_LINE;
  return part;
}

#endif
