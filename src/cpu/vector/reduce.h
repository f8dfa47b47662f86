/* This is the split-K kernel. */
#ifndef TOPK_VECTOR_REDUCE_H
#define TOPK_VECTOR_REDUCE_H

#include "simd.h"

enum { REDUCED_AT_ONCE = 4 };

INLINE void reduce_vectors(topk_type type, const topk_splitk_task *task, int64_t row,
                           int64_t column, int count) {
  const topk_splitk *op = &task->operands;
  const int64_t at = row * op->row_stride + column;
  reals sums[REDUCED_AT_ONCE];
  UNROLLED for (int64_t i = 0; i < count; i++) sums[i] = load(type, op->partials, at + i * LANES);
  for (int64_t part = 1; part < op->partitions; part++) {
    UNROLLED for (int64_t i = 0; i < count; i++) {
      sums[i] += load(type, op->partials, at + part * op->partition_stride + i * LANES);
    }
  }
  for (int64_t i = 0; i < count; i++, column += LANES) {
    const reals c = op->c ? load(op->c_type, op->c, row * op->c_row_stride + column) : (reals){0};
    store(op->d_type, op->d, row * op->d_row_stride + column,
          fused(all_reals((real)task->alpha), sums[i], (real)task->beta * c));
  }
}

INLINE int64_t reduce_typed(topk_type type, const topk_splitk_task *task, int64_t row,
                            int64_t column, int64_t end) {
  const int64_t stride = (int64_t)REDUCED_AT_ONCE * LANES;
  for (; column + stride <= end; column += stride)
    reduce_vectors(type, task, row, column, REDUCED_AT_ONCE);
  for (; column + LANES <= end; column += LANES)
    reduce_vectors(type, task, row, column, 1);
  return column;
}

static int64_t reduce_splitk(const topk_splitk_task *task, int64_t row, int64_t begin,
                             int64_t end) {
  /* The compiler knows that no store to D can change this copy. */
  const topk_splitk_task own = *task;
  return WITH_TYPE(own.operands.type, reduce_typed, &own, row, begin, end);
}

#endif
