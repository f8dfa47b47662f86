#include "contexts.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The numbers and signatures of cuda.h. The driver, unlike the runtime, makes no CUDA context on
 * the current device, which need not be the array's. */
enum { STREAM_PER_THREAD = 2, CAPTURE_IS_ACTIVE = 1, NO_DESTRUCTOR_SYNC = 1, MOVE_REFERENCE = 1 };

static struct {
  int (*describe_capture)(void *stream, int *status, unsigned long long *id, void **graph,
                          void *dependencies, size_t *count);
  int (*exchange_mode)(int *mode);
  int (*create_object)(void **object, void *data, void (*destroy)(void *), unsigned references,
                       unsigned flags);
  int (*retain_object)(void *graph, void *object, unsigned references, unsigned flags);
} driver;

static topk_pooled_context *pool;

static bool has_driver(int device) {
  void *library = NULL;
  if (device != TOPK_DEVICE_CPU && !driver.exchange_mode)
    library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library) {
    *(void **)&driver.describe_capture = dlsym(library, "cuStreamGetCaptureInfo_v2");
    *(void **)&driver.create_object = dlsym(library, "cuUserObjectCreate");
    *(void **)&driver.retain_object = dlsym(library, "cuGraphRetainUserObject");
    *(void **)&driver.exchange_mode = dlsym(library, "cuThreadExchangeStreamCaptureMode");
  }
  return device != TOPK_DEVICE_CPU && driver.exchange_mode;
}

/* CUDA calls this on a thread of its own, once the graph and its replays are gone. */
static void mark_graph_gone(void *pooled) { ((topk_pooled_context *)pooled)->graph_is_gone = true; }

static topk_pooled_context *find_idle(const topk_pooled_context *wanted) {
  topk_pooled_context *spare = NULL;
  for (topk_pooled_context *at = pool; at; at = at->next) {
    if (at->is_busy || at->device != wanted->device)
      continue;
    if (at->stream == wanted->stream && at->capture == wanted->capture &&
        pthread_equal(at->thread, wanted->thread))
      return at;
    if (wanted->capture && at->graph_is_gone)
      spare = at;
  }
  return spare;
}

topk_pooled_context *topk_borrow_context(int device, void *stream) {
  topk_pooled_context wanted = {.device = device, .stream = stream};
  if ((uintptr_t)stream == STREAM_PER_THREAD)
    wanted.thread = pthread_self();
  int status = 0;
  unsigned long long id = 0;
  void *graph = NULL, *object = NULL;
  if (has_driver(device) &&
      driver.describe_capture(stream, &status, &id, &graph, NULL, NULL) == 0 &&
      status == CAPTURE_IS_ACTIVE)
    wanted.capture = id + 1;

  topk_pooled_context *found = find_idle(&wanted);
  if (!found) {
    found = calloc(1, sizeof *found);
    if (!found)
      return NULL;
    found->device = device;
    found->next = pool;
    pool = found;
  }
  if (found->capture != wanted.capture) {
    found->graph_is_gone = false;
    if (driver.create_object(&object, found, mark_graph_gone, 1, NO_DESTRUCTOR_SYNC) == 0)
      driver.retain_object(graph, object, 1, MOVE_REFERENCE);
  }
  found->stream = stream;
  found->thread = wanted.thread;
  found->capture = wanted.capture;
  found->is_busy = true;
  return found;
}

int topk_exchange_capture_mode(const topk_pooled_context *pooled, int mode) {
  if (pooled->device != TOPK_DEVICE_CPU && driver.exchange_mode)
    driver.exchange_mode(&mode);
  return mode;
}
