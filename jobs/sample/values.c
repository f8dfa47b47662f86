#include "values.h"

/* Values are normal(0, 3). A label's is raised by four deviations, so that it is often the best. */
static const double DEVIATION = 3, LABEL_LEAD = 12;

/* The outermost cells are too wide for a table, and the top-k comes from them. */
enum { TAIL_CELLS = 32, CELLS_A_HASH = 4 };

typedef enum purpose { FOR_CELL, FOR_PLACE_IN_CELL, FOR_LABEL } purpose;

static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93U;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
  return bits ^ bits >> 32;
}

static uint64_t hash(const sample_values *values, purpose use, int64_t number) {
  return mix(values->key + (4 * (uint64_t)number + use) * 0x9e3779b97f4a7c15U);
}

/* This finds the value with the given share of the distribution below it, by Newton's method on the
 * log. */
static double quantile(double share) {
  if (share > 0.5)
    return -quantile(1 - share);
  double x = -sqrt(-2 * log(2 * share));
  for (int step = 0; step < 4; step++) {
    const double below = erfc(-x / M_SQRT2) / 2;
    x -= log(below / share) * below * sqrt(2 * M_PI) * exp(x * x / 2);
  }
  return DEVIATION * x;
}

static uint16_t narrow(const topk_format *format, double value) {
  if (format->size == 2)
    return topk_narrow(value, format->decoded_type);
  /* Codes rise with magnitude. The search ends below infinity and NaN. */
  const topk_encoding fp8 = {.kind = format->kind, .size = 1};
  uint16_t code = 0;
  for (uint16_t bit = 64; bit; bit /= 2) {
    const uint16_t next = code | bit;
    if (topk_stored_value(&fp8, next - 1U) + topk_stored_value(&fp8, next) < 2 * fabs(value))
      code = next;
  }
  return value < 0 ? code | 0x80 : code;
}

static void store(const topk_format *format, void *to, int64_t at, double value) {
  if (format->size == 1)
    ((uint8_t *)to)[at] = (uint8_t)narrow(format, value);
  else
    topk_store(to, format->decoded_type, at, value);
}

void sample_prepare(sample_values *values, const topk_format *format, uint64_t seed,
                    int64_t columns, bool has_labels) {
  values->format = format;
  values->key = mix(seed + 1);
  values->columns = columns;
  values->has_labels = has_labels;
  for (int cell = 1; cell < SAMPLE_CELLS; cell++)
    values->edges[cell] = quantile((double)cell / SAMPLE_CELLS);
  for (int cell = 1; format->size <= 2 && cell < SAMPLE_CELLS - 1; cell++)
    values->narrow_bits[cell] = narrow(format, (values->edges[cell] + values->edges[cell + 1]) / 2);
}

int64_t sample_label(const sample_values *values, int64_t row) {
  return (int64_t)(hash(values, FOR_LABEL, row) % (uint64_t)values->columns);
}

static uint64_t cells_from(const sample_values *values, int64_t number) {
  return hash(values, FOR_CELL, number / CELLS_A_HASH) >> number % CELLS_A_HASH * 16;
}

static bool is_tail(uint16_t cell) { return (uint16_t)(cell + TAIL_CELLS) < 2 * TAIL_CELLS; }

static double value_in(const sample_values *values, uint16_t cell, int64_t number) {
  const double place = ((double)(hash(values, FOR_PLACE_IN_CELL, number) >> 32) + 0.5) * 0x1p-32;
  return is_tail(cell)
             ? quantile((cell + place) / SAMPLE_CELLS)
             : values->edges[cell] + place * (values->edges[cell + 1] - values->edges[cell]);
}

void sample_fill(const sample_values *values, int64_t first, int64_t count, void *to) {
  const topk_format *format = values->format;
  const int size = format->size;
  uint64_t cells = cells_from(values, first);
  for (int64_t at = 0; at < count; at++, cells >>= 16) {
    if ((uint64_t)(first + at) % CELLS_A_HASH == 0)
      cells = cells_from(values, first + at);
    const uint16_t cell = (uint16_t)cells;
    if (size > 2 || is_tail(cell))
      store(format, to, at, value_in(values, cell, first + at));
    else if (size == 2)
      ((uint16_t *)to)[at] = values->narrow_bits[cell];
    else
      ((uint8_t *)to)[at] = (uint8_t)values->narrow_bits[cell];
  }
  const int64_t columns = values->columns;
  for (int64_t row = first / columns; values->has_labels && row * columns < first + count; row++) {
    const int64_t number = row * columns + sample_label(values, row);
    if (number >= first && number < first + count)
      store(format, to, number - first,
            LABEL_LEAD + value_in(values, (uint16_t)cells_from(values, number), number));
  }
}
