#ifndef TOPK_PARTIAL_H
#define TOPK_PARTIAL_H

#include "ranges.h"

struct topk_partial {
  topk_context *context;
  topk_task shape;    /* the query, rows, inner and targets */
  void *records;      /* one a selection, in device memory */
  topk_ranges ranges; /* of the pieces placed by first_column */
  int64_t supplied;   /* columns so far, as topk_count_columns counts them */
};

#endif
