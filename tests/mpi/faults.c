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

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_malloc(size_t size) { return fails_now() ? NULL : note(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
  return fails_now() ? NULL : note(__real_calloc(count, size));
}

void __wrap_free(void *memory) {
  for (int i = 0; i < live_count; i++)
    if (live[i] == memory)
      live[i] = live[--live_count];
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

const topk_backend *faulty_backend(void) {
  static topk_backend backend;
  backend = *topk_cpu_backend();
  backend.select = faulty_select;
  backend.copy = faulty_copy;
  return &backend;
}
