#include "pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

typedef struct slot_counts {
  int64_t items;
  int64_t taken;
  int64_t done;
} slot_counts;

struct thread_pool {
  pool_work *work;
  void *argument;
  int slots;
  int started;
  pthread_t *threads;
  /* Counts of slots only grow. The main thread alone changes these two, so it reads them freely. */
  int64_t submitted;
  int64_t retired;

  pthread_mutex_t mutex;
  pthread_cond_t for_threads;
  pthread_cond_t for_main;
  int numbered;
  int64_t ready;
  int64_t emptied; /* slots whose items are all taken */
  bool is_stopping;
  bool has_failed;
  topk_message error;
  slot_counts counts[];
};

static bool is_oldest_done(const thread_pool *pool) {
  const slot_counts *oldest = &pool->counts[pool->retired % pool->slots];
  return oldest->done == oldest->items;
}

/* Call with the mutex, which it lets go meanwhile. */
static void do_work(thread_pool *pool, int thread, int slot, int64_t item) {
  topk_message error;
  pthread_mutex_unlock(&pool->mutex);
  const bool ok = pool->work(pool->argument, thread, slot, item, &error);
  pthread_mutex_lock(&pool->mutex);
  if (!ok && !pool->has_failed)
    pool->error = error;
  pool->has_failed |= !ok;
  ++*(slot < 0 ? &pool->ready : &pool->counts[slot].done);
  if (!ok || slot < 0 || is_oldest_done(pool))
    pthread_cond_signal(&pool->for_main);
}

static void do_next_item(thread_pool *pool, int thread) {
  const int slot = (int)(pool->emptied % pool->slots);
  const int64_t item = pool->counts[slot].taken++;
  pool->emptied += item + 1 == pool->counts[slot].items;
  do_work(pool, thread, slot, item);
}

static void *serve(void *argument) {
  thread_pool *pool = argument;
  pthread_mutex_lock(&pool->mutex);
  const int thread = pool->numbered++;
  do_work(pool, thread, -1, 0);
  while (!pool->is_stopping && !pool->has_failed) {
    if (pool->emptied == pool->submitted)
      pthread_cond_wait(&pool->for_threads, &pool->mutex);
    else
      do_next_item(pool, thread);
  }
  pthread_mutex_unlock(&pool->mutex);
  return NULL;
}

bool pool_start(thread_pool **pool, int threads, int slots, pool_work *work, void *argument,
                topk_message *error) {
  thread_pool *made = *pool = calloc(1, sizeof *made + (size_t)slots * sizeof(slot_counts));
  if (!made)
    return OUT_OF_MEMORY(error);
  made->work = work;
  made->argument = argument;
  made->slots = slots;
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_mutex_init(&made->mutex, NULL);
  pthread_cond_init(&made->for_threads, NULL);
  pthread_cond_init(&made->for_main, &monotonic);
  pthread_condattr_destroy(&monotonic);
  made->threads = calloc((size_t)threads, sizeof *made->threads);
  if (!made->threads)
    return OUT_OF_MEMORY(error);
  for (; made->started < threads; made->started++) {
    const int code = pthread_create(&made->threads[made->started], NULL, serve, made);
    if (code)
      return FAIL(error, "cannot start %d threads: %s; lower --threads", threads, strerror(code));
  }
  pthread_mutex_lock(&made->mutex);
  while (made->ready < threads)
    pthread_cond_wait(&made->for_main, &made->mutex);
  pthread_mutex_unlock(&made->mutex);
  return pool_wait(made, 0, error) != JOB_FAILED;
}

void pool_stop(thread_pool *pool) {
  if (!pool)
    return;
  pthread_mutex_lock(&pool->mutex);
  pool->is_stopping = true;
  pthread_cond_broadcast(&pool->for_threads);
  pthread_mutex_unlock(&pool->mutex);
  for (int i = 0; i < pool->started; i++)
    pthread_join(pool->threads[i], NULL);
  pthread_cond_destroy(&pool->for_main);
  pthread_cond_destroy(&pool->for_threads);
  pthread_mutex_destroy(&pool->mutex);
  free(pool->threads);
  free(pool);
}

int pool_pending(const thread_pool *pool) { return (int)(pool->submitted - pool->retired); }

int pool_next(const thread_pool *pool) { return (int)(pool->submitted % pool->slots); }

void pool_submit(thread_pool *pool, int64_t items) {
  pthread_mutex_lock(&pool->mutex);
  pool->counts[pool->submitted++ % pool->slots] = (slot_counts){.items = items};
  pthread_mutex_unlock(&pool->mutex);
  (items > 1 ? pthread_cond_broadcast : pthread_cond_signal)(&pool->for_threads);
}

void pool_retire(thread_pool *pool) {
  pthread_mutex_lock(&pool->mutex);
  pool->retired++;
  pthread_mutex_unlock(&pool->mutex);
}

job_state pool_wait(thread_pool *pool, double seconds, topk_message *error) {
  const double deadline = clock_now() + seconds;
  const struct timespec limit = {(time_t)deadline,
                                 (long)(1e9 * (deadline - (double)(time_t)deadline))};
  pthread_mutex_lock(&pool->mutex);
  for (int late = seconds <= 0; !late && !is_oldest_done(pool) && !pool->has_failed;)
    late = pthread_cond_timedwait(&pool->for_main, &pool->mutex, &limit);
  const job_state state = pool->has_failed       ? JOB_FAILED
                          : is_oldest_done(pool) ? JOB_READY
                                                 : JOB_BUSY;
  if (pool->has_failed)
    *error = pool->error;
  pthread_mutex_unlock(&pool->mutex);
  return state;
}
