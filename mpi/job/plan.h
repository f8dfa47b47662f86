/* How a job is cut up. Every rank makes the same plan.
 *
 *   cell    a chunk of the input, a part of a large one, or one element where there are no chunks
 *   batch   some selections, which are finished and written together
 *   round   the work that the ranks hand out at a time: a batch each, or columns of one batch each
 *   band    the selections of a batch that a worker thread takes at a time
 *   tile    the columns of a band that a source adds to a partial at a time
 *
 * With --weights, a tile has all of a rank's columns, and the library cuts it further. */
#ifndef TOPK_JOB_PLAN_H
#define TOPK_JOB_PLAN_H

#include "problem.h"

enum { MAX_WRITER_SLOTS = 32 };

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

/* Threads and has_gpu are the most that any rank has. */
typedef struct job_resources {
  int ranks;
  int threads;
  bool has_gpu;
  int64_t memory;
  /* For --weights: the least that any device has free, and the most ranks that may share one. */
  int64_t free_bytes;
  int ranks_a_device;
} job_resources;

typedef struct job_plan {
  const job_problem *problem;
  job_resources resources;
  job_origin origin;
  cell_grid selection_grid; /* each cell has every column */
  cell_grid column_grid;    /* each cell has every selection */

  job_split split;    /* never SPLIT_AUTO */
  bool is_collective; /* all ranks finish each batch together; otherwise a worker does alone */
  bool looks_up;      /* rows come in pieces, so the ranks of targets need x at the targets first */
  bool shares_tiles;  /* the workers each put a cell in the round's one tile, for the main thread */
  int64_t batch_cells;
  int64_t tile_cells;      /* of columns */
  int64_t collected_cells; /* that the writer collects to make long runs; 0 if batches do */

  int workers;
  int slots;   /* rounds under way at a time */
  int batches; /* and batches */
  int arrays;  /* of records for each batch, which its rounds take in turn */
  int writer_slots;

  /* The most that there are. */
  int64_t batch_selections;
  int64_t band_selections;
  int64_t tile_columns;

  int64_t tile_bytes; /* the size aimed at */
  int64_t collected_bytes;
  int64_t cache_bytes;    /* for the logits' decoded chunks */
  int64_t scratch_bytes;  /* for each worker's context */
  int64_t exchange_bytes; /* for the main thread's */
  double memory_needed;
} job_plan;

/* Refuses a job that cannot fit in the memory, and names the least that would do. */
bool plan_make(job_plan *plan, const job_problem *problem, const job_resources *resources,
               const job_origin *origin, topk_message *error);

/* What each slot's shared tile takes on the device. */
int64_t plan_shared_tile_bytes(const job_plan *plan);

/* Whether the one worker is the main thread. */
bool plan_works_on_main(const job_plan *plan);

/* The memory in which a dataset's readers may keep decoded chunks. */
int64_t plan_cache_bytes(const job_plan *plan, dataset_id dataset);

/* The cells that an origin's batches count. */
cell_grid plan_selection_grid(const job_problem *problem, const job_origin *origin);

/* Gives the batch that starts at a cell, and returns how many cells it has: 0 at the end. */
int64_t plan_batch(const job_plan *plan, int64_t cell, topk_box *batch);

/* A rank's part of a round. It may have no selections, or no columns. */
typedef struct job_assignment {
  cell_grid bands; /* its region is the batch */
  int64_t first_cell;
  int64_t end_cell;
} job_assignment;

job_assignment plan_assignment(const job_plan *plan, job_position round, int rank);

/* Gives the box of a band that has the assignment's column cells from `cell` on, at most so many,
 * and returns how many it has. */
int64_t plan_tile(const job_plan *plan, const job_assignment *assignment, const topk_box *band,
                  int64_t cell, int64_t most, topk_box *tile);

job_position plan_next_round(const job_plan *plan, job_position round);

#endif
