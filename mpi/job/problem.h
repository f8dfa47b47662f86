/* What a job computes: the options, checked against the open input.
 *
 * Boxes are in the coordinates of x: the logits, less the dimension that --sum-partials sums. With
 * --weights, x has the weights' columns in place of the dataset's last dimension. As in the
 * library, a selection is one run along the axis, which users know as a row. */
#ifndef TOPK_JOB_PROBLEM_H
#define TOPK_JOB_PROBLEM_H

#include "grid.h"
#include "hdf5/read/coordinates.h"
#include "options.h"

typedef enum dataset_id {
  DATASET_LOGITS, /* with --weights, the linear layer's inputs */
  DATASET_BIAS,
  DATASET_TARGETS,
  DATASET_WEIGHTS,
  DATASET_COUNT
} dataset_id;

/* Both are NULL for a dataset that the job does not read. */
typedef struct job_dataset {
  topk_dataset *handle;
  const topk_description *about;
} job_dataset;

typedef struct job_problem {
  job_options options; /* with the defaults that depend on the input filled in */
  job_dataset datasets[DATASET_COUNT];
  topk_coordinate coordinates[TOPK_MAX_DIMENSIONS]; /* of the logits, where OUTPUT needs them */
  topk_inodes files;                                /* of all the datasets */

  int dimensions;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  const int64_t *chunk;
  topk_box region; /* what --rows and --columns leave */
  /* The axis is the dimensions first_axis to end_axis - 1. */
  int first_axis;
  int end_axis;
  int64_t selections;
  int64_t columns;

  int64_t partitions;
  bool bias_is_row; /* along dimension end_axis - 1 */

  /* Of a linear layer: its inputs and weights are both read as this type. */
  int64_t depth;
  topk_type product_type;

  bool has_one_hot_targets;

  /* For the at_ outputs: what the region has of each axis dimension's coordinate, or NULL where
   * they hold positions. */
  void *axis_values[TOPK_MAX_DIMENSIONS];
  topk_coordinate_type axis_types[TOPK_MAX_DIMENSIONS];
  int64_t axis_bytes;

  bool may_round; /* the logits are integers that float64 may not hold */

  topk_query query; /* its k is 1 when no output has k entries */
  /* A target that --top-p cuts is a hit, and a masked one is not. To tell them apart, the records
   * are finished again with this query, for the count without the cut. Other jobs want nothing of
   * it. */
  topk_query uncut_query;
} job_problem;

/* The first takes the axis from the first input's logits. The second takes the region and the query
 * from those of all. */
bool problem_take_axis(job_problem *problem, topk_message *error);
bool problem_take_region(job_problem *problem, topk_message *error);

/* Follows any change of the logits' shape, and the opening of the weights. */
void problem_take_shape(job_problem *problem);

static inline const topk_description *logits_of(const job_problem *problem) {
  return problem->datasets[DATASET_LOGITS].about;
}

static inline bool is_axis(const job_problem *problem, int dimension) {
  return dimension >= problem->first_axis && dimension < problem->end_axis;
}

static inline const topk_coordinate *coordinate_of(const job_problem *problem, int dimension) {
  return &problem->coordinates[dimension + problem->options.sums_partials];
}

static inline const char *label_of(const job_problem *problem, int dimension) {
  return problem->options.weights && is_axis(problem, dimension)
             ? problem->datasets[DATASET_WEIGHTS].about->labels[0]
             : logits_of(problem)->labels[dimension + problem->options.sums_partials];
}

/* The elements of a dataset that correspond to a box of x. */
topk_box problem_dataset_box(const job_problem *problem, dataset_id dataset, const topk_box *box);

/* The same, but for the shift of the targets, which leaves out the rows that have no next one. */
topk_box problem_read_box(const job_problem *problem, dataset_id dataset, const topk_box *box);

/* A box of x seen as the library sees data: [rows][columns][inner]. */
typedef struct box_sides {
  int64_t rows;
  int64_t columns;
  int64_t inner;
  int64_t selections; /* rows * inner */
} box_sides;

box_sides problem_sides(const job_problem *problem, const topk_box *box);

/* A box of x with `length` in place of its extent along the axis. */
topk_box problem_with_length(const job_problem *problem, const topk_box *box, int64_t length);

/* The stored bytes of the logits in the region. */
double problem_bytes(const job_problem *problem);

#endif
