/* Boxes in an array of any number of dimensions, and the ways to cut and walk them. */
#ifndef TOPK_BASE_GRID_H
#define TOPK_BASE_GRID_H

#include "box.h"

/* The product of sizes[first] to sizes[end - 1]. */
static inline int64_t product(const int64_t *sizes, int first, int end) {
  return topk_product(end - first, sizes + first);
}

topk_box box_intersection(int dimensions, const topk_box *a, const topk_box *b);

/* The place of a point in a box, in C order. */
int64_t box_offset(int dimensions, const topk_box *box, const int64_t *point);

/* Shortens the sides, the leading ones first, until their product is at most `most`, or 1. */
void shape_limit(int dimensions, int64_t *sides, int64_t most);

/* A part of a box, as the equal runs of elements that lie end to end in both. */
typedef struct box_runs {
  int dimensions;
  const topk_box *whole;
  const topk_box *part;
  int64_t count;
  int64_t length;
  int64_t evenly_spaced; /* the runs come in groups of so many, at one pitch in the whole */
} box_runs;

box_runs box_runs_of(int dimensions, const topk_box *whole, const topk_box *part);

/* Where a run starts in the whole. In the part, it starts at run * length. */
int64_t box_run_offset(const box_runs *runs, int64_t run);

/* A region cut into boxes, which are numbered in C order. Cuts fall at multiples of the sides, as a
 * dataset's chunks do, so the boxes at the region's edges may be smaller. */
typedef struct box_grid {
  int dimensions;
  topk_box region;
  int64_t sides[TOPK_MAX_DIMENSIONS];
  int64_t counts[TOPK_MAX_DIMENSIONS]; /* of boxes */
  int64_t boxes;
} box_grid;

/* With no sides, each box is one element. */
box_grid grid_of(int dimensions, const topk_box *region, const int64_t *sides);

/* The most elements that a box has in dimensions first to end - 1. */
int64_t grid_box_size(const box_grid *grid, int first, int end);

/* The number of the box that holds a point of the region. */
int64_t grid_box_at(const box_grid *grid, const int64_t *point);

/* Joins consecutive boxes from `first` on into one, at most `most` of them, and returns how many.
 * Those that are taken one after another come out nearly equal. */
int64_t grid_take(const box_grid *grid, int64_t first, int64_t most, topk_box *box);

/* Does the same with as many as can be joined, all before `end`. */
int64_t grid_take_before(const box_grid *grid, int64_t first, int64_t end, int64_t most,
                         topk_box *box);

#endif
