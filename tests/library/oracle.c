/* The oracle applies the rules for results with long double's range, so that nothing overflows. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "expected.h"

typedef struct keyed {
  uint64_t key;
  int64_t position;
} keyed;

/* One selection without its skipped columns, by rising index. */
typedef struct line {
  int64_t supplied;
  int64_t count; /* of those, within the selection's length */
  int64_t *columns;
  double *stored;
  double *values; /* as they are compared */
  uint64_t *keys; /* larger comes first, and equal keys tie */
  uint64_t *spare;
  keyed *best;
} line;

typedef struct softmax {
  double top;        /* the first value in the order */
  long double scale; /* z = scale * x */
  long double log_sum;
  double entropy;
} softmax;

static void *allocate(int64_t count, size_t size) {
  void *memory = calloc((size_t)count + 1, size);
  CHECK(memory, "out of memory");
  return memory;
}

double element_value(const void *data, topk_type type, int64_t at) {
  if (type == TOPK_F64)
    return ((const double *)data)[at];
  if (type == TOPK_F32)
    return ((const float *)data)[at];
  const int bits = ((const uint16_t *)data)[at];
  const int width = type == TOPK_F16 ? 10 : 7;
  const int highest = 0x7fff >> width;
  const int exponent = bits >> width & highest;
  const int fraction = bits & ((1 << width) - 1);
  const double sign = 1 - 2 * (bits >> 15);
  if (exponent == highest)
    return fraction ? NAN : sign * INFINITY;
  const uint64_t unit_bits = (uint64_t)(1023 + (exponent ? exponent : 1) - highest / 2 - width)
                             << 52;
  double unit;
  memcpy(&unit, &unit_bits, sizeof unit);
  return sign * unit * (fraction + (exponent ? 1 << width : 0));
}

static uint64_t key_of(double value, bool smallest) {
  const uint64_t middle = (uint64_t)1 << 63;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  const int64_t direction = 1 - 2 * (int64_t)((bits >> 63) ^ smallest);
  return isnan(value) ? UINT64_MAX : middle + (uint64_t)(direction * (int64_t)(bits % middle));
}

/* Finds the key that comes k-th, by quickselect. */
static uint64_t kth_key(const line *row, int64_t k) {
  uint64_t seed = 1;
  const uint64_t *keys = row->keys;
  for (int64_t count = row->count;; keys = row->spare) {
    const uint64_t pivot = keys[random_below(&seed, count)];
    int64_t above = 0;
    int64_t equal = 0;
    for (int64_t i = 0; i < count; i++) {
      above += keys[i] > pivot;
      equal += keys[i] == pivot;
    }
    if (above < k && k <= above + equal)
      return pivot;
    const uint64_t flip = k <= above ? 0 : UINT64_MAX;
    k -= flip ? above + equal : 0;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
      const uint64_t key = keys[i];
      row->spare[kept] = key;
      kept += (key ^ flip) > (pivot ^ flip);
    }
    count = kept;
  }
}

static int compare_keyed(const void *first, const void *second) {
  const keyed *a = first;
  const keyed *b = second;
  if (a->key != b->key)
    return a->key > b->key ? -1 : 1;
  return (a->position > b->position) - (a->position < b->position);
}

static void find_best(const line *row, int64_t k) {
  const uint64_t last = kth_key(row, k);
  int64_t found = 0;
  for (int64_t i = 0; i < row->count; i++)
    if (row->keys[i] > last)
      row->best[found++] = (keyed){row->keys[i], i};
  qsort(row->best, (size_t)found, sizeof *row->best, compare_keyed);
  for (int64_t i = 0; found < k; i++)
    if (row->keys[i] == last)
      row->best[found++] = (keyed){last, i};
}

static bool is_masked(const softmax *over, double value) {
  return isinf(value) && (value < 0) == (over->scale > 0);
}

static softmax softmax_of(const double *values, int64_t count, double top, long double scale) {
  softmax over = {top, scale, 0, NAN};
  if (!isfinite(top)) {
    over.entropy = is_masked(&over, top) ? 0 : NAN;
    return over;
  }
  long double sum = 0;
  long double weighted = 0;
  for (int64_t i = 0; i < count; i++) {
    const double gap =
        isinf(values[i]) ? -INFINITY : (double)((values[i] - (long double)top) * scale);
    if (gap > -200) {
      const double term = exp(gap);
      sum += term;
      weighted += term * gap;
    }
  }
  over.log_sum = logl(sum);
  over.entropy = (double)(over.log_sum - weighted / sum);
  return over;
}

static double log_probability(const softmax *over, double value) {
  if (!isfinite(over->top))
    return is_masked(over, over->top) ? -INFINITY : NAN;
  return (double)((value - (long double)over->top) * over->scale - over->log_sum);
}

static int64_t index_at(const topk_input *input, const topk_options *options, int64_t column) {
  return (input->column_ids ? input->column_ids[column] : input->first_column + column) +
         options->index_base;
}

static void expect_target(const topk_input *input, const topk_options *options, const line *row,
                          const softmax *whole, int64_t target, expected_selection *result) {
  result->target_log_probability = target < 0 ? 0 : NAN;
  result->target_rank = -1;
  for (int64_t at = 0; at < row->supplied && target >= 0; at++) {
    if (index_at(input, options, row->columns[at]) != target)
      continue;
    if (at >= row->count) {
      result->target_log_probability = -INFINITY;
      return;
    }
    result->target_log_probability = log_probability(whole, row->values[at]);
    result->target_rank = 0;
    for (int64_t i = 0; i < row->count; i++)
      result->target_rank += i < at ? row->keys[i] >= row->keys[at] : row->keys[i] > row->keys[at];
    return;
  }
}

static void expect_selection(const oracle *expected, const topk_input *input,
                             const topk_options *options, line *row, expected_selection *result) {
  const int64_t selection = result->row * expected->inner + result->along;
  const int64_t stride = input->row_stride ? input->row_stride : input->columns * expected->inner;
  row->count = row->supplied;
  while (options->lengths && row->count > 0 &&
         index_at(input, options, row->columns[row->count - 1]) - options->index_base >=
             options->lengths[selection])
    row->count--;
  for (int64_t i = 0; i < row->count; i++) {
    const int64_t at = result->row * stride + row->columns[i] * expected->inner + result->along;
    row->stored[i] = element_value(input->data, input->type, at);
    row->values[i] = options->magnitude ? fabs(row->stored[i]) : row->stored[i];
    row->keys[i] = key_of(row->values[i], options->smallest);
  }
  const int64_t k = expected->k < row->count ? expected->k : row->count;
  if (k > 0)
    find_best(row, k);
  const long double scale =
      (options->smallest ? -1.0L : 1.0L) / (options->temperature > 0 ? options->temperature : 1);
  const double top =
      k > 0 ? row->values[row->best[0].position] : copysign(INFINITY, -(double)scale);
  softmax over = softmax_of(row->values, row->count, top, scale);
  result->logsumexp = (double)(top * scale + over.log_sum);
  result->entropy = over.entropy;
  result->top = top;
  expect_target(input, options, row, &over, options->targets ? options->targets[selection] : -1,
                result);

  const bool is_ragged = options->ragged || options->lengths || options->top_p > 0;
  for (result->count = 0; result->count < k; result->count++) {
    const int64_t at = row->best[result->count].position;
    if (is_ragged && is_masked(&over, row->values[at]))
      break;
    result->entries[result->count].index = index_at(input, options, row->columns[at]);
    result->entries[result->count].value = row->stored[at];
  }
  for (int64_t i = 0; i < result->count; i++)
    row->values[i] = options->magnitude ? fabs(result->entries[i].value) : result->entries[i].value;
  const long double whole_log_sum = over.log_sum;
  if (options->renormalize)
    over = softmax_of(row->values, result->count, top, scale);
  result->list_share = (double)expl(over.log_sum - whole_log_sum);
  if (options->uniforms)
    result->uniform = element_value(options->uniforms, expected->real_type, selection);
  for (int64_t i = 0; i < result->count; i++)
    result->entries[i].log_probability = log_probability(&over, row->values[i]);
  for (int64_t i = result->count; i < expected->k; i++)
    result->entries[i] = (expected_entry){-1, NAN, -INFINITY};
}

static int compare_ids(const void *first, const void *second, void *ids) {
  const int64_t a = ((int64_t *)ids)[*(const int64_t *)first],
                b = ((int64_t *)ids)[*(const int64_t *)second];
  return (a > b) - (a < b);
}

int64_t sampled_row(int64_t rows, int64_t samples, int64_t i) {
  return samples > 1 ? i * (rows - 1) / (samples - 1) : 0;
}

oracle *oracle_create(const topk_input *input, const topk_options *options, int64_t samples) {
  static const topk_options defaults;
  options = options ? options : &defaults;
  samples = samples && samples < input->rows ? samples : input->rows;
  oracle *expected = allocate(1, sizeof *expected);
  expected->real_type = input->type == TOPK_F64 ? TOPK_F64 : TOPK_F32;
  expected->inner = input->inner ? input->inner : 1;
  expected->k = options->k ? options->k : 1;
  expected->is_unsorted = options->unsorted;
  expected->top_p = options->top_p < 1 ? options->top_p : 0;
  expected->count = samples * expected->inner;
  expected->selections = allocate(expected->count, sizeof *expected->selections);
  expected->entries = allocate(expected->count * expected->k, sizeof *expected->entries);

  line row = {.columns = allocate(input->columns, sizeof *row.columns),
              .stored = allocate(input->columns, sizeof *row.stored),
              .values = allocate(input->columns, sizeof *row.values),
              .keys = allocate(input->columns, sizeof *row.keys),
              .spare = allocate(input->columns, sizeof *row.spare),
              .best = allocate(expected->k, sizeof *row.best)};
  for (int64_t column = 0; column < input->columns; column++)
    if (!input->column_ids || input->column_ids[column] >= 0)
      row.columns[row.supplied++] = column;
  if (input->column_ids)
    qsort_r(row.columns, (size_t)row.supplied, sizeof *row.columns, compare_ids,
            (void *)input->column_ids);
  CHECK(expected->k <= row.supplied || options->ragged || options->lengths || options->top_p > 0,
        "k is more than the columns");
  for (int64_t i = 0; i < expected->count; i++) {
    expected->selections[i] =
        (expected_selection){.row = sampled_row(input->rows, samples, i / expected->inner),
                             .along = i % expected->inner,
                             .entries = expected->entries + i * expected->k};
    expect_selection(expected, input, options, &row, &expected->selections[i]);
  }
  free(row.columns);
  free(row.stored);
  free(row.values);
  free(row.keys);
  free(row.spare);
  free(row.best);
  return expected;
}

void oracle_destroy(oracle *expected) {
  free(expected->selections);
  free(expected->entries);
  free(expected);
}
