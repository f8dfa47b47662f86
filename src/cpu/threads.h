/* Sharing a call's work among threads, which last only as long as the call. */
#ifndef TOPK_CPU_THREADS_H
#define TOPK_CPU_THREADS_H

#include "context.h"
#include "internal.h"

/* How many of the context's threads so many elements are worth: at least 1. */
int topk_workers_for(const topk_context *context, int64_t elements);

#endif
