/* A linear layer as the producer of a task's data. */
#ifndef TOPK_LINEAR_TILES_H
#define TOPK_LINEAR_TILES_H

#include "core/tile.h"
#include "operations.h"

typedef struct topk_linear_tiles {
  topk_producer producer;
  topk_linear layer; /* checked, with the defaults filled in */
  const topk_linear_operations *operations;
  bool host_inputs;
  bool host_weights;
  bool host_bias;
} topk_linear_tiles;

/* Fills in all but the layer, which must have rows. */
topk_status topk_plan_linear_tiles(topk_context *context, topk_linear_tiles *tiles);

#endif
