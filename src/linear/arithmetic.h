/* The arithmetic of a linear layer that is not the BLAS's. Compiled as C and as CUDA. */
#ifndef TOPK_LINEAR_ARITHMETIC_H
#define TOPK_LINEAR_ARITHMETIC_H

#include "topk_linear.h"
#include "warp.h"

TOPK_SHARED bool topk_has_epilogue(const topk_linear *layer) {
  return layer->bias || layer->softcap > 0;
}

TOPK_SHARED float topk_biased(const topk_linear *layer, int64_t column, float value) {
  return value + (float)layer->beta * ((const float *)layer->bias)[column];
}

TOPK_SHARED float topk_capped(const topk_linear *layer, float value) {
  const float cap = (float)layer->softcap;
  return value > -INFINITY ? cap * tanhf(value / cap) : value;
}

/* Applies the bias and the soft cap to the scaled product at x[at], which is of this column. */
TOPK_SHARED void topk_apply_epilogue(const topk_linear *layer, int64_t column, void *x,
                                     int64_t at) {
  if (layer->type == TOPK_F64) {
    const double cap = layer->softcap;
    double value = ((double *)x)[at];
    if (layer->bias)
      value += layer->beta * ((const double *)layer->bias)[column];
    ((double *)x)[at] = cap > 0 && value > -(double)INFINITY ? cap * tanh(value / cap) : value;
  } else {
    const float value =
        layer->bias ? topk_biased(layer, column, ((float *)x)[at]) : ((float *)x)[at];
    ((float *)x)[at] = layer->softcap > 0 ? topk_capped(layer, value) : value;
  }
}

/* Writes x at the row's target to values[row], if the target is among the layer's columns. */
TOPK_IN_WARP void topk_compute_target_value(const topk_linear *layer, const int64_t *targets,
                                            int64_t index_base, int64_t row, void *values) {
  const int64_t column = topk_max(targets[row], -1) - index_base - layer->first_column;
  if (column < 0 || column >= layer->columns)
    return;
  double sum = 0;
  for (int64_t d = topk_lane(); d < layer->depth; d += TOPK_WARP_LANES)
    sum += topk_load(layer->inputs, layer->type, row * layer->input_stride + d) *
           topk_load(layer->weights, layer->type, column * layer->weight_stride + d);
  sum = topk_sum_up_to_lane(sum);
  if (topk_lane() == TOPK_WARP_LANES - 1) {
    topk_store(values, topk_real_type(layer->type), row, layer->alpha * sum);
    topk_apply_epilogue(layer, column, values, row);
  }
}

#endif
