/* Seeded data, and a check of results against the documented rules that shares no logic with the
 * library. Link tests/library/liboracle.a ahead of libtopk.a. Every pointer is host memory. */
#ifndef TOPK_TESTS_ORACLE_H
#define TOPK_TESTS_ORACLE_H

#include "topk.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pattern {
  PATTERN_NORMAL, /* mean 0, deviation 3 */
  PATTERN_RISING,
  PATTERN_FALLING,
  PATTERN_EQUAL,
  PATTERN_FEW_VALUES,
  PATTERN_ONE_ULP,
  PATTERN_MOSTLY_MASKED, /* 99.9% -inf */
  PATTERN_MASKED_START,
  PATTERN_ALL_MASKED,
  PATTERN_LOWEST_FINITE,
  PATTERN_EXTREMES,
  PATTERN_INFINITIES,
  PATTERN_NANS,
  PATTERN_ZEROS,
  PATTERN_SUBNORMALS,
  PATTERN_HUGE_OFFSET,
  PATTERN_LONG_TAIL,
  PATTERN_STAIRS,
  PATTERN_COMB,
  PATTERN_CLUSTER,
  PATTERN_RANDOM_BITS,
  PATTERN_COUNT
} pattern;

const char *pattern_name(pattern kind);

/* Writes one selection of `count` elements, `stride` apart. Negating it makes it equally hard for
 * `smallest`. */
void fill_pattern(void *data, topk_type type, int64_t count, int64_t stride, pattern kind,
                  bool negated, uint64_t seed);

double element_value(const void *data, topk_type type, int64_t at);

/* What every output should be. */
typedef struct oracle oracle;

typedef struct mismatch {
  int64_t selection;
  char text[400];
} mismatch;

/* Returns the i-th of so many sampled rows, which include the first and the last. */
int64_t sampled_row(int64_t rows, int64_t samples, int64_t i);

/* Works out the sampled rows, or all if samples is 0, and reads no others. Options may be NULL.
 * A block must be given as column_ids. A target that is not among the columns is expected to give
 * NaN and rank -1. */
oracle *oracle_create(const topk_input *input, const topk_options *options, int64_t samples);
void oracle_destroy(oracle *expected);

/* Compares the outputs that are not NULL, and describes the first wrong element. */
bool oracle_agrees(const oracle *expected, const topk_output *output, mismatch *wrong);

/* Creates an oracle, compares the outputs with it, and destroys it. */
bool oracle_check(const topk_input *input, const topk_options *options, const topk_output *output,
                  int64_t samples, mismatch *wrong);

#ifdef __cplusplus
}
#endif

#endif
