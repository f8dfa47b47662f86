/* What a job computes: the options, checked against the open input.
 *
 * Boxes are in the coordinates of x: the logits, less the dimension that --sum-partials sums. As
 * in the library, a selection is one run along the axis, which users know as a row. */
#ifndef TOPK_JOB_PROBLEM_H
#define TOPK_JOB_PROBLEM_H

#include "grid.h"
#include "options.h"

typedef enum source_id { SOURCE_LOGITS, SOURCE_BIAS, SOURCE_TARGETS, SOURCE_COUNT } source_id;

/* Both are NULL for a source that the job does not read. */
typedef struct job_source {
  topk_dataset *dataset;
  const topk_description *about;
} job_source;

typedef struct job_problem {
  const job_options *options;
  topk_file *file;
  job_source sources[SOURCE_COUNT];
  topk_inodes files; /* of all the sources */

  int rank;
  const int64_t *shape;
  const int64_t *chunk;
  topk_box region; /* what --rows and --columns leave */
  /* The axis is the dimensions first_axis to end_axis - 1: one, or all of them. */
  int first_axis;
  int end_axis;
  int64_t selections;
  int64_t columns;

  int64_t partitions;
  bool bias_is_row; /* along dimension end_axis - 1 */

  bool may_round; /* the logits are integers that float64 may not hold */

  int64_t k; /* unlike the query's, also when no output has k entries */
  topk_query query;
} job_problem;

/* Close it even on failure. */
bool problem_open(job_problem *problem, const job_options *options, job_fault *fault);
void problem_close(job_problem *problem);

/* The elements of a source that a box of x depends on. */
topk_box problem_source_box(const job_problem *problem, source_id source, const topk_box *box);

/* A box of x seen as the library sees data: [rows][columns][inner]. */
typedef struct box_sides {
  int64_t rows;
  int64_t columns;
  int64_t inner;
} box_sides;

box_sides problem_sides(const job_problem *problem, const topk_box *box);

/* A box of x with `length` in place of its extent along the axis. */
topk_box problem_with_length(const job_problem *problem, const topk_box *box, int64_t length);

/* The stored bytes of the logits in the region. */
double problem_bytes(const job_problem *problem);

/* As "4 x 8 x 1024", and as "3,0". */
topk_message describe_shape(int rank, const int64_t *shape);
topk_message describe_point(int rank, const int64_t *point);

#endif
