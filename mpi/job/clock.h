#ifndef TOPK_JOB_CLOCK_H
#define TOPK_JOB_CLOCK_H

#include <time.h>

/* Seconds on a clock that never steps. */
static inline double clock_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Where the time went, in seconds. Workers read and compute; the main thread merges and writes. */
typedef struct job_times {
  double read;
  double compute;
  double merge;
  double write;
} job_times;

#endif
