#include "faults.h"

#include "check.h"

enum { MOST_LIVE = 256 };

static int until_failure = -1;
static void *live[MOST_LIVE];
static int live_count;
static bool is_counting;

void fail_after(int operations) { until_failure = operations; }
bool has_failed(void) { return until_failure < 0; }
void count_allocations(void) { is_counting = true; }
int live_allocations(void) { return live_count; }

static bool fails_now(void) { return until_failure >= 0 && until_failure-- == 0; }

static void *note(void *memory) {
  CHECK(live_count < MOST_LIVE, "too many allocations are live");
  if (is_counting)
    live[live_count++] = memory;
  return memory;
}

static void forget(const void *memory) {
  for (int i = 0; i < live_count; i++)
    if (live[i] == memory)
      live[i] = live[--live_count];
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__wrap_realloc(void *memory, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_malloc(size_t size) { return fails_now() ? NULL : note(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
  return fails_now() ? NULL : note(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return fails_now() ? NULL : note(__real_aligned_alloc(alignment, size));
}

void *__wrap_realloc(void *memory, size_t size) {
  forget(memory);
  return note(__real_realloc(memory, size));
}

void __wrap_free(void *memory) {
  forget(memory);
  __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static topk_status faulty_select(topk_context *context, const topk_task *task) {
  if (fails_now())
    return TOPK_FAIL(context, TOPK_ERROR_DEVICE, "the kernel failed");
  return topk_cpu_backend()->select(context, task);
}

static topk_status faulty_copy(topk_context *context, const topk_copy *copy) {
  if (fails_now())
    return TOPK_FAIL(context, TOPK_ERROR_DEVICE, "a copy failed");
  return topk_cpu_backend()->copy(context, copy);
}

static topk_status faulty_merge(topk_context *context, const topk_merge_task *task) {
  if (fails_now())
    return TOPK_FAIL(context, TOPK_ERROR_DEVICE, "a merge failed");
  return topk_cpu_backend()->merge(context, task);
}

static topk_status faulty_finish(topk_context *context, const topk_task *task,
                                 const void *records) {
  if (fails_now())
    return TOPK_FAIL(context, TOPK_ERROR_DEVICE, "finishing failed");
  return topk_cpu_backend()->finish(context, task, records);
}

static topk_status faulty_synchronize(topk_context *context) {
  return fails_now() ? TOPK_FAIL(context, TOPK_ERROR_DEVICE, "the device was lost") : TOPK_OK;
}

const topk_backend *faulty_backend(void) {
  static topk_backend backend;
  backend = *topk_cpu_backend();
  backend.is_remote = true;
  backend.select = faulty_select;
  backend.copy = faulty_copy;
  backend.merge = faulty_merge;
  backend.finish = faulty_finish;
  backend.synchronize = faulty_synchronize;
  return &backend;
}
