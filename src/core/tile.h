/* These functions cut a task into tiles of selections, and each tile into pieces of columns. They
 * stage what the back end cannot reach through scratch memory. */
#ifndef TOPK_TILE_H
#define TOPK_TILE_H

#include "context.h"

/* A producer makes a task's data piece by piece, as a linear layer does. The task's inner is 1. */
typedef struct topk_producer {
  int64_t rows; /* These two are the largest sides of a piece. */
  int64_t columns;
  bool reads_host;
  /* These two do the back end's select, into records, and its look_up_targets. The piece starts at
   * this row of the task, and has no data. */
  topk_status (*select)(topk_context *context, int64_t row, const topk_task *piece);
  topk_status (*look_up)(topk_context *context, int64_t row, const topk_task *piece, void *values);
} topk_producer;

/* A tiling says which of a task's pointers the back end cannot reach, and how the task is cut. */
typedef struct topk_tiling {
  const topk_task *task;
  bool host_data;
  bool host_column_ids;
  bool host_targets;
  bool host_target_values;
  bool host_lengths;
  bool host_uniforms;
  bool host_output;
  bool waits;               /* The call returns only when its work is done. */
  bool checks_repeats;      /* Finishing looks for an index that a list has twice. */
  bool selects_in_one_step; /* Outputs need not pass through records. */
  int64_t piece_columns;
  int64_t tile_rows;
  int64_t tile_inner; /* less than the task's only if tile_rows is 1 */
} topk_tiling;

/* A tile is a range of consecutive selections. */
typedef struct topk_tile {
  int64_t row;
  int64_t rows;
  int64_t first_inner;
  int64_t inner;
} topk_tile;

/* Tells whether the pointer is neither NULL nor within the back end's reach. */
topk_status topk_needs_staging(topk_context *context, const void *pointer, bool *on_host);

/* Returns the most bytes that one staging buffer should hold. */
int64_t topk_staging_bytes(const topk_context *context);

/* Tiles leave room for records if `uses_records` is set or rows come in several pieces. */
topk_status topk_plan_tiles(topk_context *context, const topk_task *task, bool uses_records,
                            topk_tiling *tiling);

/* Steps from a zeroed tile through all of them, and returns false at the end. */
bool topk_next_tile(const topk_tiling *tiling, topk_tile *tile);

int64_t topk_first_selection(const topk_tiling *tiling, const topk_tile *tile);

/* Points at elements first to first + count of an optional array, or at a copy of them. */
topk_status topk_stage_array(topk_context *context, topk_slot slot, bool on_host, const void *array,
                             int64_t size, int64_t first, int64_t count, const void **staged);

/* Does the same, but first asks where the array lies. */
topk_status topk_stage_any_array(topk_context *context, topk_slot slot, const void *array,
                                 int64_t size, int64_t first, int64_t count, const void **staged);

/* Moves on to a matrix's rows from `first` on, or to a dense copy of them. */
topk_status topk_stage_matrix(topk_context *context, topk_slot slot, bool on_host, topk_type type,
                              int64_t first, int64_t rows, int64_t columns, const void **matrix,
                              int64_t *stride);

/* Makes a task with no sink and no uniforms for the tile's piece that starts at this column. */
topk_status topk_stage_piece(topk_context *context, const topk_tiling *tiling,
                             const topk_tile *tile, int64_t column, topk_task *piece);

/* The first of these makes a sink for the tile's outputs, and the second copies them to the
 * caller's. */
topk_status topk_stage_output(topk_context *context, const topk_tiling *tiling,
                              const topk_tile *tile, topk_sink *sink);
topk_status topk_deliver_output(topk_context *context, const topk_tiling *tiling,
                                const topk_tile *tile, const topk_sink *sink);

#endif
