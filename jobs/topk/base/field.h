/* A result's fields are the library's outputs, and then an at_ output for each coordinate. */
#ifndef TOPK_BASE_FIELD_H
#define TOPK_BASE_FIELD_H

#include "box.h"
#include "core/outputs.h"

/* Coordinates are numbered: first those of the dimensions, and then the auxiliary ones. */
enum {
  TOPK_FIRST_AUXILIARY = TOPK_MAX_DIMENSIONS,
  TOPK_MAX_AUXILIARIES = 16,
  TOPK_MAX_COORDINATES = TOPK_FIRST_AUXILIARY + TOPK_MAX_AUXILIARIES
};

enum { TOPK_FIRST_AT = TOPK_OUTPUT_COUNT, TOPK_FIELD_COUNT = TOPK_FIRST_AT + TOPK_MAX_COORDINATES };

/* A span gives, for each dimension of a coordinate, that of the dataset along which it runs. */
typedef struct topk_coordinate_span {
  int count;
  int dimensions[TOPK_MAX_DIMENSIONS];
} topk_coordinate_span;

static inline uint32_t topk_span_bits(const topk_coordinate_span *span) {
  uint32_t bits = 0;
  for (int e = 0; e < span->count; e++)
    bits |= 1U << span->dimensions[e];
  return bits;
}

static inline bool topk_field_is_list(int field) {
  return field >= TOPK_FIRST_AT || topk_output_is_list(field);
}

#endif
