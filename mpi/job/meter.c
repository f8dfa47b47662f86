#include "meter.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

enum { FIRST_LINE_SECONDS = 5, LONGEST_SILENCE_SECONDS = 300, BAR_WIDTH = 16 };

double meter_fraction(const job_plan *plan, const job_progress *progress) {
  const job_problem *problem = plan->problem;
  const int64_t begun_rows = progress->record_bytes / topk_record_size(&problem->query);
  const double begun = (double)progress->origin.position.column / (double)plan->column_grid.cells;
  return problem->selections ? ((double)progress->totals.rows + (double)begun_rows * begun) /
                                   (double)problem->selections
                             : 1;
}

job_meter meter_start(const job_plan *plan, const job_progress *progress) {
  const bool is_terminal = isatty(STDERR_FILENO);
  return (job_meter){.plan = plan,
                     .is_terminal = is_terminal,
                     .start = clock_now(),
                     .start_fraction = meter_fraction(plan, progress),
                     .due = is_terminal ? 1 : FIRST_LINE_SECONDS};
}

void meter_update(job_meter *meter, const job_progress *progress) {
  const job_problem *problem = meter->plan->problem;
  const double seconds = clock_now() - meter->start;
  if (problem->options->quiet || seconds < meter->due)
    return;
  meter->due = seconds + (meter->is_terminal ? 0.2 : fmin(seconds, LONGEST_SILENCE_SECONDS));
  const double fraction = meter_fraction(meter->plan, progress);
  const double rate = (fraction - meter->start_fraction) / seconds;
  topk_message line;
  topk_message_set(&line, "%3d%%  %" PRId64 " of %" PRId64 " rows, %.3g GB/s",
                   (int)(100 * fraction), progress->totals.rows, problem->selections,
                   rate * problem_bytes(problem) / 1e9);
  if (rate > 0) {
    const int left = (int)fmin(ceil((1 - fraction) / rate), INT_MAX);
    topk_message_add(&line, ", %d:%02d:%02d left", left / 3600, left / 60 % 60, left % 60);
  }
  meter->has_bar = meter->is_terminal;
  if (meter->is_terminal)
    fprintf(stderr, "\r[%-*.*s] %s\033[K", BAR_WIDTH, (int)(fraction * BAR_WIDTH),
            "################", line.text);
  else
    fprintf(stderr, "%s\n", line.text);
}

void meter_erase(job_meter *meter) {
  if (meter->has_bar)
    fputs("\r\033[K", stderr);
  meter->has_bar = false;
}
