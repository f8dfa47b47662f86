/* Merging and finishing records in host memory. Neither needs a context, and neither can fail. */
#ifndef TOPK_CPU_RECORDS_H
#define TOPK_CPU_RECORDS_H

#include "task.h"

/* Merged overlaps neither a nor b. */
void topk_merge_records(const topk_query *query, int64_t selections, const void *a, const void *b,
                        void *merged);

/* Merges in place. Each record passes through the one at `spare`, which stays in the cache. */
void topk_merge_records_into(const topk_query *query, int64_t selections, void *records,
                             const void *others, void *spare);

/* Sends the records of `count` selections, from the first on, to the task's sink. */
void topk_put_records(const topk_task *task, int64_t first, int64_t count, const void *records);

#endif
