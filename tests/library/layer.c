#include "layer.h"

#include "check.h"
#include "common/element.h"
#include "oracle.h"

static void *draw_matrix(topk_type type, int64_t lines, int64_t depth, int64_t stride,
                         bool is_exact, uint64_t *seed) {
  const size_t bytes = (size_t)(lines * stride * topk_type_size(type));
  void *matrix = malloc(bytes);
  CHECK(matrix, "out of memory");
  memset(matrix, 0xff, bytes);
  for (int64_t line = 0; line < lines; line++)
    for (int64_t d = 0; d < depth; d++)
      topk_store(matrix, type, line * stride + d,
                 is_exact ? (double)(random_below(seed, 7) - 3)
                          : (double)random_below(seed, 2000001) / 1e6 - 1);
  return matrix;
}

topk_linear draw_layer(topk_linear shape, bool has_bias, bool is_exact, uint64_t seed) {
  topk_linear layer = shape;
  layer.input_stride = topk_max(shape.input_stride, shape.depth);
  layer.weight_stride = topk_max(shape.weight_stride, shape.depth);
  layer.inputs =
      draw_matrix(layer.type, layer.rows, layer.depth, layer.input_stride, is_exact, &seed);
  layer.weights =
      draw_matrix(layer.type, layer.columns, layer.depth, layer.weight_stride, is_exact, &seed);
  if (has_bias) {
    const topk_type real = topk_real_type(layer.type);
    void *bias = draw_matrix(real, layer.columns, 1, 1, is_exact, &seed);
    for (int64_t column = 1; column < layer.columns; column++)
      if (one_in(&seed, 9))
        topk_store(bias, real, column, layer.beta < 0 && one_in(&seed, 2) ? INFINITY : -INFINITY);
    layer.bias = bias;
  }
  return layer;
}

void free_layer(const topk_linear *layer) {
  free((void *)layer->inputs);
  free((void *)layer->weights);
  free((void *)layer->bias);
}

double directed_layer_value(const topk_linear *layer, bool smallest, int64_t row, int64_t column) {
  double x = 0;
  for (int64_t d = 0; d < layer->depth; d++)
    x += element_value(layer->inputs, layer->type, row * layer->input_stride + d) *
         element_value(layer->weights, layer->type, column * layer->weight_stride + d);
  x *= layer->alpha == 0 ? 1 : layer->alpha;
  const double bias =
      layer->bias ? element_value(layer->bias, topk_real_type(layer->type), column) : 0;
  if (bias == -INFINITY)
    return smallest ? INFINITY : -INFINITY;
  x += (layer->beta == 0 ? 1 : layer->beta) * bias;
  if (layer->softcap == 0 || x == -INFINITY || (smallest && x == INFINITY))
    return x;
  return layer->softcap * tanh(x / layer->softcap);
}

double layer_value(const topk_linear *layer, int64_t row, int64_t column) {
  return directed_layer_value(layer, false, row, column);
}

void write_layer(const topk_linear *layer, void *x, int64_t stride) {
  for (int64_t row = 0; row < layer->rows; row++)
    for (int64_t column = 0; column < layer->columns; column++)
      topk_store(x, topk_real_type(layer->type), row * stride + column,
                 layer_value(layer, row, column));
}

topk_linear slice_of(topk_linear layer, int64_t begin, int64_t end) {
  layer.weights =
      (const char *)layer.weights + begin * layer.weight_stride * topk_type_size(layer.type);
  if (layer.bias)
    layer.bias = (const char *)layer.bias + begin * topk_type_size(topk_real_type(layer.type));
  layer.first_column += begin;
  layer.columns = end - begin;
  return layer;
}
