#ifndef TOPK_CPU_REFERENCE_H
#define TOPK_CPU_REFERENCE_H

#include "common/task.h"

/* Fills in one selection's record by the plainest means: a heap, then sums in double. */
void topk_reference_record(const topk_task *task, int64_t selection, topk_summary *record);

#endif
