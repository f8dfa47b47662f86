#ifndef TOPK_PARTIAL_H
#define TOPK_PARTIAL_H

#include "block.h"
#include "ranges.h"

struct topk_partial {
  topk_context *context;
  topk_task shape;    /* the query, rows, inner and targets */
  void *records;      /* one for each selection, in device memory */
  topk_ranges ranges; /* of the pieces placed by first_column */
  int64_t supplied;   /* the columns so far, as topk_count_columns counts them */
  topk_coverage coverage;
  bool may_repeat;  /* Some piece had column_ids or a block, which `ranges` does not track. */
  bool has_failed;  /* A call failed after it may have changed some records. */
  bool is_attached; /* The records are the caller's. */
  bool is_blank;    /* The records count as empty, whatever they hold. */
};

/* Refuses a partial that is NULL or has failed. */
topk_status topk_check_partial(const topk_partial *partial);

/* Also refuses a partial that lacks its uniforms, which Fortran passes only to the finishing
 * call. */
topk_status topk_check_finish(const topk_partial *partial);

/* Does topk_partial_add on a partial that has been checked. The task has the piece's columns and no
 * options. */
topk_status topk_partial_add_task(topk_partial *partial, topk_task task, topk_coverage coverage);

#endif
