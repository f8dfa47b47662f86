#include "crew.h"

#include <pthread.h>
#include <stdlib.h>

/* How soon the main thread notices a signal, or another rank's failure. */
enum { PATIENCE_NANOSECONDS = 50000000 };

typedef struct crew_slot {
  job_share share;
  bool is_done;
} crew_slot;

struct job_crew {
  const job_plan *plan;
  const job_device *device;
  int workers;
  int started;
  pthread_t *threads;
  char *results; /* one for each slot */
  atomic_bool is_cancelled;

  /* The mutex guards the rest. The counts of shares only grow, and slots are used in a ring. */
  pthread_mutex_t mutex;
  pthread_cond_t for_workers;
  pthread_cond_t for_main;
  crew_slot *slots;
  int64_t issued;
  int64_t taken;
  int64_t retired;
  int opened;
  bool has_failed;
  job_fault fault;
  crew_account account;
  int64_t largest_share;
};

static crew_slot *slot_of(const job_crew *crew, int64_t number) {
  return &crew->slots[number % crew->plan->slots];
}

static void *result_of(const job_crew *crew, int64_t number) {
  return crew->results + number % crew->plan->slots * buffers_slot_bytes(crew->plan);
}

static void note_kernel(job_crew *crew, const job_share *share, const job_worker *worker) {
  const int64_t size = share->selections * (share->end_cell - share->first_cell);
  if (!share->looks_up && size > crew->largest_share) {
    crew->largest_share = size;
    crew->account.kernel = worker->tiles.context->kernel_name;
  }
}

/* Call with the mutex. Returns when the crew is cancelled or the worker fails. */
static bool take_shares(job_crew *crew, job_worker *worker, job_fault *fault) {
  while (!crew->is_cancelled) {
    if (crew->taken == crew->issued) {
      pthread_cond_wait(&crew->for_workers, &crew->mutex);
      continue;
    }
    const int64_t number = crew->taken++;
    crew_slot *slot = slot_of(crew, number);
    pthread_mutex_unlock(&crew->mutex);
    const bool ok = worker_do(worker, &slot->share, result_of(crew, number), fault);
    pthread_mutex_lock(&crew->mutex);
    if (!ok)
      return false;
    note_kernel(crew, &slot->share, worker);
    slot->is_done = true;
    if (number == crew->retired)
      pthread_cond_signal(&crew->for_main);
  }
  return true;
}

static void *work(void *argument) {
  job_crew *crew = argument;
  job_worker worker;
  job_fault fault = {0};
  bool ok = worker_open(&worker, crew->plan, crew->device, crew->device->threads / crew->workers,
                        &crew->is_cancelled, &fault);
  pthread_mutex_lock(&crew->mutex);
  crew->opened++;
  pthread_cond_signal(&crew->for_main);
  ok = ok && take_shares(crew, &worker, &fault);
  if (!ok && !crew->has_failed) {
    crew->has_failed = true;
    crew->fault = fault;
    pthread_cond_signal(&crew->for_main);
  }
  const job_times times = worker_times(&worker);
  crew->account.times.read += times.read / crew->workers;
  crew->account.times.compute += times.compute / crew->workers;
  pthread_mutex_unlock(&crew->mutex);
  worker_close(&worker);
  return NULL;
}

static bool start_threads(job_crew *crew, job_fault *fault) {
  for (; crew->started < crew->workers; crew->started++) {
    const int error = pthread_create(&crew->threads[crew->started], NULL, work, crew);
    if (error)
      return FAIL(fault, "cannot start %d threads: %s; lower --threads", crew->workers,
                  strerror(error));
  }
  pthread_mutex_lock(&crew->mutex);
  while (crew->opened < crew->workers)
    pthread_cond_wait(&crew->for_main, &crew->mutex);
  const bool ok = !crew->has_failed;
  if (!ok)
    *fault = crew->fault;
  pthread_mutex_unlock(&crew->mutex);
  return ok;
}

bool crew_start(job_crew **crew, const job_plan *plan, const job_device *device, job_fault *fault) {
  job_crew *made = *crew = calloc(1, sizeof *made);
  if (!made)
    return OUT_OF_MEMORY(fault);
  made->plan = plan;
  made->device = device;
  made->workers = (int)topk_min(plan->workers, device->threads);
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_mutex_init(&made->mutex, NULL);
  pthread_cond_init(&made->for_workers, NULL);
  pthread_cond_init(&made->for_main, &monotonic);
  pthread_condattr_destroy(&monotonic);
  made->threads = calloc((size_t)made->workers, sizeof *made->threads);
  made->slots = calloc((size_t)plan->slots, sizeof *made->slots);
  made->results = calloc((size_t)plan->slots, (size_t)buffers_slot_bytes(plan));
  if (!made->threads || !made->slots || !made->results)
    return OUT_OF_MEMORY(fault);
  return start_threads(made, fault);
}

crew_account crew_end(job_crew *crew) {
  if (!crew)
    return (crew_account){0};
  pthread_mutex_lock(&crew->mutex);
  crew->is_cancelled = true;
  pthread_cond_broadcast(&crew->for_workers);
  pthread_mutex_unlock(&crew->mutex);
  for (int i = 0; i < crew->started; i++)
    pthread_join(crew->threads[i], NULL);
  const crew_account account = crew->account;
  pthread_cond_destroy(&crew->for_main);
  pthread_cond_destroy(&crew->for_workers);
  pthread_mutex_destroy(&crew->mutex);
  free(crew->results);
  free(crew->slots);
  free(crew->threads);
  free(crew);
  return account;
}

/* Only the main thread changes these two counts, so it reads them freely. */
bool crew_has_room(const job_crew *crew) {
  return crew->issued - crew->retired < crew->plan->slots;
}

void crew_issue(job_crew *crew, const job_share *share) {
  pthread_mutex_lock(&crew->mutex);
  *slot_of(crew, crew->issued++) = (crew_slot){.share = *share};
  pthread_mutex_unlock(&crew->mutex);
  pthread_cond_signal(&crew->for_workers);
}

team_state crew_await(job_crew *crew, void **result, job_fault *fault) {
  struct timespec limit;
  clock_gettime(CLOCK_MONOTONIC, &limit);
  limit.tv_nsec += PATIENCE_NANOSECONDS;
  limit.tv_sec += limit.tv_nsec / 1000000000;
  limit.tv_nsec %= 1000000000;
  const crew_slot *oldest = slot_of(crew, crew->retired);
  pthread_mutex_lock(&crew->mutex);
  for (int late = 0; !late && !oldest->is_done && !crew->has_failed;)
    late = pthread_cond_timedwait(&crew->for_main, &crew->mutex, &limit);
  const team_state state = crew->has_failed  ? TEAM_FAILED
                           : oldest->is_done ? TEAM_READY
                                             : TEAM_BUSY;
  if (crew->has_failed)
    *fault = crew->fault;
  pthread_mutex_unlock(&crew->mutex);
  *result = result_of(crew, crew->retired);
  return state;
}

void crew_retire(job_crew *crew) {
  pthread_mutex_lock(&crew->mutex);
  crew->retired++;
  pthread_mutex_unlock(&crew->mutex);
}
