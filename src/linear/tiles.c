#include "tiles.h"

enum {
  /* A tile reads all its weights, so it needs this many rows for the arithmetic to take longer. */
  GPU_ROWS = 512,
  CPU_ROWS = 1024,
  /* Larger tiles would take more of the host's memory, and no less time. */
  CPU_ELEMENTS_PER_THREAD = 1 << 23,
  /* Sides that are multiples of this suit the BLAS's kernels. */
  SIDE_UNIT = 128,
  /* Tensor cores need aligned rows, and the fused GEMM writes so many columns at a time. */
  STRIDE_UNIT = 64
};

static int64_t round_up(int64_t count, int64_t unit) { return topk_ceil_div(count, unit) * unit; }

/* The side of about equal tiles that cover so many, and are no longer than `most`. */
static int64_t even_side(int64_t count, int64_t most) {
  if (count <= most || most < SIDE_UNIT)
    return topk_max(topk_min(count, most), 1);
  return round_up(topk_ceil_div(count, topk_ceil_div(count, most - most % SIDE_UNIT)), SIDE_UNIT);
}

/* Whole rows need no merging, so a tile is as wide as it can be once it has enough rows. Tiles take
 * half of the memory, and leave the rest to selecting. */
static void choose_sides(const topk_context *context, topk_linear_tiles *tiles) {
  const topk_linear *layer = &tiles->layer;
  const bool is_cpu = context->device == TOPK_DEVICE_CPU;
  const int64_t size = topk_type_size(layer->type);
  const int64_t real_size = topk_type_size(topk_real_type(layer->type));
  const int64_t widened = is_cpu && size == 2 ? 4 : 0;
  const int64_t row_bytes =
      layer->depth * (widened + (tiles->host_inputs ? size : 0)) + STRIDE_UNIT * real_size;
  const int64_t column_bytes =
      layer->depth * (widened + (tiles->host_weights ? size : 0)) + real_size;
  const int64_t budget = context->memory_limit / 2;
  const int64_t elements =
      topk_min(is_cpu ? (int64_t)context->threads * CPU_ELEMENTS_PER_THREAD : INT64_MAX,
               TOPK_MAX_TASK_COLUMNS);

  const int64_t enough_rows =
      topk_min(is_cpu ? CPU_ROWS : GPU_ROWS, budget / 2 / (row_bytes + SIDE_UNIT * real_size));
  const int64_t rows = topk_max(topk_min(layer->rows, enough_rows), 1);
  const int64_t columns = even_side(
      layer->columns,
      topk_min((budget - rows * row_bytes) / (rows * real_size + column_bytes), elements / rows));
  const int64_t fitting_rows =
      (budget - columns * column_bytes) / (columns * real_size + row_bytes);
  tiles->producer.columns = columns;
  tiles->producer.rows = even_side(layer->rows, topk_min(fitting_rows, elements / columns));
}

/* Moves on to a matrix's lines from `first` on, or to a dense copy of them on the device. */
static topk_status stage_lines(topk_context *context, topk_slot slot, bool on_host, topk_type type,
                               int64_t first, int64_t lines, int64_t depth, const void **matrix,
                               int64_t *stride) {
  const int64_t size = topk_type_size(type);
  *matrix = (const char *)*matrix + first * *stride * size;
  if (!on_host)
    return TOPK_OK;
  topk_copy copy = {NULL, depth * size, *matrix, *stride * size, depth * size, lines};
  TOPK_TRY(topk_scratch(context, slot, lines * depth * size, &copy.to));
  *matrix = copy.to;
  *stride = depth;
  return context->backend->copy(context, &copy);
}

static topk_status stage_tile(topk_context *context, const topk_linear_tiles *tiles, int64_t row,
                              const topk_task *piece, topk_linear *tile) {
  const int64_t column = piece->first_column - tiles->layer.first_column;
  *tile = tiles->layer;
  tile->rows = piece->rows;
  tile->columns = piece->columns;
  tile->first_column = piece->first_column;
  TOPK_TRY(stage_lines(context, TOPK_SLOT_INPUTS, tiles->host_inputs, tile->type, row, tile->rows,
                       tile->depth, &tile->inputs, &tile->input_stride));
  TOPK_TRY(stage_lines(context, TOPK_SLOT_WEIGHTS, tiles->host_weights, tile->type, column,
                       tile->columns, tile->depth, &tile->weights, &tile->weight_stride));
  return topk_stage_array(context, TOPK_SLOT_ADDEND, tiles->host_bias, tile->bias,
                          topk_type_size(piece->query.type), column, tile->columns, &tile->bias);
}

static topk_status produce(topk_context *context, int64_t row, topk_task *piece) {
  const topk_linear_tiles *tiles = (const topk_linear_tiles *)piece->producer;
  topk_linear tile;
  void *x;
  piece->row_stride = round_up(piece->columns, STRIDE_UNIT);
  TOPK_TRY(stage_tile(context, tiles, row, piece, &tile));
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_DATA,
                        piece->rows * piece->row_stride * topk_type_size(piece->query.type), &x));
  piece->data = x;
  return tiles->operations->multiply(context, &tile, piece);
}

static topk_status look_up(topk_context *context, int64_t row, const topk_task *piece,
                           void *values) {
  const topk_linear_tiles *tiles = (const topk_linear_tiles *)piece->producer;
  topk_linear tile;
  TOPK_TRY(stage_tile(context, tiles, row, piece, &tile));
  return tiles->operations->look_up(context, &tile, piece, values);
}

topk_status topk_plan_linear_tiles(topk_context *context, topk_linear_tiles *tiles) {
  const topk_linear *layer = &tiles->layer;
  TOPK_TRY(topk_needs_staging(context, layer->inputs, &tiles->host_inputs));
  TOPK_TRY(topk_needs_staging(context, layer->weights, &tiles->host_weights));
  TOPK_TRY(topk_needs_staging(context, layer->bias, &tiles->host_bias));
  tiles->operations = context->device == TOPK_DEVICE_CPU ? topk_cpu_linear_operations()
                                                         : topk_cuda_linear_operations();
  tiles->producer =
      (topk_producer){.reads_host = tiles->host_inputs || tiles->host_weights || tiles->host_bias,
                      .produce = produce,
                      .look_up = look_up};
  choose_sides(context, tiles);
  return TOPK_OK;
}
