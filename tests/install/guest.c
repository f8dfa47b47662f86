/* Several threads use a context each at once, through every call, failing ones too. */
#include <pthread.h>
#include <string.h>
#include <topk.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 5, COLUMNS = 70001, HALF = COLUMNS / 2, K = 20 };

#define CHECK_OK(call) CHECK((call) == TOPK_OK, "%s", topk_last_error(context))

typedef struct guest {
  pthread_t thread;
  int device;
  int number;
  float values[COLUMNS];
} guest;

/* The values fall from the peak onwards, and wrap around. */
static void check_falls_from(int peak, const int64_t *indices) {
  for (int i = 0; i < K; i++)
    CHECK(indices[i] == (peak + i) % COLUMNS, "entry %d of peak %d", i, peak);
}

static void select_in_halves(topk_context *context, const topk_input *whole, int64_t *indices) {
  topk_partial *halves[2];
  for (int i = 0; i < 2; i++) {
    topk_input half = *whole;
    half.first_column = i ? HALF : 0;
    half.columns = i ? COLUMNS - HALF : HALF;
    half.data = (const float *)whole->data + half.first_column;
    CHECK_OK(topk_partial_create(context, &halves[i], whole, &(topk_options){.k = K},
                                 TOPK_WANT_INDICES));
    CHECK_OK(topk_partial_add(halves[i], &half));
    CHECK(topk_partial_add(halves[i], &half) == TOPK_ERROR_ARGUMENT, "took a column twice");
  }
  CHECK_OK(topk_partial_merge(halves[0], halves[1]));
  CHECK_OK(topk_partial_reset(halves[1]));
  CHECK_OK(topk_partial_finish(halves[0], &(topk_output){.indices = indices}));
  topk_partial_destroy(halves[0]);
  topk_partial_destroy(halves[1]);
}

static void run_round(topk_context *context, float *values, int peak) {
  for (int i = 0; i < COLUMNS; i++)
    values[(peak + i) % COLUMNS] = (float)-i;
  const topk_input input = {.data = values, .type = TOPK_F32, .rows = 1, .columns = COLUMNS};
  int64_t whole[K], halves[K], argmax;
  const topk_output output = {.indices = whole};
  CHECK_OK(topk_select(context, &input, &(topk_options){.k = K}, &output));
  check_falls_from(peak, whole);
  select_in_halves(context, &input, halves);
  check_falls_from(peak, halves);
  CHECK_OK(topk_argmax(context, &input, NULL, &argmax, NULL));
  CHECK(argmax == peak, "peak %d", peak);

  float sum;
  const topk_splitk operands = {.partials = values + peak,
                                .type = TOPK_F32,
                                .partitions = 4,
                                .rows = 1,
                                .columns = 1,
                                .d = &sum};
  CHECK_OK(topk_reduce_splitk(context, &operands, peak, 0));
  CHECK(sum == (float)(-6 * peak), "%g", sum);

  char quoted[32];
  snprintf(quoted, sizeof quoted, "%d", COLUMNS + peak);
  const topk_options too_many = {.k = COLUMNS + peak};
  CHECK(topk_select(context, &input, &too_many, &output) == TOPK_ERROR_ARGUMENT, "k = %s", quoted);
  CHECK(strstr(topk_last_error(context), quoted), "%s", topk_last_error(context));
}

static void *work(void *argument) {
  guest *self = argument;
  for (int round = 0; round < ROUNDS; round++) {
    topk_context *context;
    CHECK_OK(topk_create(&context, self->device));
    CHECK_OK(topk_set_threads(context, 1 + round % 3));
    run_round(context, self->values, HALF - 10 + self->number * ROUNDS + round);
    CHECK_OK(topk_synchronize(context));
    topk_destroy(context);
  }
  return NULL;
}

static bool has_gpu(void) {
  topk_context *context;
  CHECK_OK(topk_create(&context, TOPK_DEVICE_AUTO));
  const bool found = topk_device(context) != TOPK_DEVICE_CPU;
  topk_destroy(context);
  return found;
}

int main(int argc, char **argv) {
  const char *option = argc > 1 ? argv[1] : "";
  if (strcmp(option, "--has-gpu") == 0)
    return has_gpu() ? EXIT_SUCCESS : EXIT_SKIP;
  static guest guests[THREADS];
  for (int i = 0; i < THREADS; i++) {
    guests[i].number = i;
    guests[i].device = i % 2 || strcmp(option, "--cpu") == 0 ? TOPK_DEVICE_CPU : TOPK_DEVICE_AUTO;
    CHECK(pthread_create(&guests[i].thread, NULL, work, &guests[i]) == 0, "thread %d", i);
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(guests[i].thread, NULL);
  return EXIT_SUCCESS;
}
