/* The types in which coordinates pass from inputs to a result. */
#ifndef TOPK_HDF5_COORDINATE_TYPE_H
#define TOPK_HDF5_COORDINATE_TYPE_H

#include <stdint.h>

typedef enum topk_coordinate_type {
  TOPK_COORDINATE_INT64,
  TOPK_COORDINATE_UINT64,
  TOPK_COORDINATE_F32,
  TOPK_COORDINATE_F64,
  TOPK_COORDINATE_TEXT
} topk_coordinate_type;

/* The bits of a missing integer, which are netCDF's default fill. A missing real is NaN. */
static inline int64_t topk_integer_fill(topk_coordinate_type type) {
  return type == TOPK_COORDINATE_UINT64 ? -2 : INT64_MIN + 2;
}

#endif
