#ifndef TOPK_PARTIAL_H
#define TOPK_PARTIAL_H

#include "block.h"
#include "ranges.h"

struct topk_partial {
  topk_context *context;
  topk_task shape;    /* the query, rows, inner and targets */
  void *records;      /* one a selection, in device memory */
  topk_ranges ranges; /* of the pieces placed by first_column */
  int64_t supplied;   /* the columns so far, as topk_count_columns counts them */
  topk_coverage coverage;
  bool may_repeat;  /* some piece had column_ids or a block, which `ranges` do not follow */
  bool has_failed;  /* in a call that may have changed some records */
  bool is_attached; /* the records are the caller's */
  bool is_blank;    /* they count as empty, whatever they hold */
};

/* Refuses a partial that is NULL or has failed. */
topk_status topk_check_partial(const topk_partial *partial);

/* Also refuses one that lacks its uniforms, which Fortran gives only then. */
topk_status topk_check_finish(const topk_partial *partial);

/* topk_partial_add for a checked partial, and a task that has the piece's columns and no options.
 */
topk_status topk_partial_add_task(topk_partial *partial, topk_task task, topk_coverage coverage);

#endif
