#include "ramp.h"

void store_ramp(int first) {
  static float values[ELEMENTS];
  for (int at = 0; at < ELEMENTS; at++)
    values[at] = (float)(first + at);
  STORE(SHAPE(ROWS, 64), .data = values);
}

void stop_after(const job_ranks *ranks, const char *words) {
  rounds_before_signal = 2;
  expect_job(ranks, words, EXIT_STOPPED, "stopped|" PART "|--resume");
}

double finish_ramp(const job_ranks *ranks, const char *words, const char *warning) {
  expect_printed(ranks, words, warning);
  input in = open_input(OUTPUT, ASK(.path = "values"));
  double *values = read_values(&in);
  for (int at = 0; at < ELEMENTS; at++)
    CHECK(values[at] == (at ^ 63), "values[%d] is %g", at, values[at]);
  free(values);
  close_input(&in);
  const double resumed = read_number("resumed_rows");
  CHECK(!exists(PART) && remove(OUTPUT) == 0, "the wrong files");
  return resumed;
}
