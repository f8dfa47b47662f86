/* What a job says on standard output. Both are collective, and rank 0 prints. */
#ifndef TOPK_JOB_REPORT_H
#define TOPK_JOB_REPORT_H

#include "pipeline.h"

/* For --verbose: the input, each rank, and the plan. */
void report_plan(const job_plan *plan, const job_team *team, const job_device *device);

void report_summary(const job_plan *plan, const job_team *team, const job_device *device,
                    const job_store *store, const pipeline_account *account);

#endif
