#include "cores.h"

/* These symbols are weak, so that they are NULL in a program without OpenMP. */
int omp_get_num_places(void) __attribute__((weak));
int omp_get_place_num_procs(int place) __attribute__((weak));
void omp_get_place_proc_ids(int place, int *ids) __attribute__((weak));

topk_cores topk_cores_of(pid_t thread) {
  topk_cores cores = {0};
  sched_getaffinity(thread, sizeof cores, cores.sets);
  return cores;
}

topk_cores topk_usable_cores(void) {
  topk_cores cores = topk_cores_of(0);
  int ids[TOPK_MAX_CORES];
  for (int place = omp_get_num_places ? omp_get_num_places() : 0; place-- > 0;) {
    omp_get_place_proc_ids(place, ids);
    for (int i = omp_get_place_num_procs(place); i-- > 0;)
      CPU_SET_S((size_t)ids[i], sizeof cores, cores.sets);
  }
  return cores;
}

int topk_count_cores(const topk_cores *cores) { return CPU_COUNT_S(sizeof *cores, cores->sets); }

bool topk_has_core(const topk_cores *cores, int core) {
  return CPU_ISSET_S((size_t)core, sizeof *cores, cores->sets);
}
