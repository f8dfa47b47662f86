/* Blocks that stand in for a trial's dense columns and their ids. */
#ifndef TOPK_TESTS_GRID_H
#define TOPK_TESTS_GRID_H

#include "suite.h"

/* A block of so many cells, with ghost cells, gaps, and dimensions reversed or swapped in memory.
 */
topk_block draw_block(int64_t cells, uint64_t *seed);

/* The global index of each cell. */
int64_t *ids_of_block(const topk_block *given);

/* Rows of a block in host memory, with NaN in all that is not one of its cells. */
typedef struct scattered {
  void *memory;
  int64_t bytes;
  int64_t first; /* the byte at which the first cell lies */
  int64_t row_stride;
} scattered;

scattered scatter_rows(const topk_input *dense, const topk_block *given);

/* The part of an input's block from begin to end along a dimension. The input points to `part`. */
topk_input cut_block(const topk_input *whole, int dimension, int64_t begin, int64_t end,
                     topk_block *part);

#endif
