/* These helpers work on arrays of any number of dimensions, in C order, and on boxes within
 * them. */
#ifndef TOPK_BASE_BOX_H
#define TOPK_BASE_BOX_H

#include "common/element.h"

/* A label is as long a name as the netCDF library reads. */
enum { TOPK_MAX_DIMENSIONS = 32, TOPK_LABEL_SIZE = 256 };

/* A box has the elements with start[d] <= i < start[d] + count[d] in each dimension d. It may be
 * empty. */
typedef struct topk_box {
  int64_t start[TOPK_MAX_DIMENSIONS];
  int64_t count[TOPK_MAX_DIMENSIONS];
} topk_box;

static inline int64_t topk_product(int dimensions, const int64_t *sizes) {
  int64_t product = 1;
  for (int d = 0; d < dimensions; d++)
    product *= sizes[d];
  return product;
}

static inline int64_t topk_chunk_count(int dimensions, const int64_t *shape, const int64_t *chunk) {
  int64_t count = 1;
  for (int d = 0; d < dimensions; d++)
    count *= topk_ceil_div(shape[d], chunk[d]);
  return count;
}

static inline bool topk_differ_only_by_ones(int dimensions, const int64_t *shape,
                                            int other_dimensions, const int64_t *other) {
  for (int d = 0, e = 0;; d++, e++) {
    while (d < dimensions && shape[d] == 1)
      d++;
    while (e < other_dimensions && other[e] == 1)
      e++;
    if (d == dimensions || e == other_dimensions || shape[d] != other[e])
      return d == dimensions && e == other_dimensions;
  }
}

/* A stride is how many elements apart the neighbours in a dimension lie, in C order. */
static inline void topk_strides_of(int dimensions, const int64_t *shape, int64_t *strides) {
  for (int d = dimensions - 1; d >= 0; d--)
    strides[d] = d == dimensions - 1 ? 1 : strides[d + 1] * shape[d + 1];
}

/* This returns the place of an element in C order. */
static inline int64_t topk_flat_index(int dimensions, const int64_t *shape,
                                      const int64_t *position) {
  int64_t index = 0;
  for (int d = 0; d < dimensions; d++)
    index = index * shape[d] + position[d];
  return index;
}

/* This finds the element that has a given place in a box, in C order. */
static inline void topk_point_in(int dimensions, const topk_box *box, int64_t offset,
                                 int64_t *point) {
  for (int d = dimensions - 1; d >= 0; offset /= box->count[d--])
    point[d] = box->start[d] + offset % box->count[d];
}

#endif
