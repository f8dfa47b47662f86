/* The topk-sample program. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

enum { ROWS = 3 * 40, COLUMNS = 5001, COUNT = ROWS * COLUMNS };
#define SAMPLE_SHAPE "3x40x5001"

static const char *program;

#define RUN(status, words, ...) run(status, words, (const char *[]){program, __VA_ARGS__, NULL})

static void run(int expected, const char *words, const char **arguments) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "said", O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);
  pid_t child;
  int status = -1;
  CHECK(posix_spawn(&child, program, &actions, NULL, (char **)arguments, environ) == 0 &&
            waitpid(child, &status, 0) == child,
        "cannot run %s", program);
  posix_spawn_file_actions_destroy(&actions);
  size_t size;
  char *said = read_bytes("said", &size);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == expected && (size > 0) == (expected > 0),
        "status %#x: %.*s", (unsigned)status, (int)size, said);
  if (size > 0) {
    said[size - 1] = '\0';
    expect_words(said, words);
  }
  free(said);
}

static double *load(const char *path, const char *type, int64_t count) {
  input in = open_input(INPUT, ASK(.path = path));
  CHECK(strcmp(in.about->type_name, type) == 0 && in.count == count, "%s", in.about->type_name);
  double *values = read_values(&in);
  close_input(&in);
  return values;
}

static int count_differences(const double *from, const char *type) {
  double *values = load("logits", type, COUNT);
  int count = 0;
  for (int i = 0; i < COUNT; i++)
    count += values[i] != from[i];
  free(values);
  return count;
}

static void is_normal_in_any_layout(const char *type) {
  RUN(0, "", "--force", "--type", type, SAMPLE_SHAPE, INPUT);
  double *values = load("logits", type, COUNT), sum = 0, squares = 0, tail = 0;
  for (int i = 0; i < COUNT; i++) {
    sum += values[i];
    squares += values[i] * values[i];
    tail += values[i] > 9;
  }
  CHECK(fabs(sum / COUNT) < 0.02 && fabs(squares / COUNT - 9) < 0.15 &&
            fabs(tail / COUNT - 0.00135) < 0.0007,
        "%s: mean %g, variance %g, tail %g", type, sum / COUNT, squares / COUNT, tail / COUNT);
  RUN(0, "", "--force", "--type", type, "--chunks", "2x7x999", "--gzip", "1", SAMPLE_SHAPE, INPUT);
  CHECK(count_differences(values, type) == 0, "%s changes with the layout", type);
  free(values);
}

static void seeds_and_labels(void) {
  RUN(0, "", "--force", "--type", "f64", SAMPLE_SHAPE, INPUT);
  double *plain = load("logits", "f64", COUNT);
  RUN(0, "", "--force", "--type", "f64", "--seed", "1", SAMPLE_SHAPE, INPUT);
  CHECK(count_differences(plain, "f64") == COUNT, "the seed leaves some values as they were");
  RUN(0, "", "--force", "--type", "f64", "--labels", "--chunks", "1x9x64", SAMPLE_SHAPE, INPUT);
  double *labels = load("labels", "int64", ROWS);
  for (int row = 0; row < ROWS; row++)
    plain[row * COLUMNS + (int)labels[row]] += 12;
  CHECK(count_differences(plain, "f64") == 0, "the labels are not where the values were raised");
  free(labels);
  free(plain);
}

static void refusals(void) {
  STORE(SHAPE(8), .data = ramp());
  RUN(2, "topk-sample: |" INPUT "|--force", "8", INPUT);
  RUN(2, "'8,8'|shape", "--force", "8,8", INPUT);
  RUN(2, "too large", "--force", "4294967296x4294967296", INPUT);
  RUN(2, "--type|'f8'", "--force", "--type", "f8", "8", INPUT);
  RUN(2, "--gzip needs --chunks", "--force", "--gzip", "1", "8", INPUT);
  RUN(2, "--chunks", "--force", "--chunks", "9", "8", INPUT);
  RUN(2, "--rows|--help", "--force", "--rows", "8", INPUT);
  RUN(1, "nowhere/x.h5|No such file", "8", "nowhere/x.h5");
  expect_ramp(INPUT, DEFAULT, 8, NULL);
  RUN(0, "", "--force", "--labels", "0x8", INPUT);
  expect_ramp(INPUT, DEFAULT, 0, NULL);
}

void test_sample(const char *path) {
  program = path;
  static const char *const types[] = {"bf16", "f16", "f32", "f64", "e4m3", "e5m2"};
  for (int i = 0; i < COUNT_OF(types); i++)
    is_normal_in_any_layout(types[i]);
  seeds_and_labels();
  refusals();
}
