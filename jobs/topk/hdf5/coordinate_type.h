/* Coordinates pass from inputs to a result in one of these types. */
#ifndef TOPK_HDF5_COORDINATE_TYPE_H
#define TOPK_HDF5_COORDINATE_TYPE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum topk_coordinate_type {
  TOPK_COORDINATE_INT64,
  TOPK_COORDINATE_UINT64,
  TOPK_COORDINATE_F32,
  TOPK_COORDINATE_F64,
  TOPK_COORDINATE_TEXT
} topk_coordinate_type;

/* A padding is one element of any of the types of numbers. */
typedef union topk_padding {
  int64_t integer;
  float narrow;
  double wide;
} topk_padding;

/* A missing integer has the bits of netCDF's default fill. A missing real is NaN. */
static inline int64_t topk_integer_fill(topk_coordinate_type type) {
  return type == TOPK_COORDINATE_UINT64 ? -2 : INT64_MIN + 2;
}

/* This tells whether a type of numbers holds this one exactly. NaN stands for a missing one. */
static inline bool topk_coordinate_fits(topk_coordinate_type type, long double number) {
  if (isnan(number) || type > TOPK_COORDINATE_UINT64)
    return type != TOPK_COORDINATE_F32 || !islessgreater(number, (float)number);
  const long double least = type == TOPK_COORDINATE_INT64 ? -0x1p63L : 0;
  return number == floorl(number) && number >= least && number < least + 0x1p64L;
}

static inline void topk_store_coordinate(topk_coordinate_type type, void *to, int64_t at,
                                         long double number) {
  if (type == TOPK_COORDINATE_F32)
    ((float *)to)[at] = (float)number;
  else if (type == TOPK_COORDINATE_F64)
    ((double *)to)[at] = (double)number;
  else
    ((int64_t *)to)[at] = isnan(number) ? topk_integer_fill(type)
                          : number < 0  ? (int64_t)number
                                        : (int64_t)(uint64_t)number;
}

#endif
