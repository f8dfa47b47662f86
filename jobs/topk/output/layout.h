/* What the result file holds for a problem: its datasets' shapes, and its attributes. */
#ifndef TOPK_OUTPUT_LAYOUT_H
#define TOPK_OUTPUT_LAYOUT_H

#include "fingerprint.h"
#include "part.h"
#include "results.h"

/* Writes all but the datasets' elements. The attributes of what happened say "not yet". */
bool layout_create(job_part *part, const job_problem *problem, const job_fingerprint *fingerprint,
                   topk_message *error);

/* Fills in what happened, which marks the file as complete, and drops the checkpoints. */
bool layout_complete(job_part *part, const job_problem *problem, const job_totals *totals,
                     int64_t resumed_rows, topk_message *error);

topk_result_layout layout_of(const job_problem *problem);

#endif
