/* The contexts behind Python's calls. A context does one thing at a time, so there is one for each
 * stream and each call that is under way on it, and one for each captured graph, whose replays may
 * overlap with anything. They last as long as the process. */
#ifndef TOPK_PYTHON_CONTEXTS_H
#define TOPK_PYTHON_CONTEXTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "topk.h"

typedef struct topk_pooled_context {
  topk_context *context; /* NULL until its first user creates it */
  int device;
  void *stream;
  pthread_t thread;           /* only for the per-thread default stream */
  unsigned long long capture; /* its id plus 1, or 0 */
  bool is_busy;
  atomic_bool graph_is_gone;
  struct topk_pooled_context *next;
} topk_pooled_context;

/* Gives a busy one, or NULL for lack of memory. Hold the GIL for this, and to clear is_busy. */
topk_pooled_context *topk_borrow_context(int device, void *stream);

/* During a capture, CUDA lets a thread make a context only in the relaxed mode. */
enum { TOPK_RELAXED_CAPTURE = 2 };

/* Sets the calling thread's capture mode, if the context is on a GPU, and gives the one before. */
int topk_exchange_capture_mode(const topk_pooled_context *pooled, int mode);

#endif
