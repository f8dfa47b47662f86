/* Fails each allocation, thread start and GPU operation of the library's calls in turn. A call must
 * say why or give the very same bits, leak nothing, and leave its context fit for another. */
#include <inttypes.h>

#include "cpu/state.h"
#include "inject.h"
#include "library/oracle.h"

enum { ROWS = 3, COLUMNS = 9000, K = 7, PIECES = 9, PIECE = COLUMNS / PIECES };

typedef struct results {
  int64_t indices[ROWS * K];
  int64_t ranks[ROWS];
  float probabilities[ROWS * K];
  float sums[COLUMNS];
} results;

typedef topk_status scenario(topk_context *context, results *found);

static float data[ROWS * COLUMNS];
static const int64_t targets[ROWS] = {0, 4321, COLUMNS - 1};
static float target_values[ROWS];
static const topk_input input = {data, TOPK_F32, ROWS, .columns = COLUMNS};
static const topk_options options = {.k = K, .targets = targets};

static topk_output output_to(results *found) {
  return (topk_output){found->indices, .probabilities = found->probabilities,
                       .target_rank = found->ranks};
}

static topk_status select_whole(topk_context *context, results *found) {
  const topk_output output = output_to(found);
  return topk_select(context, &input, &options, &output);
}

/* Each partial takes every other piece, so that its list of ranges has to grow. */
static topk_status feed_partials(topk_context *context, topk_partial **partials, results *found) {
  topk_options with_values = options;
  with_values.target_values = target_values;
  for (int i = 0; i < 2; i++)
    TOPK_TRY(topk_partial_create(context, &partials[i], &input, &with_values,
                                 TOPK_WANT_LISTS | TOPK_WANT_TARGET_RANK));
  for (int64_t i = 0; i < PIECES; i++) {
    const topk_input piece = {data + i * PIECE,         TOPK_F32, ROWS, PIECE, 1, COLUMNS,
                              .first_column = i * PIECE};
    TOPK_TRY(topk_partial_add(partials[i % 2], &piece));
  }
  TOPK_TRY(topk_partial_merge(partials[0], partials[1]));
  const topk_output output = output_to(found);
  return topk_partial_finish(partials[0], &output);
}

static topk_status select_in_pieces(topk_context *context, results *found) {
  topk_partial *partials[2] = {0};
  const topk_status status = feed_partials(context, partials, found);
  topk_partial_destroy(partials[0]);
  topk_partial_destroy(partials[1]);
  return status;
}

/* Whatever a failed call did, trying it again must not count its columns twice. */
static topk_status retry_in_partial(topk_context *context, results *found) {
  topk_partial *partial;
  TOPK_TRY(topk_partial_create(context, &partial, &input, &options, TOPK_WANT_LISTS));
  topk_status status = topk_partial_add(partial, &input);
  const topk_output output = {found->indices, .probabilities = found->probabilities};
  if (status == TOPK_OK) {
    status = topk_partial_finish(partial, &output);
  } else {
    const topk_status first = status;
    char message[TOPK_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", topk_last_error(context));
    mismatch wrong;
    if (topk_partial_add(partial, &input) == TOPK_OK &&
        topk_partial_finish(partial, &output) == TOPK_OK)
      CHECK(oracle_check(&input, &options, &output, 0, &wrong), "%s", wrong.text);
    status = TOPK_FAIL(context, first, "%s", message);
  }
  topk_partial_destroy(partial);
  return status == TOPK_OK ? select_whole(context, found) : status;
}

static topk_status sum_then_select(topk_context *context, results *found) {
  const topk_splitk operands = {data, TOPK_F32, ROWS, 1, COLUMNS, .c = data, .d = found->sums};
  TOPK_TRY(topk_reduce_splitk(context, &operands, 0.5, 2));
  return select_whole(context, found);
}

static topk_status create(topk_context **context, int device) {
  TOPK_TRY(topk_create(context, device));
  topk_cpu_state_of(*context)->thread_work = 500;
  TOPK_TRY(topk_set_threads(*context, 5));
  /* The GPU gets so little that it stages rows in pieces. */
  return topk_set_memory(*context, device == TOPK_DEVICE_CPU ? 1 << 30 : 64 << 10);
}

static bool are_same(const results *a, const results *b) {
  return memcmp((const char *)a, (const char *)b, offsetof(results, sums) + sizeof a->sums) == 0;
}

/* Returns whether the fault struck. */
static bool try_fault(scenario *run, int device, fault_plan planned, const results *expected) {
  static results found;
  char what[80];
  snprintf(what, sizeof what, "device %d, %s %" PRId64, device, fault_name(planned.kind),
           planned.after);
  const int64_t held = resources_held();
  topk_context *context;
  found = (results){0};
  arm(planned);
  topk_status status = create(&context, device);
  if (status == TOPK_OK)
    status = run(context, &found);
  const bool struck = disarm();
  if (struck && planned.kind != FAULT_THREAD) {
    const bool is_device = planned.kind == FAULT_GPU;
    const char *message = topk_last_error(context);
    CHECK(status == (is_device ? TOPK_ERROR_DEVICE : TOPK_ERROR_MEMORY), "%s: %d", what, status);
    CHECK(strstr(message, is_device ? "CUDA" : "memory"), "%s: %s", what, message);
    status = context ? TOPK_OK : create(&context, device);
    if (status == TOPK_OK)
      status = run(context, &found);
  }
  CHECK(status == TOPK_OK, "%s: %s", what, topk_last_error(context));
  CHECK(are_same(&found, expected), "%s: the results differ", what);
  topk_destroy(context);
  CHECK(resources_held() == held, "%s: %" PRId64 " leaks", what, resources_held() - held);
  return struck;
}

static void sweep(scenario *run, int device, int64_t *struck) {
  static results expected;
  expected = (results){0};
  topk_context *context;
  CHECK(create(&context, device) == TOPK_OK && run(context, &expected) == TOPK_OK, "%s",
        topk_last_error(context));
  topk_destroy(context);
  const topk_output output = output_to(&expected);
  mismatch wrong;
  CHECK(oracle_check(&input, &options, &output, 0, &wrong), "%s", wrong.text);
  for (fault_kind kind = 0; kind < FAULT_KINDS; kind++)
    for (int lasts = 0; lasts < 2; lasts++)
      for (int64_t after = 0; try_fault(run, device, (fault_plan){kind, after, lasts}, &expected);
           after++)
        struck[kind]++;
}

int main(void) {
  static scenario *const scenarios[] = {select_whole, select_in_pieces, retry_in_partial,
                                        sum_then_select};
  static const fault_kind kinds[] = {FAULT_ALLOCATION, FAULT_THREAD, FAULT_GPU_MEMORY, FAULT_GPU};
  fill_pattern(data, TOPK_F32, COUNT_OF(data), 1, PATTERN_NORMAL, false, 1);
  for (int64_t row = 0; row < ROWS; row++)
    target_values[row] = data[row * COLUMNS + targets[row]];
  int64_t struck[FAULT_KINDS] = {0};
  for (int i = 0; i < COUNT_OF(scenarios); i++) {
    sweep(scenarios[i], TOPK_DEVICE_CPU, struck);
    sweep(scenarios[i], 0, struck);
  }
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    CHECK(struck[kinds[i]] > 0, "no %s was failed", fault_name(kinds[i]));
    printf("%-10s %5" PRId64 " faults\n", fault_name(kinds[i]), struck[kinds[i]]);
  }
  return 0;
}
