/* A grid map takes a block's cells, counted in C order, to their offsets in memory or to their
 * global indices. It compiles as C and as CUDA. */
#ifndef TOPK_GRID_MAP_H
#define TOPK_GRID_MAP_H

#include "element.h"

typedef struct topk_grid_step {
  int64_t extent; /* at least 2 */
  int64_t stride;
  uint64_t reciprocal; /* UINT64_MAX / extent */
} topk_grid_step;

/* The fastest dimension comes first. Two dimensions are joined if one continues where the other
 * ends. */
typedef struct topk_grid_map {
  int dimensions; /* at least 1 */
  topk_grid_step along[TOPK_MAX_BLOCK_DIMENSIONS];
} topk_grid_map;

/* A line is the cells that follow each other along the fastest dimension. */
typedef struct topk_line {
  int64_t start;
  int64_t length;
} topk_line;

/* Divides *cell by the step's extent, and returns the remainder. It multiplies by the reciprocal,
 * since a division would cost more than loading the cell. */
TOPK_SHARED int64_t topk_divide_by_extent(const topk_grid_step *step, int64_t *cell) {
#ifdef __CUDA_ARCH__
  const int64_t quotient = (int64_t)__umul64hi((uint64_t)*cell, step->reciprocal);
#else
  const int64_t quotient =
      (int64_t)(__extension__(unsigned __int128)(uint64_t) * cell * step->reciprocal >> 64);
#endif
  const int64_t rest = *cell - quotient * step->extent;
  *cell = quotient + (rest >= step->extent);
  return rest >= step->extent ? rest - step->extent : rest;
}

/* Returns the part of a line from this cell to its end. */
TOPK_SHARED topk_line topk_line_from(const topk_grid_map *map, int64_t cell) {
  const int64_t within = topk_divide_by_extent(map->along, &cell);
  topk_line line = {within * map->along->stride, map->along->extent - within};
  const topk_grid_step *slowest = map->along + map->dimensions - 1;
  TOPK_ROLLED
  for (const topk_grid_step *step = map->along + 1; step < slowest; step++)
    line.start += topk_divide_by_extent(step, &cell) * step->stride;
  line.start += cell * slowest->stride;
  return line;
}

/* Counts the cells that map to less than the index. The map must rise, as a map to indices does. */
TOPK_SHARED int64_t topk_cells_below(const topk_grid_map *map, int64_t index) {
  int64_t count = 0;
  int64_t rest = topk_max(index, 0);
  TOPK_ROLLED
  for (int dimension = map->dimensions; dimension-- > 0;) {
    const topk_grid_step *step = &map->along[dimension];
    const int64_t passed = topk_min(rest / step->stride, step->extent);
    rest = passed == step->extent ? 0 : rest - passed * step->stride;
    count = count * step->extent + passed;
  }
  return count + (rest > 0);
}

#endif
