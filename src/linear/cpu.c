/* A linear layer on the CPU, through a CBLAS unless it has only a few rows. */
#include "arithmetic.h"
#include "blas.h"
#include "cpu/state.h"
#include "cpu/threads.h"
#include "operations.h"

/* The most columns of one call. Each call packs the inputs anew, so fewer would cost time. */
enum { BLOCK_COLUMNS = 4096 };

/* A BLAS first repacks the weights, which takes longer than so many rows' dot products. */
enum { MAX_DOT_ROWS = 8 };

/* Selecting among one element takes about as long as so many steps of a dot product. */
enum { DEPTH_PER_ELEMENT = 16 };

/* Points a matrix of 16-bit elements at a dense copy in float, which is all that a CBLAS takes. The
 * split-K kernel converts by vectors, as the sum of one partition. */
static void widen(const topk_kernels *kernels, topk_type type, int64_t lines, int64_t depth,
                  float *to, const void **matrix, int64_t *stride) {
  const topk_splitk_task sum = {.operands = {.partials = *matrix,
                                             .type = type,
                                             .partitions = 1,
                                             .row_stride = *stride,
                                             .d = to,
                                             .d_type = TOPK_F32,
                                             .d_row_stride = depth},
                                .alpha = 1};
  for (int64_t line = 0; line < lines; line++)
    for (int64_t d = kernels ? kernels->reduce_splitk(&sum, line, 0, depth) : 0; d < depth; d++)
      to[line * depth + d] = (float)topk_load(*matrix, type, line * *stride + d);
  *matrix = to;
  *stride = depth;
}

typedef struct multiplying {
  topk_linear tile; /* whose inputs are already widened */
  bool smallest;
  char *x;
  int64_t stride;
  int64_t block_columns;
  float *widened; /* room for a block of weights for each worker, if they need it */
  const topk_kernels *kernels;
} multiplying;

static bool takes_dot_products(const multiplying *call) {
  return call->kernels && call->tile.rows <= MAX_DOT_ROWS;
}

static void apply_epilogue(const topk_linear *block, bool smallest, void *x, int64_t stride) {
  for (int64_t row = 0; row < block->rows && topk_has_epilogue(block); row++)
    for (int64_t column = 0; column < block->columns; column++)
      topk_apply_epilogue(block, smallest, column, x, row * stride + column);
}

static void multiply_blocks(const void *argument, int worker, int64_t begin, int64_t end) {
  const multiplying *call = argument;
  const int64_t size = topk_type_size(call->tile.type);
  const int64_t real_size = topk_type_size(topk_real_type(call->tile.type));
  for (int64_t item = begin; item < end; item++) {
    const int64_t first = item * call->block_columns;
    topk_linear block = call->tile;
    block.columns = topk_min(call->block_columns, block.columns - first);
    block.weights = (const char *)block.weights + first * block.weight_stride * size;
    block.bias = block.bias ? (const char *)block.bias + first * real_size : NULL;
    if (call->widened)
      widen(call->kernels, block.type, block.columns, block.depth,
            call->widened + worker * call->block_columns * block.depth, &block.weights,
            &block.weight_stride);
    char *x = call->x + first * real_size;
    (takes_dot_products(call) ? call->kernels->dot_products : topk_blas_multiply)(&block, x,
                                                                                  call->stride);
    apply_epilogue(&block, call->smallest, x, call->stride);
  }
}

static topk_status multiply(topk_context *context, const topk_linear *tile, topk_task *piece) {
  const int64_t work = tile->rows * tile->columns * topk_ceil_div(tile->depth, DEPTH_PER_ELEMENT);
  const int workers = (int)topk_min(topk_workers_for(context, work), tile->columns);
  const int64_t blocks = workers * topk_ceil_div(tile->columns, (int64_t)workers * BLOCK_COLUMNS);
  multiplying call = {*tile,
                      piece->query.smallest,
                      (void *)piece->data,
                      piece->row_stride,
                      topk_ceil_div(tile->columns, blocks),
                      NULL,
                      topk_kernels_for(context, tile->type)};
  if (topk_type_size(tile->type) == 2) {
    const bool widens_weights = !takes_dot_products(&call);
    const int64_t lines = tile->rows + (widens_weights ? workers * call.block_columns : 0);
    void *scratch;
    TOPK_TRY(topk_scratch(context, TOPK_SLOT_BLAS, lines * tile->depth * 4, &scratch));
    widen(call.kernels, tile->type, tile->rows, tile->depth, scratch, &call.tile.inputs,
          &call.tile.input_stride);
    call.widened = widens_weights ? (float *)scratch + tile->rows * tile->depth : NULL;
  }
  topk_divide_work(context, workers, topk_ceil_div(tile->columns, call.block_columns),
                   multiply_blocks, &call);
  return TOPK_OK;
}

static topk_status look_up(topk_context *context, const topk_linear *tile, const topk_task *piece,
                           void *values) {
  (void)context;
  for (int64_t row = 0; row < tile->rows; row++)
    topk_compute_target_value(tile, &piece->query, piece->targets, row, values);
  return TOPK_OK;
}

const topk_linear_operations *topk_cpu_linear_operations(void) {
  static const topk_linear_operations operations = {topk_blas_load, multiply, look_up};
  return &operations;
}
