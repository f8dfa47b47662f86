#include "layer.h"

#include <float.h>
#include <inttypes.h>

#include "core/arguments.h"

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
    layer->input_stride = layer->weight_stride = 0;
    return check_length(context, "depth", layer->depth, 0);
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

topk_status topk_take_layer(topk_context *context, const topk_linear *given,
                            const topk_options *options, unsigned wanted, topk_layer *layer,
                            topk_task *task) {
  if (!given)
    return TOPK_REFUSE(context, "layer is NULL");
  topk_linear *whole = &layer->whole;
  *whole = *given;
  TOPK_TRY(take_shape(context, whole));
  TOPK_TRY(take_factors(context, whole));
  const topk_input shape = {.type = topk_real_type(whole->type),
                            .rows = whole->rows,
                            .first_column = whole->first_column};
  TOPK_TRY(topk_make_task(context, &shape, options, wanted, task));
  task->columns = whole->columns;
  layer->operations = context->device == TOPK_DEVICE_CPU ? topk_cpu_linear_operations()
                                                         : topk_cuda_linear_operations();
  TOPK_TRY(topk_needs_staging(context, whole->inputs, &layer->host_inputs));
  TOPK_TRY(topk_needs_staging(context, whole->weights, &layer->host_weights));
  return topk_needs_staging(context, whole->bias, &layer->host_bias);
}

topk_status topk_load_blas(topk_context *context, const topk_layer *layer) {
  return layer->whole.rows && layer->whole.columns ? layer->operations->load(context) : TOPK_OK;
}

topk_status topk_check_apart_from_layer(topk_context *context, const topk_linear *layer,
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

topk_status topk_stage_tile(topk_context *context, const topk_layer *layer, topk_range rows,
                            topk_range columns, topk_linear *tile) {
  *tile = layer->whole;
  tile->rows = topk_range_length(rows);
  tile->columns = topk_range_length(columns);
  tile->first_column += columns.begin;
  TOPK_TRY(topk_stage_matrix(context, TOPK_SLOT_INPUTS, layer->host_inputs, tile->type, rows.begin,
                             tile->rows, tile->depth, &tile->inputs, &tile->input_stride));
  TOPK_TRY(topk_stage_matrix(context, TOPK_SLOT_WEIGHTS, layer->host_weights, tile->type,
                             columns.begin, tile->columns, tile->depth, &tile->weights,
                             &tile->weight_stride));
  return topk_stage_array(context, TOPK_SLOT_ADDEND, layer->host_bias, tile->bias,
                          topk_type_size(topk_real_type(tile->type)), columns.begin, tile->columns,
                          &tile->bias);
}

int64_t topk_line_bytes(const topk_context *context, const topk_linear *layer, bool on_host) {
  const int64_t size = topk_type_size(layer->type);
  const bool is_widened = context->device == TOPK_DEVICE_CPU && size == 2;
  return layer->depth * ((is_widened ? 4 : 0) + (on_host ? size : 0));
}

int64_t topk_most_tile_elements(const topk_context *context) {
  /* Larger tiles would take more of the host's memory, and no less time. */
  const int64_t on_cpu = (int64_t)context->threads << 23;
  return topk_min(context->device == TOPK_DEVICE_CPU ? on_cpu : INT64_MAX, TOPK_MAX_TASK_COLUMNS);
}

int64_t topk_even_side(int64_t count, int64_t most) {
  if (count <= most || most < TOPK_SIDE_UNIT)
    return topk_max(topk_min(count, most), 1);
  const int64_t units = topk_ceil_div(count, TOPK_SIDE_UNIT);
  return topk_ceil_div(units, topk_ceil_div(units, most / TOPK_SIDE_UNIT)) * TOPK_SIDE_UNIT;
}
