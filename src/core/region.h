/* A region is the memory that an argument covers. It serves to refuse an output that overlaps
 * another argument. */
#ifndef TOPK_REGION_H
#define TOPK_REGION_H

#include "context.h"

/* A region has `height` lines of `width` bytes, which start `pitch` apart. What lies between them
 * is free. */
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

/* Refuses an output that overlaps the other region. It checks line by line only if the two lie
 * among each other. */
topk_status topk_check_apart(topk_context *context, const topk_region *output,
                             const topk_region *other);

#endif
