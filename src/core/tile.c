#include "tile.h"

#include <stdlib.h>

#include "block.h"
#include "common/targets.h"
#include "outputs.h"

enum {
  MAX_STAGING_BYTES = 64 << 20,
  /* Copies of shorter runs along `inner` are slow. */
  MIN_STAGED_RUN = 256
};

topk_status topk_needs_staging(topk_context *context, const void *pointer, bool *on_host) {
  bool reached = true;
  if (pointer)
    TOPK_TRY(context->backend->reaches(context, pointer, &reached));
  *on_host = !reached;
  return TOPK_OK;
}

int64_t topk_staging_bytes(const topk_context *context) {
  return topk_min(context->memory_limit / 4, MAX_STAGING_BYTES);
}

static topk_status find_host_pointers(topk_context *context, topk_tiling *tiling) {
  const topk_task *task = tiling->task;
  if (task->columns) {
    TOPK_TRY(topk_needs_staging(context, task->data, &tiling->host_data));
    TOPK_TRY(topk_needs_staging(context, task->column_ids, &tiling->host_column_ids));
    TOPK_TRY(topk_needs_staging(context, task->lengths, &tiling->host_lengths));
  }
  if (task->columns || topk_has_several_targets(&task->query)) {
    TOPK_TRY(topk_needs_staging(context, task->targets, &tiling->host_targets));
    TOPK_TRY(topk_needs_staging(context, task->target_values, &tiling->host_target_values));
  }
  TOPK_TRY(topk_needs_staging(context, task->uniforms, &tiling->host_uniforms));
  for (int field = 0; field < TOPK_OUTPUT_COUNT && !tiling->host_output; field++)
    TOPK_TRY(topk_needs_staging(context, topk_output_get(&task->sink.output, field),
                                &tiling->host_output));
  tiling->waits = !context->backend->is_remote || tiling->host_data || tiling->host_column_ids ||
                  tiling->host_targets || tiling->host_target_values || tiling->host_lengths ||
                  tiling->host_uniforms || tiling->host_output ||
                  (task->producer && task->producer->reads_host);
  return TOPK_OK;
}

topk_status topk_plan_tiles(topk_context *context, const topk_task *task, bool uses_records,
                            topk_tiling *tiling) {
  *tiling = (topk_tiling){.task = task};
  TOPK_TRY(find_host_pointers(context, tiling));
  const int64_t budget = topk_staging_bytes(context);
  const int64_t staged_size = tiling->host_data ? topk_type_size(task->query.type) : 0;

  const int64_t column_bytes =
      staged_size * topk_min(task->inner, MIN_STAGED_RUN) + (tiling->host_column_ids ? 8 : 0);
  /* Pieces shorter than k would spend longer merging than selecting. */
  const int64_t fitting = column_bytes ? topk_max(budget / column_bytes, task->query.k) : INT64_MAX;
  const topk_producer *producer = task->producer;
  tiling->piece_columns = topk_min(topk_min(task->columns, fitting),
                                   producer ? producer->columns : TOPK_MAX_TASK_COLUMNS);
  tiling->selects_in_one_step = tiling->piece_columns == task->columns && task->columns > 0 &&
                                !task->column_ids && !producer &&
                                !topk_has_several_targets(&task->query);
  uses_records |= task->columns ? !tiling->selects_in_one_step : task->query.ragged;

  const int64_t records = task->column_ids ? 4 : uses_records ? 3 : 0;
  const int64_t selection_bytes =
      tiling->piece_columns * staged_size +
      (tiling->host_targets || tiling->host_target_values ? 16 : 0) *
          topk_targets_per_row(&task->query) +
      (tiling->host_lengths ? 8 : 0) + (tiling->host_uniforms ? 8 : 0) +
      records * topk_record_size(&task->query) +
      (tiling->host_output ? topk_output_lay_out(&task->query, 1, NULL, NULL) : 0);
  const int64_t selections = selection_bytes ? topk_max(budget / selection_bytes, 1) : INT64_MAX;
  tiling->tile_inner = topk_min(selections, task->inner);
  tiling->tile_rows =
      topk_min(topk_max(selections / task->inner, 1), producer ? producer->rows : INT64_MAX);
  return TOPK_OK;
}

bool topk_next_tile(const topk_tiling *tiling, topk_tile *tile) {
  tile->first_inner += tile->inner;
  if (tile->first_inner == tiling->task->inner) {
    tile->first_inner = 0;
    tile->row += tile->rows;
  }
  tile->rows = topk_min(tiling->tile_rows, tiling->task->rows - tile->row);
  tile->inner = topk_min(tiling->tile_inner, tiling->task->inner - tile->first_inner);
  return tile->rows > 0;
}

int64_t topk_first_selection(const topk_tiling *tiling, const topk_tile *tile) {
  return tile->row * tiling->task->inner + tile->first_inner;
}

topk_status topk_stage_array(topk_context *context, topk_slot slot, bool on_host, const void *array,
                             int64_t size, int64_t first, int64_t count, const void **staged) {
  *staged = array ? (const char *)array + first * size : NULL;
  if (!on_host)
    return TOPK_OK;
  void *copy;
  TOPK_TRY(topk_scratch(context, slot, count * size, &copy));
  TOPK_TRY(topk_copy_bytes(context, copy, *staged, count * size));
  *staged = copy;
  return TOPK_OK;
}

topk_status topk_stage_any_array(topk_context *context, topk_slot slot, const void *array,
                                 int64_t size, int64_t first, int64_t count, const void **staged) {
  bool on_host;
  TOPK_TRY(topk_needs_staging(context, array, &on_host));
  return topk_stage_array(context, slot, on_host, array, size, first, count, staged);
}

topk_status topk_stage_matrix(topk_context *context, topk_slot slot, bool on_host, topk_type type,
                              int64_t first, int64_t rows, int64_t columns, const void **matrix,
                              int64_t *stride) {
  const int64_t size = topk_type_size(type), width = columns * size;
  *matrix = (const char *)*matrix + first * *stride * size;
  if (!on_host)
    return TOPK_OK;
  topk_copy copy = {NULL, width, *matrix, *stride * size, width, rows};
  TOPK_TRY(topk_scratch(context, slot, rows * width, &copy.to));
  *matrix = copy.to;
  *stride = columns;
  return context->backend->copy(context, &copy);
}

/* Stages a block's cells. The host packs them first, since a device copies short lines slowly. */
static topk_status stage_cells(topk_context *context, topk_task *piece) {
  const int64_t bytes = piece->rows * piece->columns * topk_type_size(piece->query.type);
  void *staged;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_DATA, bytes, &staged));
  void *packed = malloc((size_t)bytes);
  if (!packed)
    return TOPK_FAIL(context, TOPK_ERROR_MEMORY, "out of host memory for a block's cells");
  topk_pack_cells(piece, packed);
  topk_status status = topk_copy_bytes(context, staged, packed, bytes);
  if (status == TOPK_OK)
    status = context->backend->synchronize(context);
  free(packed);
  piece->data = staged;
  piece->offsets = NULL;
  piece->row_stride = piece->columns;
  return status;
}

static topk_status stage_data(topk_context *context, topk_task *piece) {
  const int64_t size = topk_type_size(piece->query.type);
  const bool whole_inner = piece->inner == piece->column_stride;
  const int64_t width = (whole_inner ? piece->columns : 1) * piece->inner * size;
  topk_copy copy = {.to_pitch = width,
                    .from = piece->data,
                    .from_pitch = (whole_inner ? piece->row_stride : piece->column_stride) * size,
                    .width = width,
                    .height = whole_inner ? piece->rows : piece->columns};
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_DATA, width * copy.height, &copy.to));
  piece->data = copy.to;
  piece->column_stride = piece->inner;
  piece->row_stride = piece->columns * piece->inner;
  return context->backend->copy(context, &copy);
}

/* Makes a piece's task, and stages all that it reads but the data. */
static topk_status stage_options(topk_context *context, const topk_tiling *tiling,
                                 const topk_tile *tile, int64_t column, topk_task *piece) {
  const topk_task *task = tiling->task;
  const topk_type type = task->query.type;
  *piece = *task;
  piece->rows = tile->rows;
  piece->inner = tile->inner;
  piece->columns = topk_min(tiling->piece_columns, task->columns - column);
  piece->first_column += task->indices ? 0 : column;
  piece->first_cell = column;
  piece->sink = (topk_sink){.faults = context->faults};

  const int64_t first = topk_first_selection(tiling, tile);
  const int64_t selections = tile->rows * tile->inner;
  const int64_t per_row = topk_targets_per_row(&task->query);
  const int64_t real_size = topk_type_size(topk_real_type(type));
  const void *staged;
  piece->uniforms = NULL;
  TOPK_TRY(topk_stage_array(context, TOPK_SLOT_COLUMN_IDS, tiling->host_column_ids,
                            task->column_ids, 8, column, piece->columns, &staged));
  piece->column_ids = staged;
  TOPK_TRY(topk_stage_array(context, TOPK_SLOT_TARGETS, tiling->host_targets, task->targets, 8,
                            first * per_row, selections * per_row, &staged));
  piece->targets = staged;
  TOPK_TRY(topk_stage_array(context, TOPK_SLOT_LENGTHS, tiling->host_lengths, task->lengths, 8,
                            first, selections, &staged));
  piece->lengths = staged;
  return topk_stage_array(context, TOPK_SLOT_TARGET_VALUES, tiling->host_target_values,
                          task->target_values, real_size, first * per_row, selections * per_row,
                          &piece->target_values);
}

topk_status topk_stage_piece(topk_context *context, const topk_tiling *tiling,
                             const topk_tile *tile, int64_t column, topk_task *piece) {
  const topk_task *task = tiling->task;
  TOPK_TRY(stage_options(context, tiling, tile, column, piece));
  if (task->producer)
    return TOPK_OK;
  const int64_t offset = topk_origin(task, tile->row, tile->first_inner) +
                         (task->offsets ? 0 : column * task->column_stride);
  piece->data = (const char *)task->data + offset * topk_type_size(task->query.type);
  if (!tiling->host_data)
    return TOPK_OK;
  return task->offsets ? stage_cells(context, piece) : stage_data(context, piece);
}

/* A tile that cuts `inner` is staged too, since its lists have another stride than the caller's. */
static bool stages_output(const topk_tiling *tiling) {
  return tiling->host_output || tiling->tile_inner < tiling->task->inner;
}

/* Returns where the tile starts in the caller's output, or NULL if the field is not wanted. */
static char *callers_output(const topk_tiling *tiling, const topk_tile *tile, int field) {
  const topk_task *task = tiling->task;
  char *output = topk_output_get(&task->sink.output, field);
  const int64_t at =
      tile->row * topk_output_length(&task->query, field) * task->inner + tile->first_inner;
  return output ? output + at * topk_output_element_size(&task->query, field) : NULL;
}

topk_status topk_stage_output(topk_context *context, const topk_tiling *tiling,
                              const topk_tile *tile, topk_sink *sink) {
  *sink = (topk_sink){.faults = context->faults};
  if (!stages_output(tiling)) {
    for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
      topk_output_set(&sink->output, field, callers_output(tiling, tile, field));
    return TOPK_OK;
  }
  topk_query query = tiling->task->query;
  query.wanted = topk_output_wanted(&tiling->task->sink.output);
  const int64_t selections = tile->rows * tile->inner;
  void *memory;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_OUTPUT,
                        topk_output_lay_out(&query, selections, NULL, NULL), &memory));
  topk_output_lay_out(&query, selections, memory, &sink->output);
  return TOPK_OK;
}

topk_status topk_deliver_output(topk_context *context, const topk_tiling *tiling,
                                const topk_tile *tile, const topk_sink *sink) {
  const topk_task *task = tiling->task;
  for (int field = 0; field < TOPK_OUTPUT_COUNT && stages_output(tiling); field++) {
    const int64_t size = topk_output_element_size(&task->query, field);
    const topk_copy copy = {.to = callers_output(tiling, tile, field),
                            .to_pitch = task->inner * size,
                            .from = topk_output_get(&sink->output, field),
                            .from_pitch = tile->inner * size,
                            .width = tile->inner * size,
                            .height = tile->rows * topk_output_length(&task->query, field)};
    if (copy.to)
      TOPK_TRY(context->backend->copy(context, &copy));
  }
  return TOPK_OK;
}
