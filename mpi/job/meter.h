/* Progress on standard error: a bar on a terminal, and an occasional plain line in a log. */
#ifndef TOPK_JOB_METER_H
#define TOPK_JOB_METER_H

#include "journal.h"

typedef struct job_meter {
  const job_plan *plan;
  bool is_terminal;
  bool has_bar;
  double start;
  double start_fraction;
  double due; /* seconds after the start */
} job_meter;

job_meter meter_start(const job_plan *plan, const job_progress *progress);
void meter_update(job_meter *meter, const job_progress *progress);
void meter_erase(job_meter *meter);

/* How much of the whole job is done, from 0 to 1. */
double meter_fraction(const job_plan *plan, const job_progress *progress);

#endif
