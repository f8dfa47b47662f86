/* Sharing a call's work among threads, which last only as long as the call. */
#ifndef TOPK_CPU_THREADS_H
#define TOPK_CPU_THREADS_H

#include "core/context.h"

/* Does items begin to end. No two calls at a time have the same worker, a number from 0. */
typedef void topk_work(const void *argument, int worker, int64_t begin, int64_t end);

/* How many of the context's threads so many elements are worth: at least 1. */
int topk_workers_for(const topk_context *context, int64_t elements);

/* Returns when all items are done. The caller is worker 0. If a thread cannot be started, the
 * others take its share, so no result may depend on which worker does an item. */
void topk_divide_work(const topk_context *context, int workers, int64_t items, topk_work *work,
                      const void *argument);

#endif
