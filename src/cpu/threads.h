/* These functions share a call's work among threads, which last only as long as the call. */
#ifndef TOPK_CPU_THREADS_H
#define TOPK_CPU_THREADS_H

#include "core/context.h"

/* A work function does the items from begin to end. Workers are numbered from 0, and each makes one
 * call at a time. */
typedef void topk_work(const void *argument, int worker, int64_t begin, int64_t end);

/* Returns how many of the context's threads so many elements are worth, which is at least 1. */
int topk_workers_for(const topk_context *context, int64_t elements);

/* Returns when all items are done. The caller is worker 0. If a thread cannot be started, the
 * others take its share, so no result may depend on which worker does an item. */
void topk_divide_work(const topk_context *context, int workers, int64_t items, topk_work *work,
                      const void *argument);

#endif
