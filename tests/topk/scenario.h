/* Seeded input files with options, and a check of OUTPUT against the reference. */
#ifndef TOPK_TESTS_TOPK_SCENARIO_H
#define TOPK_TESTS_TOPK_SCENARIO_H

#include "harness.h"

enum { MOST_INPUTS = 4 };

typedef enum bias_form { BIAS_NONE, BIAS_FULL, BIAS_ROW, BIAS_FORMS } bias_form;

/* The shape, axis, rows and columns are those of x, which lacks the partials' dimension. */
typedef struct scenario {
  uint64_t seed;
  bool is_large;  /* enough for several tiles at the default memory */
  bool has_steps; /* compressed chunks of one or two columns each, as a model's time steps are */
  int rank;
  int64_t shape[MOST_DIMENSIONS];
  int first_axis, end_axis;
  bool is_all;
  int64_t first_row, end_row;
  int64_t first_column, columns;

  topk_type type;
  bool is_swapped;
  bool is_integer; /* stored as int32, or packed as int16 */
  bool is_chunked;
  bool is_compressed;
  int64_t partitions; /* 0 without --sum-partials */
  int64_t depth;      /* 0 without --weights */
  topk_type weights_type;
  bool has_weights_file;
  bias_form bias;
  int inputs;
  int64_t starts[MOST_INPUTS + 1]; /* of each along the stored first dimension, and the end */

  topk_options options;
  unsigned outputs;
  bool has_coordinates;
  bool has_targets;
  bool is_one_hot;
  bool is_shifted;
  int64_t target_base;
  int64_t ignored_target;
  int index_size;
  topk_message words;

  /* From scenario_write on. Both are whole: --rows and --columns have not cut them. */
  void *x;
  int64_t *targets;
  int64_t masked_nans;
} scenario;

scenario scenario_draw(uint64_t seed);
void scenario_write(scenario *it);

/* Frees what scenario_write made. */
void scenario_check(scenario *it);

/* The type of x, and the whole of x as the library would see it. */
topk_input scenario_whole(const scenario *it);

#endif
