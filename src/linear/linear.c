/* The public calls, which check a layer and run it as any other task. */
#include <float.h>
#include <inttypes.h>

#include "core/arguments.h"
#include "core/float_state.h"
#include "core/partial.h"
#include "core/region.h"
#include "core/run.h"
#include "tiles.h"

/* A BLAS counts in int. */
static topk_status check_length(topk_context *context, const char *name, int64_t length,
                                int64_t least) {
  if (length < least || length > INT32_MAX)
    return TOPK_REFUSE(context, "%s is %" PRId64 ", but must be from %" PRId64 " to 2^31 - 1", name,
                       length, least);
  return TOPK_OK;
}

static topk_status check_factor(topk_context *context, const char *name, topk_type type,
                                double factor) {
  const double least = type == TOPK_F64 ? DBL_MIN : (double)FLT_MIN;
  const double most = type == TOPK_F64 ? DBL_MAX : (double)FLT_MAX;
  if (factor != 0 && !(fabs(factor) >= least && fabs(factor) <= most))
    return TOPK_REFUSE(context, "%s is %g, but must be 0 or a normal %s number", name, factor,
                       topk_type_name(topk_real_type(type)));
  return TOPK_OK;
}

static topk_status take_shape(topk_context *context, topk_linear *layer) {
  TOPK_TRY(topk_check_type(context, "type", layer->type));
  TOPK_TRY(topk_check_size(context, "rows", layer->rows));
  TOPK_TRY(topk_check_size(context, "columns", layer->columns));
  if (layer->rows == 0 || layer->columns == 0) {
    layer->inputs = layer->weights = layer->bias = NULL;
    layer->depth = layer->input_stride = layer->weight_stride = 0;
    return TOPK_OK;
  }
  layer->input_stride = layer->input_stride ? layer->input_stride : layer->depth;
  layer->weight_stride = layer->weight_stride ? layer->weight_stride : layer->depth;
  TOPK_TRY(check_length(context, "depth", layer->depth, 1));
  TOPK_TRY(check_length(context, "input_stride", layer->input_stride, layer->depth));
  TOPK_TRY(check_length(context, "weight_stride", layer->weight_stride, layer->depth));
  TOPK_TRY(topk_check_product(context, "rows * input_stride", layer->rows, layer->input_stride));
  TOPK_TRY(
      topk_check_product(context, "columns * weight_stride", layer->columns, layer->weight_stride));
  TOPK_TRY(topk_check_pointer(context, "inputs", layer->inputs, topk_type_size(layer->type)));
  TOPK_TRY(topk_check_pointer(context, "weights", layer->weights, topk_type_size(layer->type)));
  return layer->bias ? topk_check_pointer(context, "bias", layer->bias,
                                          topk_type_size(topk_real_type(layer->type)))
                     : TOPK_OK;
}

static topk_status take_factors(topk_context *context, topk_linear *layer) {
  TOPK_TRY(check_factor(context, "alpha", layer->type, layer->alpha));
  TOPK_TRY(check_factor(context, "beta", layer->type, layer->beta));
  TOPK_TRY(check_factor(context, "softcap", layer->type, layer->softcap));
  if (layer->softcap < 0)
    return TOPK_REFUSE(context, "softcap is %g, but must be positive, or 0 for none",
                       layer->softcap);
  layer->alpha = layer->alpha == 0 ? 1 : layer->alpha;
  layer->beta = layer->beta == 0 ? 1 : layer->beta;
  return TOPK_OK;
}

/* Makes a task with no sink, whose data the tiles produce. */
static topk_status make_task(topk_context *context, const topk_linear *given,
                             const topk_options *options, unsigned wanted, topk_linear_tiles *tiles,
                             topk_task *task) {
  if (!given)
    return TOPK_REFUSE(context, "layer is NULL");
  tiles->layer = *given;
  TOPK_TRY(take_shape(context, &tiles->layer));
  TOPK_TRY(take_factors(context, &tiles->layer));
  const topk_input shape = {.type = topk_real_type(given->type),
                            .rows = given->rows,
                            .first_column = given->first_column};
  TOPK_TRY(topk_make_task(context, &shape, options, wanted, task));
  task->columns = given->columns;
  task->producer = &tiles->producer;
  return topk_plan_linear_tiles(context, tiles);
}

static topk_status load_blas(topk_context *context, const topk_linear_tiles *tiles) {
  return tiles->layer.rows && tiles->layer.columns ? tiles->operations->load(context) : TOPK_OK;
}

static topk_status check_apart(topk_context *context, const topk_linear *layer,
                               topk_region written) {
  const int64_t size = topk_type_size(layer->type);
  const topk_region read[] = {
      {"inputs", layer->inputs, layer->depth * size, layer->rows, layer->input_stride * size},
      {"weights", layer->weights, layer->depth * size, layer->columns, layer->weight_stride * size},
      topk_dense_region("bias", layer->bias,
                        layer->columns * topk_type_size(topk_real_type(layer->type)))};
  for (size_t i = 0; i < sizeof read / sizeof *read; i++)
    TOPK_TRY(topk_check_apart(context, &written, &read[i]));
  return TOPK_OK;
}

topk_status topk_linear_select(topk_context *context, const topk_linear *layer,
                               const topk_options *options, const topk_output *output) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  if (!output)
    return TOPK_REFUSE(context, "output is NULL");
  topk_linear_tiles tiles;
  topk_task task;
  TOPK_TRY(make_task(context, layer, options, topk_output_wanted(output), &tiles, &task));
  TOPK_TRY(topk_check_output(context, &task.query, output));
  if (task.rows == 0 || task.query.wanted == 0)
    return TOPK_OK;
  TOPK_TRY(topk_check_k(context, &task.query, task.columns));
  task.sink.output = *output;
  TOPK_TRY(topk_check_outputs_apart(context, &task));
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    TOPK_TRY(check_apart(context, &tiles.layer,
                         topk_dense_region(topk_output_name(field), topk_output_get(output, field),
                                           task.rows * topk_output_bytes(&task.query, field))));
  TOPK_TRY(load_blas(context, &tiles));
  return topk_run_select(context, &task);
}

topk_status topk_linear_add(topk_partial *partial, const topk_linear *layer) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_TRY(topk_check_partial(partial));
  topk_linear_tiles tiles;
  topk_task task;
  TOPK_TRY(make_task(partial->context, layer, NULL, 0, &tiles, &task));
  TOPK_TRY(load_blas(partial->context, &tiles));
  return topk_partial_add_task(partial, task, (topk_coverage){0});
}

topk_status topk_linear_target_values(topk_context *context, const topk_linear *layer,
                                      const topk_options *options, void *values) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  if (!options)
    return TOPK_REFUSE(context, "options is NULL");
  const topk_options targets = {.targets = options->targets,
                                .index_base = options->index_base,
                                .smallest = options->smallest};
  topk_linear_tiles tiles;
  topk_task task;
  TOPK_TRY(make_task(context, layer, &targets, TOPK_WANT_TARGET_RANK, &tiles, &task));
  if (task.rows == 0)
    return TOPK_OK;
  const int64_t size = topk_type_size(task.query.type);
  const topk_region written = topk_dense_region("values", values, task.rows * size);
  const topk_region read = topk_dense_region("targets", task.targets, task.rows * 8);
  TOPK_TRY(topk_check_pointer(context, "values", values, size));
  TOPK_TRY(topk_check_apart(context, &written, &read));
  TOPK_TRY(check_apart(context, &tiles.layer, written));
  return topk_run_look_up(context, &task, values);
}
