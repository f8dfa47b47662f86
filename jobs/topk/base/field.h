/* A result's fields are the library's outputs, and then an at_ output for each dimension. */
#ifndef TOPK_BASE_FIELD_H
#define TOPK_BASE_FIELD_H

#include "box.h"
#include "core/outputs.h"

enum { TOPK_FIRST_AT = TOPK_OUTPUT_COUNT, TOPK_FIELD_COUNT = TOPK_FIRST_AT + TOPK_MAX_DIMENSIONS };

static inline bool topk_field_is_list(int field) {
  return field >= TOPK_FIRST_AT || topk_output_is_list(field);
}

#endif
