/* These functions merge and finish records in host memory. They need no context, and cannot
 * fail. */
#ifndef TOPK_CPU_RECORDS_H
#define TOPK_CPU_RECORDS_H

#include "common/merge.h"
#include "common/task.h"

/* Merges the task's selections from begin to end. */
void topk_merge_records(const topk_merge_task *task, int64_t begin, int64_t end);

/* Merges in place. Each record passes through the one at `spare`, which stays in the cache. */
void topk_merge_records_into(const topk_query *query, int64_t selections, void *records,
                             const void *others, void *spare);

/* Sends the records of `count` selections, from the first on, to the task's sink. A task
 * with no data is one that finishes merged records. */
void topk_put_records(const topk_task *task, int64_t first, int64_t count, const void *records);

/* Starts to bring a record of a large array into the cache. */
void topk_prefetch_record(const topk_query *query, topk_record_format format, const void *records,
                          int64_t selection);

#endif
