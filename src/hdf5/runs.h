/* A box that lies in two arrays, as equal runs of bytes at regular steps. */
#ifndef TOPK_HDF5_RUNS_H
#define TOPK_HDF5_RUNS_H

#include "box.h"

/* Level 0 repeats the run, level 1 repeats level 0, and so on. Steps are in bytes. */
typedef struct topk_runs {
  int64_t bytes;
  int levels;
  struct topk_level {
    int64_t count;
    int64_t from_step;
    int64_t to_step;
  } level[TOPK_MAX_RANK];
} topk_runs;

/* The longest runs of a box of `count` elements of `size` bytes, in arrays of these shapes. */
topk_runs topk_plan_runs(int rank, int64_t size, const int64_t *count, const int64_t *from_shape,
                         const int64_t *to_shape);

/* Copies the run as the lowest `levels` levels repeat it. With `from` NULL it writes zeros. */
void topk_copy_runs(const topk_runs *runs, int levels, const char *from, char *to);

#endif
