/* Prints how many threads a context takes in an OpenMP program, and how many cores they may use. */
#include <omp.h>
#include <stdio.h>

#include "cpu/threads.h"

static _Atomic int most_cores;

static void note_cores(const void *argument, int worker, int64_t begin, int64_t end) {
  (void)worker, (void)begin, (void)end;
  const topk_cores cores = topk_cores_of(0);
  if (topk_count_cores(&cores) > most_cores)
    most_cores = topk_count_cores(&cores);
  /* Waiting here makes another worker take the other item. */
  static _Atomic int arrived;
  for (arrived++; arrived < *(const int *)argument;)
    sched_yield();
}

int main(void) {
  topk_context *context;
  if (omp_get_max_threads() < 1 || topk_create(&context, TOPK_DEVICE_CPU) != TOPK_OK ||
      topk_set_threads(context, 0) != TOPK_OK)
    return 1;
  const int workers = context->threads > 1 ? 2 : 1;
  topk_divide_work(context, workers, workers, note_cores, &workers);
  printf("%d %d\n", context->threads, most_cores);
  topk_destroy(context);
  return 0;
}
