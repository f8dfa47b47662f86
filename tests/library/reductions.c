/* Split-K: every back end must give the very bits of the documented formula, and so each other's.
 */
#include "array.h"

typedef struct reduction {
  uint64_t seed;
  topk_splitk op; /* with its defaults filled in */
  double alpha;
  double beta;
  pattern kind; /* PATTERN_COUNT for small integers */
  bool in_place;
  int64_t offsets[3]; /* of the partials, C and D, in elements */
} reduction;

static int64_t extent(const topk_splitk *op, int64_t stride) {
  return (op->rows - 1) * stride + op->columns;
}

static int64_t partial_count(const topk_splitk *op) {
  return (op->partitions - 1) * op->partition_stride + extent(op, op->row_stride);
}

static int64_t c_count(const topk_splitk *op) {
  return extent(op, op->c_is_row ? 0 : op->c_row_stride);
}

static void *make_operand(const reduction *r, topk_type type, int64_t count, uint64_t seed) {
  void *values = must_allocate(count * topk_type_size(type));
  if (r->kind != PATTERN_COUNT)
    fill_pattern(values, type, count, 1, r->kind, false, seed);
  for (int64_t at = 0; r->kind == PATTERN_COUNT && at < count; at++)
    topk_store(values, type, at, (double)random_below(&seed, 17) - 8);
  return values;
}

static double expected_element(const reduction *r, int64_t row, int64_t column) {
  const topk_splitk *op = &r->op;
  const int64_t at = row * op->row_stride + column;
  const int64_t c_at = (op->c_is_row ? 0 : row * op->c_row_stride) + column;
  const double c = r->beta == 0 ? 0 : element_value(op->c, op->c_type, c_at);
  double wide = element_value(op->partials, op->type, at);
  float narrow = (float)wide;
  for (int64_t part = 1; part < op->partitions; part++) {
    const double term = element_value(op->partials, op->type, at + part * op->partition_stride);
    wide += term;
    narrow += (float)term;
  }
  if (r->kind == PATTERN_COUNT)
    return r->alpha * wide + r->beta * c;
  const double result = op->type == TOPK_F64
                            ? fma(r->alpha, wide, r->beta * c)
                            : fmaf((float)r->alpha, narrow, (float)r->beta * (float)c);
  return isnan(result) ? NAN : result;
}

/* Works out D as it should be after the call, with its padding untouched. */
static char *expected_matrix(const reduction *r, int64_t bytes) {
  char *d = must_allocate(bytes);
  memset(d, POISON, (size_t)bytes);
  if (r->in_place)
    memcpy(d, r->op.c, (size_t)bytes);
  for (int64_t row = 0; row < r->op.rows; row++)
    for (int64_t column = 0; column < r->op.columns; column++)
      topk_store(d, r->op.d_type, row * r->op.d_row_stride + column,
                 expected_element(r, row, column));
  return d;
}

static void begin_reduction(const rig *on, const reduction *r, unsigned on_host) {
  const topk_splitk *op = &r->op;
  begin_case(on,
             "seed %" PRIu64 ": %" PRId64 " x %" PRId64 " x %" PRId64
             " %s + %s%s to %s%s, strides %" PRId64 " %" PRId64 " C %" PRId64 " D %" PRId64
             ", offsets %" PRId64 " %" PRId64 " %" PRId64 ", alpha %g, beta %g, %s, on host %#x",
             r->seed, op->partitions, op->rows, op->columns, topk_type_name(op->type),
             topk_type_name(op->c_type), op->c_is_row ? " row" : "", topk_type_name(op->d_type),
             r->in_place ? " in place" : "", op->partition_stride, op->row_stride, op->c_row_stride,
             op->d_row_stride, r->offsets[0], r->offsets[1], r->offsets[2], r->alpha, r->beta,
             r->kind == PATTERN_COUNT ? "integers" : pattern_name(r->kind), on_host);
}

static void run_on(const rig *on, const reduction *r, const char *expected, int64_t d_bytes) {
  uint64_t seed = r->seed * 3;
  topk_context *context = on->context;
  topk_splitk op = r->op;
  const unsigned on_host = on->mixes_memory ? 1 + (unsigned)random_below(&seed, 7) : 0;
  const int64_t size = topk_type_size(op.type);
  const int64_t c_size = topk_type_size(op.c_type);
  const int64_t d_size = topk_type_size(op.d_type);
  begin_reduction(on, r, on_host);
  array partials = input_array(context, !(on_host & 1), op.partials, partial_count(&op) * size,
                               r->offsets[0] * size);
  array c =
      input_array(context, !(on_host & 2), op.c, c_count(&op) * c_size, r->offsets[1] * c_size);
  array d = output_array(context, !(on_host & 4), r->in_place ? op.c : NULL, d_bytes,
                         r->offsets[2] * d_size);
  op.partials = partials.pointer;
  op.c = r->in_place ? d.pointer : c.pointer;
  op.d = d.pointer;
  succeeded(context, topk_set_memory(context, one_in(&seed, 3) ? 64 << 10 : 1 << 30));
  succeeded(context, topk_reduce_splitk(context, &op, r->alpha, r->beta));
  fetch_array(&d, "d");
  for (int64_t at = 0; at < d_bytes / d_size; at++) {
    if (memcmp((char *)d.host + at * d_size, expected + at * d_size, (size_t)d_size) != 0) {
      fail_case("row %" PRId64 ", column %" PRId64 ": got %a, wanted %a", at / op.d_row_stride,
                at % op.d_row_stride, element_value(d.host, op.d_type, at),
                element_value(expected, op.d_type, at));
      break;
    }
  }
  free_array(&partials);
  free_array(&c);
  free_array(&d);
  end_case("split-K");
}

static void run_reduction(reduction r) {
  if (!next_case(&r.seed))
    return;
  void *partials = make_operand(&r, r.op.type, partial_count(&r.op), r.seed);
  void *c = make_operand(&r, r.op.c_type, c_count(&r.op), ~r.seed);
  if (r.beta == 0) /* NaNs, which must not be read */
    memset(c, 0xff, (size_t)(c_count(&r.op) * topk_type_size(r.op.c_type)));
  r.op.partials = partials;
  r.op.c = c;
  const int64_t d_bytes = extent(&r.op, r.op.d_row_stride) * topk_type_size(r.op.d_type);
  char *expected = expected_matrix(&r, d_bytes);
  for (int i = 0; i < suite.rig_count; i++)
    if (!suite.is_reduced || rig_takes(&suite.rigs[i], r.seed))
      run_on(&suite.rigs[i], &r, expected, d_bytes);
  free(expected);
  free(partials);
  free(c);
}

static topk_splitk dense(topk_type type, topk_type d_type, int64_t partitions, int64_t rows,
                         int64_t columns) {
  return (topk_splitk){.type = type,
                       .partitions = partitions,
                       .rows = rows,
                       .columns = columns,
                       .row_stride = columns,
                       .partition_stride = rows * columns,
                       .c_type = d_type,
                       .c_row_stride = columns,
                       .d_type = d_type,
                       .d_row_stride = columns};
}

static void vary_layout(reduction *r, uint64_t *seed) {
  topk_splitk *op = &r->op;
  const int64_t step = one_in(seed, 2) ? 8 : 1;
  op->row_stride += step * random_below(seed, 3);
  op->c_row_stride += step * random_below(seed, 3);
  op->d_row_stride += step * random_below(seed, 3);
  op->partition_stride = op->rows * op->row_stride + step * random_below(seed, 3);
  if (one_in(seed, 4)) { /* interleaved row by row */
    op->partition_stride = op->row_stride;
    op->row_stride *= op->partitions;
  }
  for (int i = 0; i < 3; i++)
    r->offsets[i] = step * random_below(seed, 3);
}

static reduction random_reduction(topk_type type, uint64_t *seed) {
  static const int64_t widths[] = {1, 3, 8, 31, 64, 72, 233, 1024, 4099, 20000};
  static const pattern kinds[] = {PATTERN_RANDOM_BITS, PATTERN_SUBNORMALS, PATTERN_EXTREMES,
                                  PATTERN_ZEROS,       PATTERN_NANS,       PATTERN_INFINITIES};
  const topk_type results[] = {topk_real_type(type), topk_real_type(type), TOPK_F16, TOPK_BF16};
  const int64_t columns = PICK(seed, widths);
  const int64_t rows = 1 + random_below(seed, topk_min(40000 / columns, 100));
  const topk_type d_type = PICK(seed, results);
  reduction r = {.op = dense(type, d_type, 1 + random_below(seed, 12), rows, columns),
                 .alpha = 0.3};
  r.beta = one_in(seed, 4) ? 0 : 0.7;
  r.kind = one_in(seed, 3) ? PICK(seed, kinds) : PATTERN_NORMAL;
  if (one_in(seed, 2))
    vary_layout(&r, seed);
  r.in_place = one_in(seed, 4);
  if (r.in_place) {
    r.op.c_row_stride = r.op.d_row_stride;
  } else {
    r.op.c_is_row = one_in(seed, 3);
    r.op.c_type = PICK(seed, results);
  }
  return r;
}

void test_splitk(void) {
  static const int64_t sizes[][2] = {{8, 8}, {136, 72}, {248, 232}, {7, 9}, {135, 71}};
  static const int64_t partitions[] = {1, 3, 4, 5, 11};
  for (int i = 0; i < COUNT_OF(sizes) && !suite.is_reduced; i++)
    for (int j = 0; j < 2 * COUNT_OF(partitions); j++)
      run_reduction((reduction){.op = dense(TOPK_F32, j % 2 ? TOPK_F16 : TOPK_F32,
                                            partitions[j / 2], sizes[i][0], sizes[i][1]),
                                .alpha = 2,
                                .beta = 3,
                                .kind = PATTERN_COUNT});
  uint64_t seed = 1;
  for (int i = 0; i < (suite.is_reduced ? 16 : 240); i++)
    run_reduction(random_reduction((topk_type)(1 + i % 4), &seed));
  if (!suite.is_reduced)
    run_reduction(
        (reduction){.op = dense(TOPK_F32, TOPK_F32, 3, 700, 1000), .alpha = 0.3, .beta = 0.7});
}
