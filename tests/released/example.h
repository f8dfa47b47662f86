/* A selection that sets every released field, and its right results. */
#ifndef TOPK_TESTS_RELEASED_EXAMPLE_H
#define TOPK_TESTS_RELEASED_EXAMPLE_H

#include <math.h>
#include <topk.h>

#include "check.h"

#define CHECK_OK(call) CHECK((call) == TOPK_OK, "%s", topk_last_error(context))

/* Fails to compile unless the expression has this type. */
#define HAS_TYPE(expression, ...)                                                                  \
  _Static_assert(_Generic(expression, __VA_ARGS__ : 1, default : 0), #expression)

/* No two sizes are equal, so that fields cannot change places unseen. */
enum { ROWS = 2, COLUMNS = 7, INNER = 3, ROW_STRIDE = 23, FIRST_COLUMN = 10, K = 4 };
enum { SELECTIONS = ROWS * INNER, ENTRIES = SELECTIONS * K, EVERY_OUTPUT = 1023 };

/* Selection s holds ROW + s. Its target is column 2, which is the fourth smallest. */
static const double ROW[COLUMNS] = {3, 1, 4, 1, 5, 9, 6};
static const int64_t TARGETS[SELECTIONS] = {13, 13, 13, 13, 13, 13};
static const double TARGET_VALUES[SELECTIONS] = {4, 5, 6, 7, 8, 9};
static const topk_options OPTIONS = {K, 2, true, false, TARGETS, TARGET_VALUES, 1};

typedef struct results {
  int64_t indices[ENTRIES], argmax[SELECTIONS], target_rank[SELECTIONS];
  double values[ENTRIES], probabilities[ENTRIES], log_probabilities[ENTRIES];
  double logsumexp[SELECTIONS], entropy[SELECTIONS], argmax_value[SELECTIONS];
  double target_log_probability[SELECTIONS];
} results;

/* Columns first <= c < end. */
static inline topk_input example_columns(int64_t first, int64_t end) {
  static double x[ROWS * ROW_STRIDE];
  for (int s = 0; s < SELECTIONS; s++)
    for (int c = 0; c < COLUMNS; c++)
      x[s / INNER * ROW_STRIDE + c * INNER + s % INNER] = ROW[c] + s;
  return (topk_input){x + first * INNER,    TOPK_F64, ROWS, end - first, INNER, ROW_STRIDE,
                      FIRST_COLUMN + first, NULL};
}

static inline topk_output cleared_output(results *r) {
  *r = (results){0};
  return (topk_output){
      r->indices, r->values, r->probabilities, r->log_probabilities,      r->logsumexp,
      r->entropy, r->argmax, r->argmax_value,  r->target_log_probability, r->target_rank};
}

#define CHECK_NEAR(got, right) CHECK(fabs((got) - (right)) < 1e-11, "%.17g, not %.17g", got, right)

static inline void check_argmax(const results *r) {
  for (int s = 0; s < SELECTIONS; s++)
    CHECK(r->argmax[s] == 12 && r->argmax_value[s] == 1 + s, "selection %d", s);
}

static inline void check_results(const results *r) {
  static const int ORDER[K] = {1, 3, 0, 2};
  double sum = 0, energy = 0;
  for (int c = 0; c < COLUMNS; c++) {
    sum += exp(-ROW[c] / 2);
    energy += exp(-ROW[c] / 2) * ROW[c] / 2;
  }
  check_argmax(r);
  for (int s = 0; s < SELECTIONS; s++) {
    for (int place = 0; place < K; place++) {
      const int at = (s / INNER * K + place) * INNER + s % INNER, c = ORDER[place];
      CHECK(r->indices[at] == FIRST_COLUMN + c + 1 && r->values[at] == ROW[c] + s, "entry %d", at);
      CHECK_NEAR(r->probabilities[at], exp(-ROW[c] / 2) / sum);
      CHECK_NEAR(r->log_probabilities[at], -ROW[c] / 2 - log(sum));
    }
    CHECK_NEAR(r->logsumexp[s], log(sum) - s / 2.0);
    CHECK_NEAR(r->entropy[s], log(sum) + energy / sum);
    CHECK_NEAR(r->target_log_probability[s], -2 - log(sum));
    CHECK(r->target_rank[s] == 3, "selection %d", s);
  }
}

#endif
