/* The caller's floating-point state changes no bit of any result, and is as it was on return. */
#include <fenv.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "array.h"
#include "core/outputs.h"

enum { ROWS = 6, COLUMNS = 1000, K = 3, RESULT_BYTES = 1 << 15 };

typedef enum state { DEFAULT, FLUSHING, DOWNWARD, UPWARD, TRAPPING, FLAGGED, STATES } state;

typedef struct snapshot {
  int rounding, flags, traps;
  unsigned control;
} snapshot;

static void set_state(state wanted) {
  fesetenv(FE_DFL_ENV);
  if (wanted == DOWNWARD || wanted == UPWARD)
    fesetround(wanted == DOWNWARD ? FE_DOWNWARD : FE_UPWARD);
  if (wanted == TRAPPING)
    feenableexcept(FE_ALL_EXCEPT);
  if (wanted == FLAGGED)
    feraiseexcept(FE_DIVBYZERO | FE_INVALID);
#ifdef __x86_64__
  if (wanted == FLUSHING)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

static snapshot take_snapshot(void) {
  snapshot now = {fegetround(), fetestexcept(FE_ALL_EXCEPT), fegetexcept(), 0};
#ifdef __x86_64__
  now.control = _mm_getcsr();
#endif
  return now;
}

typedef enum call { SELECT, ARGMAX, PIECES, SPLITK, CALLS } call;

static topk_status select_halves(topk_context *context, const topk_input *input,
                                 const topk_options *options, const topk_output *output) {
  topk_partial *halves[2] = {0};
  topk_status status = TOPK_OK;
  for (int i = 0; i < 2 && status == TOPK_OK; i++) {
    topk_input half = *input;
    half.columns /= 2;
    half.first_column = i * half.columns;
    half.data = (const char *)half.data + half.first_column * topk_type_size(half.type);
    status = topk_partial_create(context, &halves[i], input, options, topk_output_wanted(output));
    status = status ? status : topk_partial_add(halves[i], &half);
  }
  status = status ? status : topk_partial_merge(halves[0], halves[1]);
  status = status ? status : topk_partial_finish(halves[0], output);
  topk_partial_destroy(halves[0]);
  topk_partial_destroy(halves[1]);
  return status;
}

static topk_status make_call(topk_context *context, call which, const topk_input *input,
                             const topk_options *options, const topk_output *output, void *sums) {
  const topk_splitk operands = {input->data, input->type, ROWS, 1, COLUMNS, .d = sums};
  switch (which) {
  case SELECT:
    return topk_select(context, input, options, output);
  case ARGMAX:
    return topk_argmax(context, input, options, output->argmax, output->argmax_value);
  case PIECES:
    return select_halves(context, input, options, output);
  default:
    return topk_reduce_splitk(context, &operands, 0.1, 0);
  }
}

static void check_call(const rig *on, call which, const topk_input *input, bool smallest) {
  static _Alignas(16) char results[STATES][RESULT_BYTES];
  const topk_options options = {.k = K, .temperature = 0.7, .smallest = smallest};
  const topk_query query = {input->type, TOPK_WANT_ALL & ~(TOPK_WANT_TARGETS | TOPK_WANT_SAMPLE),
                            .k = K};
  memset(results, 0, sizeof results);
  for (state tried = DEFAULT; tried < STATES; tried++) {
    topk_output output;
    topk_output_lay_out(&query, ROWS, results[tried], &output);
    set_state(tried);
    const snapshot before = take_snapshot();
    const topk_status status =
        make_call(on->context, which, input, &options, &output, results[tried]);
    const snapshot after = take_snapshot();
    set_state(DEFAULT);
    succeeded(on->context, status);
    if (memcmp(&before, &after, sizeof before) != 0)
      fail_case("state %d was changed", tried);
    if (memcmp(results[tried], results[DEFAULT], RESULT_BYTES) != 0)
      fail_case("state %d gives other bits", tried);
    mismatch wrong;
    if ((which == SELECT || which == PIECES) && !oracle_check(input, &options, &output, 0, &wrong))
      fail_case("%s", wrong.text);
  }
}

void test_float_state(void) {
  static const pattern patterns[ROWS] = {PATTERN_SUBNORMALS, PATTERN_NORMAL, PATTERN_LOWEST_FINITE,
                                         PATTERN_EXTREMES,   PATTERN_ZEROS,  PATTERN_NANS};
  static double data[ROWS * COLUMNS];
  for (int i = 0; i < 4 * 2 * CALLS; i++) {
    const topk_type type = (topk_type)(TOPK_F32 + i % 4);
    const topk_input input = {data, type, ROWS, COLUMNS, .row_stride = COLUMNS};
    const bool smallest = i / 4 % 2;
    uint64_t seed;
    if (!next_case(&seed))
      continue;
    /* Half of the sums are of subnormals alone. */
    for (int64_t row = 0; row < ROWS; row++)
      fill_pattern((char *)data + row * COLUMNS * topk_type_size(type), type, COLUMNS, 1,
                   patterns[i / 8 == SPLITK ? smallest : row], smallest, seed + (uint64_t)row);
    for (const rig *on = suite.rigs; on < suite.rigs + suite.rig_count; on++) {
      begin_case(on, "seed %" PRIu64 ": call %d, %s", seed, i / 8, topk_type_name(type));
      check_call(on, (call)(i / 8), &input, smallest);
      end_case("floating-point state");
    }
  }
}
