/* Runs describe how to copy a box between two arrays, as equal pieces of bytes at regular steps. */
#ifndef TOPK_BASE_RUNS_H
#define TOPK_BASE_RUNS_H

#include "box.h"

/* Level 0 repeats the run, level 1 repeats level 0, and so on. Steps are in bytes. */
typedef struct topk_runs {
  int64_t bytes;
  int levels;
  struct topk_level {
    int64_t count;
    int64_t from_step;
    int64_t to_step;
  } level[TOPK_MAX_DIMENSIONS];
} topk_runs;

/* These two find the longest runs of a box of `count` elements, each of `size` bytes. */
topk_runs topk_plan_runs(int dimensions, int64_t size, const int64_t *count,
                         const int64_t *from_shape, const int64_t *to_shape);
topk_runs topk_plan_strided_runs(int dimensions, int64_t size, const int64_t *count,
                                 const int64_t *from_shape, const int64_t *to_strides);

/* This copies the run as the lowest `levels` levels repeat it. */
void topk_copy_runs(const topk_runs *runs, int levels, const char *from, char *to);

/* This sets each element of a box that is not empty. */
void topk_fill_box(int dimensions, const int64_t *count, const void *element, int64_t size,
                   char *to, const int64_t *strides);

#endif
