/* Sets of cores, which unlike one cpu_set_t can hold those of the largest machines. */
#ifndef TOPK_CPU_CORES_H
#define TOPK_CPU_CORES_H

#include <sched.h>
#include <stdbool.h>

enum { TOPK_MAX_CORES = 8192 }; /* as many as Linux can be built for */

typedef struct topk_cores {
  cpu_set_t sets[TOPK_MAX_CORES / CPU_SETSIZE];
} topk_cores;

/* Those that a thread may run on, where 0 is the caller. None if there is no such thread. */
topk_cores topk_cores_of(pid_t thread);

/* The caller's, and those of OpenMP's places. OpenMP may have bound the caller to one of its
 * places, and it takes them all from the cores that the launcher gave the process. */
topk_cores topk_usable_cores(void);

int topk_count_cores(const topk_cores *cores);
bool topk_has_core(const topk_cores *cores, int core);

#endif
