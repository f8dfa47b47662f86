/* The contexts behind Python's calls. A context does one thing at a time, so there is one for each
 * stream and each call that is under way on it, and one for each captured graph, whose replays may
 * overlap with anything. Calls that wait share none with queued calls, so that each reports only
 * its own mistakes. Contexts last as long as the process. */
#ifndef TOPK_PYTHON_CONTEXTS_H
#define TOPK_PYTHON_CONTEXTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "topk.h"

typedef struct topk_pooled_context {
  topk_context *_Atomic context; /* NULL until its first user creates it */
  int device;
  bool is_queued;
  void *stream;
  pthread_t thread; /* only for the per-thread default stream */
  uint64_t capture; /* as in topk_stream_state */
  bool is_busy;
  atomic_bool graph_is_gone;
  struct topk_pooled_context *next;
} topk_pooled_context;

/* Gives a busy one, or NULL for lack of memory. Hold the GIL for this, and to clear is_busy. */
topk_pooled_context *topk_borrow_context(int device, void *stream, bool waits);

/* Waits for every GPU that has had a queued call. It needs no GIL. */
topk_status topk_wait_for_queued_calls(void);

/* Reports a mistake that queued calls have found, and forgets them all. Hold the GIL. After either
 * function fails, topk_last_error(NULL) says why. */
topk_status topk_report_queued_faults(void);

#endif
