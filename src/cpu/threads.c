#include "threads.h"

#include <pthread.h>
#include <stdatomic.h>

#include "state.h"

/* Workers claim a few items at a time, so that a slow core holds up little of the work. */
enum { CLAIMS_PER_WORKER = 16 };

typedef struct team {
  topk_work *work;
  const void *argument;
  const pthread_attr_t *attributes;
  int workers;
  int64_t items;
  int64_t items_per_claim;
  _Atomic int64_t claimed;
} team;

typedef struct member {
  team *of;
  int number;
} member;

/* Each thread starts two more, so that the last starts after log2(workers) steps. */
static void *serve(void *argument) {
  const member *self = argument;
  team *all = self->of;
  member children[2] = {{all, 2 * self->number + 1}, {all, 2 * self->number + 2}};
  pthread_t threads[2];
  int started = 0;
  while (started < 2 && children[started].number < all->workers &&
         pthread_create(&threads[started], all->attributes, serve, &children[started]) == 0)
    started++;
  for (int64_t begin; (begin = atomic_fetch_add(&all->claimed, all->items_per_claim)) < all->items;)
    all->work(all->argument, self->number, begin,
              topk_min(begin + all->items_per_claim, all->items));
  while (started > 0)
    pthread_join(threads[--started], NULL);
  return NULL;
}

int topk_workers_for(const topk_context *context, int64_t elements) {
  const int64_t worthwhile = elements / topk_cpu_state_of(context)->thread_work;
  return (int)topk_max(topk_min(context->threads, worthwhile), 1);
}

void topk_divide_work(const topk_context *context, int workers, int64_t items, topk_work *work,
                      const void *argument) {
  const int64_t items_per_claim = workers > 1 ? items / workers / CLAIMS_PER_WORKER : items;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (workers > 1 && context->leaves_callers_cores)
    pthread_attr_setaffinity_np(&attributes, sizeof context->cores, context->cores.sets);
  team all = {work,
              argument,
              &attributes,
              (int)topk_min(workers, items),
              items,
              topk_max(items_per_claim, 1),
              0};
  serve(&(member){&all, 0});
  pthread_attr_destroy(&attributes);
}
