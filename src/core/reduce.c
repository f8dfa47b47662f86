/* This file checks a split-K reduction, and stages the operands that the back end cannot reach. */
#include <inttypes.h>

#include "arguments.h"
#include "float_state.h"
#include "region.h"
#include "run.h"
#include "tile.h"

typedef struct host_operands {
  bool partials, c, d;
} host_operands;

static topk_status take_stride(topk_context *context, const char *name, int64_t count,
                               int64_t dense, int64_t least, int64_t *stride) {
  TOPK_TRY(topk_check_size(context, name, *stride));
  *stride = *stride ? *stride : dense;
  if (*stride < least)
    return TOPK_REFUSE(context, "%s is %" PRId64 ", less than a row's %" PRId64 " columns", name,
                       *stride, least);
  if (*stride && count > TOPK_MAX_ELEMENTS / *stride)
    return TOPK_REFUSE(context, "%" PRId64 " steps of %s %" PRId64 " overflow 2^56", count, name,
                       *stride);
  return TOPK_OK;
}

static topk_status take_result_type(topk_context *context, const char *name, topk_type accumulator,
                                    topk_type fallback, topk_type *type) {
  *type = *type ? *type : fallback;
  TOPK_TRY(topk_check_type(context, name, *type));
  if (*type != accumulator && topk_type_size(*type) != 2)
    return TOPK_REFUSE(context, "%s is %s, but must be f16, bf16 or the accumulator's %s", name,
                       topk_type_name(*type), topk_type_name(accumulator));
  return TOPK_OK;
}

static topk_status take_shape(topk_context *context, topk_splitk *op) {
  TOPK_TRY(topk_check_type(context, "type", op->type));
  TOPK_TRY(topk_check_size(context, "rows", op->rows));
  TOPK_TRY(topk_check_size(context, "columns", op->columns));
  if (op->partitions < 1)
    return TOPK_REFUSE(context, "partitions is %" PRId64 ", but must be at least 1",
                       op->partitions);
  const topk_type accumulator = topk_real_type(op->type);
  TOPK_TRY(take_result_type(context, "d_type", accumulator, accumulator, &op->d_type));
  TOPK_TRY(take_result_type(context, "c_type", accumulator, op->d_type, &op->c_type));
  const int64_t width = op->columns;
  TOPK_TRY(take_stride(context, "row_stride", op->rows, width, width, &op->row_stride));
  TOPK_TRY(take_stride(context, "c_row_stride", op->rows, width, width, &op->c_row_stride));
  TOPK_TRY(take_stride(context, "d_row_stride", op->rows, width, width, &op->d_row_stride));
  if (op->c_is_row)
    op->c_row_stride = 0;
  /* A stride of one row is enough, for partitions that are interleaved row by row. */
  return take_stride(context, "partition_stride", op->partitions, op->rows * op->row_stride,
                     op->rows ? width : 0, &op->partition_stride);
}

static topk_status take_pointers(topk_context *context, topk_splitk_task *task) {
  topk_splitk *op = &task->operands;
  TOPK_TRY(topk_check_pointer(context, "partials", op->partials, topk_type_size(op->type)));
  TOPK_TRY(topk_check_pointer(context, "d", op->d, topk_type_size(op->d_type)));
  if (task->beta == 0) {
    task->beta = 0; /* not -0 */
    op->c = NULL;
    return TOPK_OK;
  }
  TOPK_TRY(topk_check_pointer(context, "c", op->c, topk_type_size(op->c_type)));
  if (op->c == op->d &&
      (op->c_type != op->d_type || (op->rows > 1 && op->c_row_stride != op->d_row_stride)))
    return TOPK_REFUSE(
        context, "d is c, but %s with row stride %" PRId64 " against %s with %" PRId64,
        topk_type_name(op->d_type), op->d_row_stride, topk_type_name(op->c_type), op->c_row_stride);
  return TOPK_OK;
}

static char *element(const void *matrix, topk_type type, int64_t at) {
  return (char *)matrix + at * topk_type_size(type);
}

static topk_region matrix_region(const char *name, const void *matrix, topk_type type, int64_t rows,
                                 int64_t columns, int64_t stride) {
  const int64_t size = topk_type_size(type);
  return (topk_region){name, matrix, columns * size, rows, stride * size};
}

static topk_status check_d_apart(topk_context *context, const topk_splitk *op) {
  const topk_region d =
      matrix_region("d", op->d, op->d_type, op->rows, op->columns, op->d_row_stride);
  const topk_region c = matrix_region("c", op->c, op->c_type, op->c_is_row ? 1 : op->rows,
                                      op->columns, op->c_row_stride);
  if (op->c != op->d)
    TOPK_TRY(topk_check_apart(context, &d, &c));
  for (int64_t part = 0; part < op->partitions; part++) {
    const topk_region partition =
        matrix_region("partials", element(op->partials, op->type, part * op->partition_stride),
                      op->type, op->rows, op->columns, op->row_stride);
    TOPK_TRY(topk_check_apart(context, &d, &partition));
  }
  return TOPK_OK;
}

static topk_status copy_matrix(topk_context *context, topk_type type, int64_t rows, int64_t columns,
                               void *to, int64_t to_stride, const void *from, int64_t from_stride) {
  const int64_t size = topk_type_size(type);
  const topk_copy copy = {to, to_stride * size, from, from_stride * size, columns * size, rows};
  return context->backend->copy(context, &copy);
}

static topk_status stage_inputs(topk_context *context, host_operands on_host, topk_splitk *op) {
  const int64_t area = op->rows * op->columns;
  void *staged;
  if (on_host.partials) {
    TOPK_TRY(topk_scratch(context, TOPK_SLOT_DATA, op->partitions * area * topk_type_size(op->type),
                          &staged));
    for (int64_t part = 0; part < op->partitions; part++)
      TOPK_TRY(copy_matrix(context, op->type, op->rows, op->columns,
                           element(staged, op->type, part * area), op->columns,
                           element(op->partials, op->type, part * op->partition_stride),
                           op->row_stride));
    op->partials = staged;
    op->row_stride = op->columns;
    op->partition_stride = area;
  }
  if (on_host.c) {
    TOPK_TRY(topk_scratch(context, TOPK_SLOT_ADDEND, area * topk_type_size(op->c_type), &staged));
    TOPK_TRY(copy_matrix(context, op->c_type, op->c_is_row ? 1 : op->rows, op->columns, staged,
                         op->columns, op->c, op->c_row_stride));
    op->c = staged;
    op->c_row_stride = op->c_is_row ? 0 : op->columns;
  }
  return TOPK_OK;
}

static topk_status reduce_tile(topk_context *context, host_operands on_host,
                               topk_splitk_task tile) {
  topk_splitk *op = &tile.operands;
  const topk_splitk callers = *op;
  TOPK_TRY(stage_inputs(context, on_host, op));
  if (!on_host.d)
    return context->backend->reduce_splitk(context, &tile);
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_OUTPUT,
                        op->rows * op->columns * topk_type_size(op->d_type), &op->d));
  op->d_row_stride = op->columns;
  TOPK_TRY(context->backend->reduce_splitk(context, &tile));
  return copy_matrix(context, op->d_type, op->rows, op->columns, callers.d, callers.d_row_stride,
                     op->d, op->d_row_stride);
}

static topk_status reduce_tiles(topk_context *context, host_operands on_host,
                                const topk_splitk_task *task) {
  const topk_splitk *op = &task->operands;
  const int64_t area =
      topk_max(topk_staging_bytes(context) / ((op->partitions + 8) * topk_type_size(op->type)), 1);
  const int64_t tile_rows = topk_max(area / op->columns, 1);
  for (int64_t row = 0; row < op->rows; row += tile_rows) {
    for (int64_t column = 0; column < op->columns; column += area) {
      topk_splitk_task tile = *task;
      topk_splitk *part = &tile.operands;
      part->rows = topk_min(tile_rows, op->rows - row);
      part->columns = topk_min(area, op->columns - column);
      part->partials = element(op->partials, op->type, row * op->row_stride + column);
      part->c = op->c ? element(op->c, op->c_type, row * op->c_row_stride + column) : NULL;
      part->d = element(op->d, op->d_type, row * op->d_row_stride + column);
      TOPK_TRY(reduce_tile(context, on_host, tile));
    }
  }
  return TOPK_OK;
}

topk_status topk_reduce_splitk(topk_context *context, const topk_splitk *operands, double alpha,
                               double beta) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  if (!operands)
    return TOPK_REFUSE(context, "operands is NULL");
  const bool wide = operands->type == TOPK_F64;
  /* The factors are volatile, so that the compiler cannot round them before the floating-point
   * state is set. */
  const volatile double given[] = {alpha, beta};
  topk_splitk_task task = {*operands, wide ? given[0] : (float)given[0],
                           wide ? given[1] : (float)given[1]};
  TOPK_TRY(take_shape(context, &task.operands));
  if (operands->rows == 0 || operands->columns == 0)
    return TOPK_OK;
  TOPK_TRY(take_pointers(context, &task));
  TOPK_TRY(check_d_apart(context, &task.operands));
  host_operands on_host;
  TOPK_TRY(topk_needs_staging(context, task.operands.partials, &on_host.partials));
  TOPK_TRY(topk_needs_staging(context, task.operands.c, &on_host.c));
  TOPK_TRY(topk_needs_staging(context, task.operands.d, &on_host.d));
  if (!on_host.partials && !on_host.c && !on_host.d)
    return context->backend->reduce_splitk(context, &task);
  return topk_run_end(context, true, reduce_tiles(context, on_host, &task));
}
