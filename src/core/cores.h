/* One cpu_set_t is too small for the largest machines, so a set of cores has several. */
#ifndef TOPK_CORES_H
#define TOPK_CORES_H

#include <sched.h>
#include <stdbool.h>

enum { TOPK_MAX_CORES = 8192 }; /* as many as Linux can be built for */

typedef struct topk_cores {
  cpu_set_t sets[TOPK_MAX_CORES / CPU_SETSIZE];
} topk_cores;

/* Returns the cores that a thread may run on, or none if there is no such thread. Thread 0 is the
 * caller. */
topk_cores topk_cores_of(pid_t thread);

/* Returns the calling thread's cores and those of OpenMP's places. OpenMP may have bound the caller
 * to one place, while its places together cover what the launcher gave the process. */
topk_cores topk_usable_cores(void);

int topk_count_cores(const topk_cores *cores);
bool topk_has_core(const topk_cores *cores, int core);

#endif
