/* The sizes and limits that the planner reckons with. */
#ifndef TOPK_JOB_SIZES_H
#define TOPK_JOB_SIZES_H

#include "output/results.h"
#include "plan.h"
#include "source/source.h"

enum {
  KIB = 1 << 10,
  MIB = 1 << 20,
  /* A GPU's tile makes a launch and a wait cheap beside its reading, and a CPU's a merge. */
  GPU_TILE_BYTES = 32 * MIB,
  CPU_TILE_BYTES = 4 * MIB,
  /* Progress is saved between rounds, so a worker's part of one must not take long. */
  MAX_BAND_BYTES = 128 * MIB,
  MAX_TILE_CHUNKS = 4096,
  /* Shorter reads and writes waste their time in the system call. */
  MIN_RUN_BYTES = 16 * KIB,
  TILES_PER_WORKER = 8,
  /* A buffer that only saves time takes this part of the memory. */
  MINOR_PART = 16
};

static inline int64_t clamp(double value, int64_t least, int64_t most) {
  return value >= (double)most    ? most
         : value <= (double)least ? topk_min(least, most)
                                  : (int64_t)value;
}

static inline double record_bytes(const job_plan *plan) {
  return (double)topk_record_size(&plan->problem->query);
}

static inline double result_bytes(const job_plan *plan) {
  return (double)results_bytes(plan->problem, 16) / 16;
}

static inline double element_bytes(const job_plan *plan) {
  return source_of(plan->problem)->element_bytes(plan->problem);
}

static inline bool has_weights(const job_plan *plan) { return plan->problem->options.weights; }

/* What a linear layer's inputs take for each row. */
static inline double input_bytes(const job_plan *plan) {
  return (double)((1 + plan->resources.has_gpu) * plan->problem->depth *
                  topk_type_size(plan->problem->product_type));
}

/* Whether reading any of a chunk decodes all of it. */
static inline bool is_filtered(const job_plan *plan) {
  return logits_of(plan->problem)->chunk_bytes > 0;
}

static inline int64_t cell_selections(const job_plan *plan) {
  const cell_grid *grid = &plan->selection_grid;
  return grid_cell_size(grid, 0, plan->problem->first_axis) *
         grid_cell_size(grid, plan->problem->end_axis, grid->dimensions);
}

static inline int64_t cell_columns(const job_plan *plan) {
  return grid_cell_size(&plan->column_grid, plan->problem->first_axis, plan->problem->end_axis);
}

/* What one cell takes in a tile's buffers. */
static inline double cell_bytes(const job_plan *plan) {
  return element_bytes(plan) * (double)(cell_selections(plan) * cell_columns(plan));
}

/* What so many chunks take in a tile's buffers. */
static inline double chunks_bytes(const job_plan *plan, double chunks) {
  const topk_description *logits = logits_of(plan->problem);
  return logits->is_chunked ? chunks * (double)product(logits->chunk, 0, logits->dimensions) /
                                  (double)plan->problem->partitions * element_bytes(plan)
                            : (double)INFINITY;
}

static inline double most_band_bytes(const job_plan *plan) {
  return fmin((double)topk_min(plan->resources.memory, MAX_BAND_BYTES),
              chunks_bytes(plan, TILES_PER_WORKER * MAX_TILE_CHUNKS));
}

/* The column cells of a batch that one rank has. */
static inline int64_t slab_cells(const job_plan *plan) {
  return topk_ceil_div(plan->column_grid.cells,
                       plan->split == SPLIT_ROWS ? 1 : plan->resources.ranks);
}

/* A tile has k columns. A filtered chunk's many selections could leave it no more, so there it must
 * also outweigh its records. */
static inline int64_t least_tile_cells(const job_plan *plan) {
  const double columns = fmax((double)plan->problem->query.k,
                              is_filtered(plan) * 2 * record_bytes(plan) / element_bytes(plan));
  return clamp(ceil(columns / (double)cell_columns(plan)), 1, plan->column_grid.cells);
}

#endif
