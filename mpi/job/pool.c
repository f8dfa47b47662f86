#include "pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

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
  int ready;
  int64_t taken;
  bool is_stopping;
  bool has_failed;
  topk_message error;
  bool is_done[];
};

/* Call with the mutex, which it lets go meanwhile. */
static void do_work(thread_pool *pool, int thread, int slot) {
  topk_message error;
  pthread_mutex_unlock(&pool->mutex);
  const bool ok = pool->work(pool->argument, thread, slot, &error);
  pthread_mutex_lock(&pool->mutex);
  if (!ok && !pool->has_failed)
    pool->error = error;
  pool->has_failed |= !ok;
  if (slot < 0)
    pool->ready++;
  else
    pool->is_done[slot] = ok;
  if (!ok || slot < 0 || slot == pool_oldest(pool))
    pthread_cond_signal(&pool->for_main);
}

static void *serve(void *argument) {
  thread_pool *pool = argument;
  pthread_mutex_lock(&pool->mutex);
  const int thread = pool->numbered++;
  do_work(pool, thread, -1);
  while (!pool->is_stopping && !pool->has_failed) {
    if (pool->taken < pool->submitted)
      do_work(pool, thread, (int)(pool->taken++ % pool->slots));
    else
      pthread_cond_wait(&pool->for_threads, &pool->mutex);
  }
  pthread_mutex_unlock(&pool->mutex);
  return NULL;
}

bool pool_start(thread_pool **pool, int threads, int slots, pool_work *work, void *argument,
                topk_message *error) {
  thread_pool *made = *pool = calloc(1, sizeof *made + (size_t)slots * sizeof(bool));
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

int pool_oldest(const thread_pool *pool) { return (int)(pool->retired % pool->slots); }

void pool_submit(thread_pool *pool) {
  pthread_mutex_lock(&pool->mutex);
  pool->submitted++;
  pthread_mutex_unlock(&pool->mutex);
  pthread_cond_signal(&pool->for_threads);
}

void pool_retire(thread_pool *pool) {
  pthread_mutex_lock(&pool->mutex);
  pool->is_done[pool->retired++ % pool->slots] = false;
  pthread_mutex_unlock(&pool->mutex);
}

job_state pool_wait(thread_pool *pool, double seconds, topk_message *error) {
  const double deadline = clock_now() + seconds;
  const struct timespec limit = {(time_t)deadline,
                                 (long)(1e9 * (deadline - (double)(time_t)deadline))};
  const bool *is_done = &pool->is_done[pool_oldest(pool)];
  pthread_mutex_lock(&pool->mutex);
  for (int late = seconds <= 0; !late && !*is_done && !pool->has_failed;)
    late = pthread_cond_timedwait(&pool->for_main, &pool->mutex, &limit);
  const job_state state = pool->has_failed ? JOB_FAILED : *is_done ? JOB_READY : JOB_BUSY;
  if (pool->has_failed)
    *error = pool->error;
  pthread_mutex_unlock(&pool->mutex);
  return state;
}
