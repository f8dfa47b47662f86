#include "inject.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MOST_LIVE = 1 << 16 };

static fault_plan armed = {.kind = FAULT_KINDS};
static _Atomic int64_t operations;

static pthread_mutex_t live_lock = PTHREAD_MUTEX_INITIALIZER;
static void *live[MOST_LIVE];
static int64_t live_count;
static _Atomic int64_t threads;

const char *fault_name(fault_kind kind) {
  static const char *const names[] = {"allocation", "thread",     "read", "write",
                                      "sync",       "GPU-memory", "GPU"};
  return names[kind];
}

void arm(fault_plan planned) {
  armed = planned;
  operations = 0;
}

bool disarm(void) {
  const bool struck = operations > armed.after;
  arm((fault_plan){.kind = FAULT_KINDS});
  return struck;
}

bool strikes(fault_kind kind) {
  if (kind != armed.kind)
    return false;
  const int64_t before = operations++;
  return before == armed.after || (armed.lasts && before > armed.after);
}

int64_t resources_held(void) { return live_count + threads; }

static void *note(void *memory) {
  pthread_mutex_lock(&live_lock);
  CHECK(live_count < MOST_LIVE, "too many allocations are live");
  if (memory)
    live[live_count++] = memory;
  pthread_mutex_unlock(&live_lock);
  return memory;
}

/* What the C library allocated, as for realpath, was never noted. */
static void forget(const void *memory) {
  pthread_mutex_lock(&live_lock);
  for (int64_t i = live_count; memory && i-- > 0;) {
    if (live[i] == memory) {
      live[i] = live[--live_count];
      break;
    }
  }
  pthread_mutex_unlock(&live_lock);
}

static bool is_out_of_memory(void) { return strikes(FAULT_ALLOCATION) && (errno = ENOMEM); }

WRAP(void *, malloc, size_t size) { return is_out_of_memory() ? NULL : note(__real_malloc(size)); }

WRAP(void *, calloc, size_t count, size_t size) {
  return is_out_of_memory() ? NULL : note(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
  return is_out_of_memory() ? NULL : note(__real_aligned_alloc(alignment, size));
}

WRAP(char *, strdup, const char *text) {
  return is_out_of_memory() ? NULL : note(__real_strdup(text));
}

WRAP(void *, realloc, void *memory, size_t size) {
  if (is_out_of_memory())
    return NULL;
  forget(memory);
  return note(__real_realloc(memory, size));
}

WRAP(void, free, void *memory) {
  forget(memory);
  __real_free(memory);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*start)(void *), void *argument) {
  const int error =
      strikes(FAULT_THREAD) ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
  threads += error == 0;
  return error;
}

WRAP(int, pthread_join, pthread_t thread, void **result) {
  threads--;
  return __real_pthread_join(thread, result);
}
