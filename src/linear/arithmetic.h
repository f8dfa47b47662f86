/* The arithmetic of a linear layer that is not the BLAS's. Compiled as C and as CUDA. */
#ifndef TOPK_LINEAR_ARITHMETIC_H
#define TOPK_LINEAR_ARITHMETIC_H

#include "common/record.h"
#include "common/warp.h"
#include "topk_linear.h"

TOPK_SHARED bool topk_has_epilogue(const topk_linear *layer) {
  return layer->bias || layer->softcap > 0;
}

/* The x that masks a column: the last in the order. */
TOPK_SHARED float topk_masked_x(bool smallest) { return smallest ? INFINITY : -INFINITY; }

/* A bias of -inf masks its column, whatever the direction and the sign of beta. */
TOPK_SHARED float topk_biased(const topk_linear *layer, bool smallest, int64_t column,
                              float value) {
  const float bias = ((const float *)layer->bias)[column];
  return value + (bias == -INFINITY ? topk_masked_x(smallest) : (float)layer->beta * bias);
}

/* The soft cap leaves -inf as it is, and whatever else is masked. */
TOPK_SHARED float topk_capped(const topk_linear *layer, bool smallest, float value) {
  const float cap = (float)layer->softcap;
  return value == -INFINITY || value == topk_masked_x(smallest) ? value : cap * tanhf(value / cap);
}

/* Applies the bias and the soft cap to the scaled product at x[at], which is of this column. */
TOPK_SHARED void topk_apply_epilogue(const topk_linear *layer, bool smallest, int64_t column,
                                     void *x, int64_t at) {
  if (layer->type == TOPK_F64) {
    const double cap = layer->softcap, masked = (double)topk_masked_x(smallest);
    double value = ((double *)x)[at];
    if (layer->bias) {
      const double bias = ((const double *)layer->bias)[column];
      value += bias == -(double)INFINITY ? masked : layer->beta * bias;
    }
    const bool is_kept = cap == 0 || value == -(double)INFINITY || value == masked;
    ((double *)x)[at] = is_kept ? value : cap * tanh(value / cap);
  } else {
    float value = ((float *)x)[at];
    if (layer->bias)
      value = topk_biased(layer, smallest, column, value);
    ((float *)x)[at] = layer->softcap > 0 ? topk_capped(layer, smallest, value) : value;
  }
}

/* Writes x at the row's target to values[row], if the target is among the layer's columns. */
TOPK_IN_WARP void topk_compute_target_value(const topk_linear *layer, const topk_query *query,
                                            const int64_t *targets, int64_t row, void *values) {
  const int64_t column = topk_max(targets[row], -1) - query->index_base - layer->first_column;
  if (column < 0 || column >= layer->columns)
    return;
  double sum = 0;
  for (int64_t d = topk_lane(); d < layer->depth; d += TOPK_WARP_LANES)
    sum += topk_load(layer->inputs, layer->type, row * layer->input_stride + d) *
           topk_load(layer->weights, layer->type, column * layer->weight_stride + d);
  sum = topk_sum_up_to_lane(sum);
  if (topk_lane() == TOPK_WARP_LANES - 1) {
    topk_store(values, topk_real_type(layer->type), row, layer->alpha * sum);
    topk_apply_epilogue(layer, query->smallest, column, values, row);
  }
}

#endif
