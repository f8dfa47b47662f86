/* The memory that an argument covers, for refusing an output that overlaps another argument. */
#ifndef TOPK_REGION_H
#define TOPK_REGION_H

#include "context.h"

/* `height` lines of `width` bytes, which start `pitch` apart. What lies between them is free. */
typedef struct topk_region {
  const char *name;
  const void *start; /* NULL covers nothing */
  int64_t width;
  int64_t height;
  int64_t pitch;
} topk_region;

static inline topk_region topk_dense_region(const char *name, const void *start, int64_t bytes) {
  return (topk_region){name, start, bytes, 1, bytes};
}

/* Takes a step for each of the output's lines, and only if the two lie among each other. */
topk_status topk_check_apart(topk_context *context, const topk_region *output,
                             const topk_region *other);

#endif
