#include "operations.h"
#include "state.h"
#include "threads.h"

/* Workers take runs of so many columns of a row. */
enum { RUN = 4096 };

typedef struct reducing {
  const topk_splitk_task *task;
  const topk_kernels *kernels;
  int64_t runs; /* in a row */
} reducing;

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

static void reduce_runs(const void *argument, int worker, int64_t begin, int64_t end) {
  const reducing *call = argument;
  const topk_splitk *op = &call->task->operands;
  (void)worker;
  for (int64_t run = begin; run < end; run++) {
    const int64_t row = run / call->runs;
    int64_t column = run % call->runs * RUN;
    const int64_t stop = topk_min(column + RUN, op->columns);
    if (call->kernels)
      column = call->kernels->reduce_splitk(call->task, row, column, stop);
    for (; column < stop; column++)
      topk_store(op->d, op->d_type, row * op->d_row_stride + column,
                 reduce_element(call->task, row, column));
  }
}

topk_status topk_cpu_reduce_splitk(topk_context *context, const topk_splitk_task *task) {
  const topk_splitk *op = &task->operands;
  const reducing call = {task, topk_kernels_for(context, op->type),
                         topk_ceil_div(op->columns, RUN)};
  topk_divide_work(context, topk_workers_for(context, op->partitions * op->rows * op->columns),
                   op->rows * call.runs, reduce_runs, &call);
  return TOPK_OK;
}
