/* A segment says what the stored elements mean in one part of a joined dataset. */
#ifndef TOPK_INPUT_ELEMENTS_SEGMENT_H
#define TOPK_INPUT_ELEMENTS_SEGMENT_H

#include "hdf5/encoding.h"

/* These are the masks as plain numbers. Fingerprints rest on them, so they are part of the result
 * format. */
typedef struct topk_mask_values {
  int missing_count;
  double missing[TOPK_MAX_MISSING_VALUES];
  double valid_min;
  double valid_max;
} topk_mask_values;

/* This says what a reader does about gaps. It just reads those whose fill value is right. */
typedef enum topk_gaps { TOPK_GAPS_READ, TOPK_GAPS_MASKED, TOPK_GAPS_REFUSED } topk_gaps;

/* A segment is a part of the first dimension in which consecutive files store their elements
 * alike. */
typedef struct topk_segment {
  int64_t start;
  topk_encoding encoding;
  topk_mask_values masks;
  topk_gaps gaps;
  bool holds_pointers; /* The elements point to text of any length. */
} topk_segment;

#endif
