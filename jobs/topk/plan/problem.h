/* What a job computes: the options, checked against the open input.
 *
 * Boxes are in the coordinates of x: the logits, less the dimension that --sum-partials sums. With
 * --weights, x has the weights' columns in place of the dataset's last dimension. A row is one
 * run of x along the axis. */
#ifndef TOPK_PLAN_PROBLEM_H
#define TOPK_PLAN_PROBLEM_H

#include "base/grid.h"
#include "cli/options.h"
#include "input/join/join.h"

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

/* What the at_ output of a coordinate along the axis is made from. */
typedef struct job_at_output {
  int64_t size; /* of an element in OUTPUT, or 0 if there is no such output */
  void *values; /* the region's part of the coordinate, or NULL if the output holds positions */
  int64_t count;
  topk_coordinate_span span; /* of those values, in x */
  topk_coordinate_type type;
  topk_padding padding; /* of masked entries, and of a list that ends early */
  bool pads_with_date;
} job_at_output;

typedef struct job_problem {
  job_options options; /* with the defaults that depend on the input filled in */
  job_dataset datasets[DATASET_COUNT];
  topk_join join;    /* of the logits. Only a team's leader has more than its rules. */
  topk_inodes files; /* of all the datasets */

  int dimensions;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  const int64_t *chunk;
  topk_box region; /* what --rows and --columns leave */
  /* The axis is the dimensions first_axis to end_axis - 1. */
  int first_axis;
  int end_axis;
  int64_t rows;
  int64_t columns;

  int64_t partitions;
  bool bias_is_row; /* along dimension end_axis - 1 */

  /* Of a linear layer: its inputs and weights are both read as this type. */
  int64_t depth;
  topk_type gemm_type;

  bool has_one_hot_targets;

  job_at_output at[TOPK_MAX_COORDINATES];
  int64_t axis_bytes;      /* that their values take */
  uint64_t auxiliary_hash; /* of the auxiliaries' values, which format 1's fingerprint leaves out */

  topk_type type;      /* of x */
  unsigned wanted;     /* the TOPK_WANT_ bits of what the job asks of the library */
  int64_t list_length; /* It is k, or 1 if no output needs k. */
  int64_t record_bytes;
  /* A target that --top-p cuts is a hit, and a masked one is not. Only its value can tell. */
  bool keeps_target_values;
} job_problem;

/* The first takes the axis from the first input's logits. The second takes the region and what
 * to select from those of all. */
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

/* Coordinates are numbered here by the dimensions of x, and in the join by those of the logits. */
static inline int number_in_join(const job_problem *problem, int c) {
  return c + (c < problem->dimensions && problem->options.sums_partials);
}

/* Steps through the coordinates that x may have, from 0 until TOPK_MAX_COORDINATES. */
static inline int next_coordinate(const job_problem *problem, int c) {
  return c + 1 == problem->dimensions ? TOPK_FIRST_AUXILIARY : c + 1;
}

static inline const topk_joined_coordinate *coordinate_of(const job_problem *problem, int c) {
  return &problem->join.coordinates[number_in_join(problem, c)];
}

/* The x of a masked element. */
static inline double masked_value(const job_problem *problem) {
  return problem->options.smallest ? INFINITY : -INFINITY;
}

/* The library's options, but for the targets. */
topk_options problem_selection(const job_problem *problem);

/* Makes a partial of the records of a box's rows, as topk_partial_attach does. */
bool problem_attach(const job_problem *problem, topk_context *context, const topk_box *box,
                    const topk_records *records, topk_partial **partial, topk_message *error);

/* The elements of a dataset that correspond to a box of x. */
topk_box problem_dataset_box(const job_problem *problem, dataset_id dataset, const topk_box *box);

/* The same, but for the shift of the targets, which leaves out the rows that have no next one. */
topk_box problem_read_box(const job_problem *problem, dataset_id dataset, const topk_box *box);

/* A box of x seen as the library sees data: [outer][columns][inner]. */
typedef struct box_sides {
  int64_t outer;
  int64_t columns;
  int64_t inner;
  int64_t rows; /* outer * inner */
} box_sides;

box_sides problem_sides(const job_problem *problem, const topk_box *box);

/* A box of x with `length` in place of its extent along the axis. */
topk_box problem_with_length(const job_problem *problem, const topk_box *box, int64_t length);

/* The stored bytes of the logits in the region. */
double problem_bytes(const job_problem *problem);

#endif
