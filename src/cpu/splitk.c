#include "operations.h"

static double reduce_element(const topk_splitk_task *task, int64_t row, int64_t column) {
  const topk_splitk *op = &task->operands;
  const int64_t at = row * op->row_stride + column;
  const double c = op->c ? topk_load(op->c, op->c_type, row * op->c_row_stride + column) : 0;
  double sum = topk_load(op->partials, op->type, at);
  for (int64_t part = 1; part < op->partitions; part++) {
    const double term = topk_load(op->partials, op->type, at + part * op->partition_stride);
    sum = op->type == TOPK_F64 ? sum + term : (float)sum + (float)term;
  }
  return op->type == TOPK_F64
             ? topk_splitk_f64(task->alpha, sum, task->beta, c)
             : topk_splitk_f32((float)task->alpha, (float)sum, (float)task->beta, (float)c);
}

topk_status topk_cpu_reduce_splitk(topk_context *context, const topk_splitk_task *task) {
  const topk_splitk *op = &task->operands;
  (void)context;
  for (int64_t row = 0; row < op->rows; row++)
    for (int64_t column = 0; column < op->columns; column++)
      topk_store(op->d, op->d_type, row * op->d_row_stride + column,
                 reduce_element(task, row, column));
  return TOPK_OK;
}
