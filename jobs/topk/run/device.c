#include "device.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

/* MPI adds to the environment as it starts, and glibc then frees the array that CUDA, on the other
 * thread, may be searching. So the program has its own getenv, and that thread searches a copy. */
static _Thread_local char **own_environment;

char *getenv(const char *name) {
  const size_t length = strlen(name);
  for (char **entry = own_environment ? own_environment : environ; entry && *entry; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
      return *entry + length + 1;
  return NULL;
}

static bool start_gpu(job_device *device, topk_message *error) {
  if (!succeeded(topk_count_gpus(&device->gpus), NULL, error)) {
    device->gpus = -1;
    return false;
  }
  if (device->gpus == 0)
    return FAIL(error, "no GPU is visible, or topk was built without CUDA");
  if (device->asked >= device->gpus)
    return FAIL(error, "there is no cuda:%d among the %d visible", device->asked, device->gpus);
  /* A scheduler may show each rank only its own GPU, as number 0. */
  int ordinal = device->asked >= 0 ? device->asked : 0;
  if (device->asked < 0 && device->gpus > 1) {
    while (sem_wait(&device->is_placed) != 0)
      continue;
    ordinal = device->host_rank % device->gpus;
  }
  const topk_status status = topk_create_for_thread(&device->context, ordinal);
  if (status == TOPK_OK)
    device->ordinal = ordinal;
  /* The job has no buffers yet, so a lower --memory would not help. */
  return status == TOPK_OK ||
         FAIL(error, "%s%s", topk_last_error(device->context),
              status == TOPK_ERROR_MEMORY ? "; run fewer processes on this GPU" : "");
}

static void *start(void *argument) {
  job_device *device = argument;
  own_environment = device->environment;
  start_gpu(device, &device->why_not);
  return NULL;
}

bool device_begin(job_device *device, int asked, topk_message *error) {
  *device = (job_device){.asked = asked, .ordinal = TOPK_DEVICE_CPU, .begun_at = clock_now()};
  if (asked == TOPK_DEVICE_CPU)
    return true;
  size_t count = 0;
  while (environ[count])
    count++;
  device->environment = calloc(count + 1, sizeof *environ);
  if (!device->environment)
    return OUT_OF_MEMORY(error);
  memcpy(device->environment, environ, count * sizeof *environ);
  sem_init(&device->is_placed, 0, 0);
  const int code = pthread_create(&device->thread, NULL, start, device);
  device->is_starting = code == 0;
  return code == 0 || FAIL(error, "cannot start a thread: %s; see ulimit -u", strerror(code));
}

void device_place(job_device *device, int host_rank) {
  device->host_rank = host_rank;
  if (device->is_starting)
    sem_post(&device->is_placed);
}

static void join(job_device *device) {
  if (device->is_starting) {
    sem_post(&device->is_placed);
    pthread_join(device->thread, NULL);
    sem_destroy(&device->is_placed);
  }
  device->is_starting = false;
}

void device_close(job_device *device) {
  join(device);
  topk_destroy(device->context);
  free(device->environment);
}

/* Linux counts the page cache that it can drop as available. */
static int64_t available_on_host(void) {
  static const char NAME[] = "MemAvailable:";
  int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  FILE *file = fopen("/proc/meminfo", "r");
  for (char line[128]; file && fgets(line, sizeof line, file);)
    if (strncmp(line, NAME, strlen(NAME)) == 0)
      bytes = strtoll(line + strlen(NAME), NULL, 10) * 1024;
  if (file)
    fclose(file);
  return bytes;
}

bool device_measure(const job_device *device, const job_ranks *ranks, int64_t *free_bytes,
                    int *users, topk_message *error) {
  const bool is_gpu = device->ordinal != TOPK_DEVICE_CPU;
  *users = (int)topk_ceil_div(ranks->host_count, is_gpu && device->asked < 0 ? device->gpus : 1);
  if (is_gpu)
    return succeeded(topk_free_memory(device->context, free_bytes), device->context, error);
  *free_bytes = available_on_host();
  return true;
}

bool device_await(job_device *device, const job_ranks *ranks, topk_message *error) {
  join(device);
  const bool lacks_gpu = device->ordinal == TOPK_DEVICE_CPU;
  const bool warns = device->asked == TOPK_DEVICE_AUTO && lacks_gpu && device->gpus != 0;
  if (-ranks_maximum(ranks, warns ? -ranks->rank : INT_MIN) == ranks->rank)
    say_warning("rank %d on %s runs on the CPU, because its GPU is unusable: %s", ranks->rank,
                ranks->host, device->why_not.text);
  if (!lacks_gpu)
    return true;
  if (device->asked == TOPK_DEVICE_AUTO || device->asked == TOPK_DEVICE_CPU) {
    topk_destroy(device->context);
    return succeeded(topk_create(&device->context, TOPK_DEVICE_CPU), NULL, error);
  }
  topk_message_set(error, "--device cuda: %s; --device auto falls back on the CPU",
                   device->why_not.text);
  /* The vote names any other rank. */
  if (ranks->rank == 0)
    ranks_blame(ranks, error);
  return false;
}
