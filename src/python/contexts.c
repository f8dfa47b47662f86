#include "contexts.h"

#include <stdlib.h>

#include "core/context.h"
#include "driver.h"

static topk_pooled_context *_Atomic pool;

static void mark_graph_gone(void *pooled) { ((topk_pooled_context *)pooled)->graph_is_gone = true; }

static topk_pooled_context *find_idle(const topk_pooled_context *wanted) {
  topk_pooled_context *spare = NULL;
  for (topk_pooled_context *at = pool; at; at = at->next) {
    if (at->is_busy || at->device != wanted->device || at->is_queued != wanted->is_queued)
      continue;
    if (at->stream == wanted->stream && at->capture == wanted->capture &&
        pthread_equal(at->thread, wanted->thread))
      return at;
    if (wanted->capture && at->graph_is_gone)
      spare = at;
  }
  return spare;
}

topk_pooled_context *topk_borrow_context(int device, void *stream, bool waits) {
  const bool is_gpu = device != TOPK_DEVICE_CPU;
  const topk_stream_state state = is_gpu ? topk_describe_stream(stream) : (topk_stream_state){0};
  topk_pooled_context wanted = {
      .device = device, .is_queued = is_gpu && !waits, .stream = stream, .capture = state.capture};
  if (state.is_per_thread)
    wanted.thread = pthread_self();

  topk_pooled_context *found = find_idle(&wanted);
  if (!found) {
    found = calloc(1, sizeof *found);
    if (!found)
      return NULL;
    found->device = device;
    found->is_queued = wanted.is_queued;
    found->next = pool;
    pool = found;
  }
  if (found->capture != wanted.capture) {
    found->graph_is_gone = false;
    topk_on_graph_gone(state.graph, mark_graph_gone, found);
  }
  found->stream = stream;
  found->thread = wanted.thread;
  found->capture = wanted.capture;
  found->is_busy = true;
  return found;
}

/* A context's own stream will not do: it may have been destroyed, and graphs replay on others. */
topk_status topk_wait_for_queued_calls(void) {
  int waited_for = TOPK_DEVICE_CPU;
  for (const topk_pooled_context *at = pool; at; at = at->next) {
    if (at->is_queued && at->context && at->device != waited_for) {
      TOPK_TRY(topk_wait_for_device(at->device));
      waited_for = at->device;
    }
  }
  return TOPK_OK;
}

topk_status topk_report_queued_faults(void) {
  static const topk_faults none;
  topk_status status = TOPK_OK;
  for (const topk_pooled_context *at = pool; at; at = at->next) {
    const topk_context *context = at->context;
    /* Clearing faults that are clear could erase one that another thread's call just raised. */
    if (at->is_queued && context && memcmp(context->faults, &none, sizeof none) != 0)
      status = topk_report_faults(NULL, context->faults);
  }
  return status;
}
