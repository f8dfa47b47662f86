/* Seeded linear layers in host memory, and their x by the documented rule. */
#ifndef TOPK_TESTS_LAYER_H
#define TOPK_TESTS_LAYER_H

#include "topk_linear.h"

/* Fills in a shape's arrays, with NaN between their lines, and a bias that masks some columns. An
 * exact layer has small integers, whose sums are the same in any order and often tie. */
topk_linear draw_layer(topk_linear shape, bool has_bias, bool is_exact, uint64_t seed);
void free_layer(const topk_linear *layer);

/* Returns one x in double. The direction decides which infinity is masked. */
double directed_layer_value(const topk_linear *layer, bool smallest, int64_t row, int64_t column);

/* The same, for a selection of the largest. */
double layer_value(const topk_linear *layer, int64_t row, int64_t column);

/* Writes all of layer_value in the type of x, with the rows so many elements apart. */
void write_layer(const topk_linear *layer, void *x, int64_t stride);

/* The columns from begin to end. */
topk_linear slice_of(topk_linear layer, int64_t begin, int64_t end);

#endif
