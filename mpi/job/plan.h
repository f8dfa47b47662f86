/* How a job is cut up. Every rank makes the same plan.
 *
 * A cell is a chunk of the input, or one element where there are no chunks. From large to small:
 *   batch   some selections, finished and written together
 *   round   what the ranks do between two exchanges: a batch each, or a span of one batch's columns
 *   share   one rank's part of a round, which one worker thread takes
 *   tile    the columns of a share that one kernel call takes
 *   block   the part of a tile that is read and copied to a GPU at a time */
#ifndef TOPK_JOB_PLAN_H
#define TOPK_JOB_PLAN_H

#include "problem.h"

/* How far a job has come: every selection cell before `batch` is finished, and in the batch that
 * starts there, every column cell before `column`. It holds for any number of ranks. */
typedef struct job_position {
  int64_t batch;
  int64_t column;
} job_position;

/* Where a job starts, and what gives that position its meaning. */
typedef struct job_origin {
  job_position position;
  int64_t cell[TOPK_MAX_DIMENSIONS]; /* all 0 for a new job */
  int64_t batch_cells;               /* binds the plan only if the position is inside a batch */
} job_origin;

/* What the plan has to work with. Threads and has_gpu are the most that any rank has. */
typedef struct job_means {
  int ranks;
  int threads;
  bool has_gpu;
  int64_t memory;
  job_split split;
} job_means;

typedef struct job_plan {
  const job_problem *problem;
  job_means means;
  job_origin origin;
  cell_grid selection_grid; /* each cell has every column */
  cell_grid column_grid;    /* each cell has every selection */

  job_split split; /* never SPLIT_AUTO */
  int64_t batch_cells;
  int64_t share_cells; /* of columns, as tile_cells */
  int64_t tile_cells;
  int64_t block_chunks;
  int64_t probe[TOPK_MAX_DIMENSIONS]; /* the shape of what is read to look up a target's value */

  bool merges_shares; /* so a share's result is records, and not a parcel */
  bool has_pieces;    /* some tile has only part of its selections' columns */
  /* Ranks of targets in pieces need x at the targets first. Where shares are merged, it is looked
   * up for a window of so many batches at a time; otherwise the window is 0. */
  bool needs_target_values;
  int64_t window;

  int workers;
  int slots; /* shares that a rank may have under way */

  /* The most that there are. */
  int64_t batch_selections;
  int64_t tile_elements;
  int64_t block_bytes;

  int64_t scratch_bytes; /* for each worker's context */
  double memory_needed;
} job_plan;

/* The cells that an origin's batches count. */
cell_grid plan_selection_grid(const job_problem *problem, const job_origin *origin);

/* Refuses a job that cannot fit in the memory, and names the size that would do. */
bool plan_make(job_plan *plan, const job_problem *problem, const job_means *means,
               const job_origin *origin, job_fault *fault);

#endif
