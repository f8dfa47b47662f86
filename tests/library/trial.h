/* A trial is one selection call. It is drawn from a seed, and then run and checked on the rigs. */
#ifndef TOPK_TESTS_TRIAL_H
#define TOPK_TESTS_TRIAL_H

#include "array.h"
#include "core/outputs.h"

typedef struct shape {
  int64_t rows;
  int64_t columns;
  int64_t k;
  int64_t inner; /* 0 means 1 */
} shape;

typedef enum ghosts { NO_IDS, NO_GHOSTS, FEW_GHOSTS, MOST_GHOSTS, LEADING_GHOSTS, HALO } ghosts;

typedef enum id_order { RISING_IDS, FALLING_IDS, SHUFFLED_IDS } id_order;

/* Each selection has a pattern of its own. */
#define PATTERN_MIXED PATTERN_COUNT

typedef struct trial {
  uint64_t seed;
  bool is_skipped;
  pattern kind;
  topk_input input; /* The input and the options have no pointers yet. */
  topk_options options;
  unsigned wanted;
  int64_t offset; /* of the data from an aligned address, in elements */
  ghosts ids;
  id_order order;
  bool is_block; /* in place of ids, where inner is 1 */
  bool has_bad_targets;
  bool gives_target_values;
  bool has_lengths;
  bool repeats;
  int64_t memory;
  int pieces; /* 0 for topk_select, else through partials */
} trial;

/* Returns the next case, which asks for indices and probabilities of aligned dense rows of normal
 * values. */
trial plain_trial(topk_type type, shape size);

/* Returns the next case, with all but its type and shape drawn from its seed. */
trial random_trial(topk_type type, shape size);

void run_trial(trial call);

/* A trial's arrays in host memory. */
typedef struct trial_data {
  topk_input input; /* with a block's cells as dense columns that have ids */
  topk_block block; /* of 0 dimensions if there is none */
  topk_options options;
  int64_t elements;
  int64_t selections;
  int64_t bad_targets;
} trial_data;

trial_data make_trial_data(const trial *call);
void free_trial_data(trial_data *data);
pattern pattern_of(const trial *call, int64_t selection);

/* Copies the data to the memory of a call, and points the input at it or at its block. */
array place_data(topk_context *context, bool on_device, const trial_data *data, int64_t offset,
                 topk_input *input);

/* Waits for a call, and fails the case unless it succeeded or reported its bad targets. */
void check_status(topk_context *context, topk_status status, bool has_bad_targets);

/* Feeds the input in random pieces and orders to several partials, merges them, and finishes. */
topk_status select_in_pieces(topk_context *context, const trial *call, const topk_input *input,
                             const topk_options *options, const topk_output *output);

#endif
