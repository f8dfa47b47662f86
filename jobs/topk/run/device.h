/* The device that a rank computes on. CUDA starts on a thread of its own, while the main thread
 * starts MPI and opens the files. */
#ifndef TOPK_RUN_DEVICE_H
#define TOPK_RUN_DEVICE_H

#include <pthread.h>
#include <semaphore.h>

#include "base/ranks.h"

typedef struct job_device {
  int asked;   /* by --device */
  int ordinal; /* or TOPK_DEVICE_CPU */
  int threads;
  double begun_at;
  topk_context *context; /* the main thread's */

  bool is_starting;
  pthread_t thread;
  char **environment;
  sem_t is_placed;
  int host_rank;
  int gpus; /* -1 if they cannot be counted */
  topk_message why_not;
} job_device;

/* Begins to start the device. Close it even on failure; a zeroed one can be closed too. */
bool device_begin(job_device *device, int asked, topk_message *error);
void device_close(job_device *device);

/* Says where the rank is on its host, which decides among several GPUs. */
void device_place(job_device *device, int host_rank);

/* Gives the memory that is free on it, and how many ranks may be using it. */
bool device_measure(const job_device *device, const job_ranks *ranks, int64_t *free_bytes,
                    int *users, topk_message *error);

/* Collective. Waits for the GPU, or takes the CPU if --device allows. It fails on one rank alone.
 */
bool device_await(job_device *device, const job_ranks *ranks, topk_message *error);

#endif
