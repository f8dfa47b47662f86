/* This header describes a split-K reduction for a back end, and its one rounding rule. It compiles
 * as C and as CUDA. */
#ifndef TOPK_SPLITK_H
#define TOPK_SPLITK_H

#include "element.h"

/* The operands have their defaults filled in. C is NULL when beta is 0, and its stride is 0 when it
 * is one row. Alpha and beta are already rounded to the accumulator's type. */
typedef struct topk_splitk_task {
  topk_splitk operands;
  double alpha;
  double beta;
} topk_splitk_task;

/* Processors differ in the NaN that they produce, so each is replaced by the same one. */
TOPK_SHARED float topk_splitk_f32(float alpha, float sum, float beta, float c) {
  const float result = fmaf(alpha, sum, beta * c);
  return isnan(result) ? NAN : result;
}

TOPK_SHARED double topk_splitk_f64(double alpha, double sum, double beta, double c) {
  const double result = fma(alpha, sum, beta * c);
  return isnan(result) ? (double)NAN : result;
}

#endif
