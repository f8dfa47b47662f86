/* How a job is cut up. Every rank makes the same plan, which docs/architecture.md explains.
 *
 *   grain   the smallest box of x that is worth reading on its own, such as a chunk
 *   batch   some rows, which are finished and written together
 *   round   the work that the ranks take at a time: a batch each, or some columns each of one batch
 *   band    the rows of a batch that a worker thread takes at a time
 *   tile    the columns of a band that a source adds to the band's records at a time */
#ifndef TOPK_PLAN_PLAN_H
#define TOPK_PLAN_PLAN_H

#include "problem.h"

enum { MAX_WRITER_SLOTS = 2 };

/* How far a job has come, in grains, so that it holds for any number of ranks. The rows before
 * `batch` are finished, and the batch that starts there has had the columns before `column`. */
typedef struct job_position {
  int64_t batch;
  int64_t column;
} job_position;

/* Where a job starts, and what gives that position its meaning. */
typedef struct job_origin {
  job_position position;
  int64_t grain[TOPK_MAX_DIMENSIONS]; /* It is all 0 for a new job. */
  int64_t batch_grains;               /* This binds the plan only inside a batch. */
} job_origin;

/* The threads and has_gpu are the most that any rank has. */
typedef struct job_resources {
  int ranks;
  int threads;
  bool has_gpu;
  int64_t memory;
  /* For --weights: the least that any device has free, and the most ranks that may share one. */
  int64_t free_bytes;
  int ranks_per_device;
} job_resources;

/* What a source says of how it may be cut. */
typedef struct source_cuts {
  int64_t grain[TOPK_MAX_DIMENSIONS];
  bool is_filtered;   /* To read any part of a grain, the source decodes all of it. */
  bool shares_chunks; /* Its workers can then read one decoded grain between them. */
  /* A source that keeps a slab of the columns for the whole job chooses the split. */
  job_split split;
  int most_workers;
  double tile_bytes; /* A tile of this size is the fastest. */
  /* A worker's buffers take so much for each element and for each row of its tile. */
  double element_bytes;
  double row_bytes;
  double element_cost; /* Making an element takes as long as reading so many bytes. */
} source_cuts;

typedef struct job_plan {
  const job_problem *problem;
  job_resources resources;
  source_cuts cuts;
  job_origin origin;
  box_grid row_grid;    /* Its boxes are a grain's rows, with every column. */
  box_grid column_grid; /* Its boxes are a grain's columns, with every row. */

  job_split split;    /* It is never SPLIT_AUTO. */
  bool is_collective; /* All ranks finish each batch together. Otherwise one worker does. */
  bool looks_up;      /* The values of x at the targets are read before the rows are. */
  int64_t batch_grains;
  int64_t tile_grains;
  int64_t collected_grains; /* The writer collects so many to make long runs, unless this is 0. */

  int workers;
  int slots;   /* So many rounds are under way at a time, */
  int batches; /* and so many batches. */
  int arrays;  /* A batch has so many arrays of records, which its rounds take in turn. */
  int writer_slots;

  /* These are the sizes of the largest batch, band and tile. */
  int64_t batch_rows;
  int64_t band_rows;
  int64_t tile_columns;

  int64_t collected_bytes;
  int64_t cache_bytes[DATASET_COUNT]; /* for decoded chunks */
  int64_t scratch_bytes;              /* for each worker's context */
  int64_t exchange_bytes;             /* for the main thread's */
  double memory_needed;               /* without what only saves time */
} job_plan;

/* Refuses a job that cannot fit in the memory, and names the least that would do. */
bool plan_make(job_plan *plan, const job_problem *problem, const job_resources *resources,
               const source_cuts *cuts, const job_origin *origin, topk_message *error);

/* The grains that an origin's batches count. */
box_grid plan_row_grid(const job_problem *problem, const job_origin *origin);

#endif
