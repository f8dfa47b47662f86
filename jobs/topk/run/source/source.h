/* Where x comes from. Each worker thread has a source of its own, which serves its context. */
#ifndef TOPK_RUN_SOURCE_SOURCE_H
#define TOPK_RUN_SOURCE_SOURCE_H

#include "weights.h"

/* Every source's own struct begins with this. */
typedef struct job_source {
  const job_plan *plan;
  topk_context *context;
  double read_seconds;
  int64_t masked_nans; /* in the tiles that it has added, until the caller resets the count */
} job_source;

typedef struct source_kind {
  /* Unless it is NULL, this loads what the source needs on a device, or says what is missing. */
  bool (*start)(const job_problem *problem, topk_context *context, topk_message *error);

  /* Tells the planner how x may be cut, or refuses a job that no cut would fit. */
  bool (*describe)(const job_problem *problem, const job_resources *resources, source_cuts *cuts,
                   topk_message *error);

  /* Close a source even if opening fails, unless it is NULL. Its context must then be idle. */
  bool (*open)(job_source **source, const job_plan *plan, const job_weights *weights,
               topk_context *context, topk_message *error);
  void (*close)(job_source *source);

  /* Adds a box of x to a partial of the same rows. The work may only be queued. */
  bool (*add)(job_source *source, const topk_box *tile, topk_partial *partial, topk_message *error);

  /* Writes x at those targets that lie in the box, and leaves the other values as they are. Both
   * arrays are in host memory, with an element for each row of the box. */
  bool (*look_up)(job_source *source, const topk_box *tile, const int64_t *targets, void *values,
                  topk_message *error);
} source_kind;

/* A dataset's elements, decoded, and with --sum-partials summed. */
extern const source_kind FILE_SOURCE;

/* The product of a dataset's rows and the weights, which the library never stores whole. */
extern const source_kind LINEAR_SOURCE;

static inline const source_kind *source_of(const job_problem *problem) {
  return problem->options.weights ? &LINEAR_SOURCE : &FILE_SOURCE;
}

#endif
