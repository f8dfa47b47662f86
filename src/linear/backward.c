/* The backward pass makes each tile of the product again, and sums the tiles' gradients.
 *
 * The outer loop goes along the longer side of x, so only the shorter side's gradient needs an
 * accumulator of its whole size. */
#include "core/arguments.h"
#include "core/carve.h"
#include "core/float_state.h"
#include "core/run.h"
#include "layer.h"

/* With so many lines on its inner side, a tile's products outweigh adding to the accumulators. */
enum { GPU_INNER_LINES = 8192, CPU_INNER_LINES = 2048 };

enum { ROWS, COLUMNS, SIDES };
enum { LENGTHS, INDICES, VALUES, LOGSUMEXP, ENTROPY, OF_LOGSUMEXP, OF_ENTROPY, ROW_ARRAYS };

typedef struct gradient {
  topk_region region; /* the caller's */
  topk_type type;
  int side;
  int64_t width;     /* the elements of each row or column */
  bool is_direct;    /* One product gives each part, and the back end writes it in place. */
  char *accumulator; /* reals, for one tile of the outer side or for all of the inner side */
} gradient;

typedef struct backward_pass {
  topk_context *context;
  topk_layer layer;
  topk_query query;
  int64_t real_size;
  int64_t indices_per_row;
  topk_region row_arrays[ROW_ARRAYS]; /* with a line for each row */
  bool is_on_host[ROW_ARRAYS];
  gradient gradients[TOPK_GRADIENTS];
  int64_t counts[SIDES];
  int64_t tile_sides[SIDES];
  int outer;
  bool waits;
} backward_pass;

static topk_region lines_of(const char *name, const void *start, int64_t lines, int64_t bytes) {
  return (topk_region){name, start, bytes, lines, bytes};
}

static topk_status take_array(backward_pass *pass, const topk_region *array, int64_t alignment,
                              bool *on_host) {
  TOPK_TRY(topk_check_pointer(pass->context, array->name, array->start, alignment));
  TOPK_TRY(topk_needs_staging(pass->context, array->start, on_host));
  pass->waits |= *on_host;
  return TOPK_OK;
}

static topk_status take_row_arrays(backward_pass *pass, const int64_t *lengths,
                                   const topk_output *forward, const topk_output_gradients *given) {
  const int64_t rows = pass->counts[ROWS], real_size = pass->real_size;
  TOPK_TRY(topk_check_size(pass->context, "indices_per_row", given->indices_per_row));
  TOPK_TRY(
      topk_check_product(pass->context, "rows * indices_per_row", rows, given->indices_per_row));
  if (given->values && given->indices_per_row == 0 && rows)
    return TOPK_REFUSE(pass->context, "values has gradients, but indices_per_row is 0");
  const int64_t listed = pass->indices_per_row = given->values ? given->indices_per_row : 0;
  const struct {
    const char *name;
    const void *start;
    int64_t size, count;
  } arrays[ROW_ARRAYS] = {
      {"lengths", lengths, 8, lengths != NULL},
      {"indices", given->indices, 8, listed},
      {"the values' gradient", given->values, real_size, listed},
      {"the forward logsumexp", forward->logsumexp, real_size, given->logsumexp || given->entropy},
      {"the forward entropy", forward->entropy, real_size, given->entropy != NULL},
      {"the logsumexp's gradient", given->logsumexp, real_size, given->logsumexp != NULL},
      {"the entropy's gradient", given->entropy, real_size, given->entropy != NULL}};
  for (int i = 0; i < ROW_ARRAYS && rows; i++) {
    if (arrays[i].count == 0)
      continue;
    pass->row_arrays[i] =
        lines_of(arrays[i].name, arrays[i].start, rows, arrays[i].count * arrays[i].size);
    TOPK_TRY(take_array(pass, &pass->row_arrays[i], arrays[i].size, &pass->is_on_host[i]));
  }
  return TOPK_OK;
}

static topk_status take_gradient(backward_pass *pass, int which, const char *name, void *data) {
  topk_context *context = pass->context;
  const topk_linear *layer = &pass->layer.whole;
  gradient *taken = &pass->gradients[which];
  const int side = which == TOPK_OF_INPUTS ? ROWS : COLUMNS;
  const topk_type type = which == TOPK_OF_BIAS ? topk_real_type(layer->type) : layer->type;
  const int64_t width = which == TOPK_OF_BIAS ? 1 : layer->depth;
  if (!data || pass->counts[side] == 0 || width == 0)
    return TOPK_OK;
  TOPK_TRY(topk_check_product(context, name, pass->counts[side], width));
  *taken = (gradient){lines_of(name, data, pass->counts[side], width * topk_type_size(type)), type,
                      side, .width = width};
  bool on_host;
  TOPK_TRY(take_array(pass, &taken->region, topk_type_size(type), &on_host));
  /* A CBLAS writes no 16-bit types. */
  taken->is_direct = !on_host && side == pass->outer &&
                     (context->device != TOPK_DEVICE_CPU || topk_type_size(type) > 2);
  TOPK_TRY(topk_check_apart_from_layer(context, layer, taken->region));
  for (int i = 0; i < ROW_ARRAYS; i++)
    TOPK_TRY(topk_check_apart(context, &taken->region, &pass->row_arrays[i]));
  for (int i = 0; i < which; i++)
    TOPK_TRY(topk_check_apart(context, &taken->region, &pass->gradients[i].region));
  return TOPK_OK;
}

static topk_type gradient_type(const backward_pass *pass) {
  const topk_type type = pass->layer.whole.type;
  return pass->context->device == TOPK_DEVICE_CPU ? topk_real_type(type) : type;
}

static topk_range range_from(const backward_pass *pass, int side, int64_t first) {
  const int64_t length = topk_min(pass->tile_sides[side], pass->counts[side] - first);
  return (topk_range){first, first + (side == COLUMNS ? topk_fast_columns(length) : length)};
}

/* Tiles take half of the memory, as in the forward pass. */
static void choose_sides(backward_pass *pass) {
  const topk_context *context = pass->context;
  const topk_layer *layer = &pass->layer;
  const int outer = pass->outer, inner = !outer;
  const int64_t budget = context->memory_limit / 2;
  const int64_t element_bytes = pass->real_size + topk_type_size(gradient_type(pass));
  int64_t line_bytes[SIDES] = {
      topk_line_bytes(context, &layer->whole, layer->host_inputs) +
          TOPK_STRIDE_UNIT * element_bytes + pass->indices_per_row * pass->real_size,
      topk_line_bytes(context, &layer->whole, layer->host_weights) + pass->real_size};
  for (int i = 0; i < ROW_ARRAYS; i++)
    line_bytes[ROWS] += pass->row_arrays[i].width;
  const int64_t lines = pass->tile_sides[inner] = topk_even_side(
      pass->counts[inner],
      topk_min(context->device == TOPK_DEVICE_CPU ? CPU_INNER_LINES : GPU_INNER_LINES,
               budget / 2 / (line_bytes[inner] + TOPK_SIDE_UNIT * element_bytes)));
  for (gradient *each = pass->gradients; each < pass->gradients + TOPK_GRADIENTS; each++) {
    each->is_direct &= pass->counts[inner] && range_from(pass, inner, 0).end == pass->counts[inner];
    line_bytes[outer] +=
        each->side == outer && !each->is_direct ? each->width * pass->real_size : 0;
  }
  pass->tile_sides[outer] =
      topk_even_side(pass->counts[outer], topk_min((budget - lines * line_bytes[inner]) /
                                                       (lines * element_bytes + line_bytes[outer]),
                                                   topk_most_tile_elements(context) / lines));
}

/* These two return the bytes taken from the memory, which may be NULL. */
static int64_t lay_out_accumulators(backward_pass *pass, void *memory) {
  int64_t used = 0;
  for (gradient *each = pass->gradients; each < pass->gradients + TOPK_GRADIENTS; each++) {
    const int64_t lines = (each->side == pass->outer ? pass->tile_sides : pass->counts)[each->side];
    if (each->region.start && !each->is_direct)
      each->accumulator = topk_carve(memory, &used, lines * each->width * pass->real_size);
  }
  return used;
}

static int64_t lay_out_scratch(const backward_pass *pass, void *memory,
                               topk_backward_scratch *scratch, void **row_arrays) {
  const int64_t rows = pass->tile_sides[ROWS];
  int64_t used = 0;
  scratch->gradient_type = gradient_type(pass);
  scratch->stride = topk_padded(pass->tile_sides[COLUMNS]);
  const int64_t size = topk_type_size(scratch->gradient_type);
  scratch->product = topk_carve(memory, &used, rows * scratch->stride * pass->real_size);
  scratch->gradient = topk_carve(memory, &used, rows * scratch->stride * size);
  scratch->listed = topk_carve(memory, &used, rows * pass->indices_per_row * pass->real_size);
  for (int i = 0; i < ROW_ARRAYS; i++)
    row_arrays[i] = topk_carve(memory, &used, rows * pass->row_arrays[i].width);
  return used;
}

/* Each array has room for a copy, and is then pointed at its rows, in that copy or in place. */
static topk_status stage_row_arrays(const backward_pass *pass, topk_range rows, void **arrays) {
  for (int i = 0; i < ROW_ARRAYS; i++) {
    const topk_region *array = &pass->row_arrays[i];
    char *start = array->start ? (char *)array->start + rows.begin * array->width : NULL;
    if (pass->is_on_host[i])
      TOPK_TRY(
          topk_copy_bytes(pass->context, arrays[i], start, topk_range_length(rows) * array->width));
    else
      arrays[i] = start;
  }
  return TOPK_OK;
}

static char *callers_lines(const gradient *of, int64_t first) {
  return (char *)of->region.start + first * of->region.width;
}

static topk_destination destination_of(const backward_pass *pass, const gradient *of,
                                       topk_range lines) {
  if (of->is_direct)
    return (topk_destination){callers_lines(of, lines.begin), of->type, of->width, false};
  const int64_t offset = of->side == pass->outer ? 0 : lines.begin * of->width * pass->real_size;
  return (topk_destination){of->accumulator ? of->accumulator + offset : NULL,
                            topk_real_type(pass->layer.whole.type), of->width, true};
}

static topk_status run_tile(const backward_pass *pass, const topk_range *ranges) {
  topk_context *context = pass->context;
  const topk_query *query = &pass->query;
  topk_backward_scratch scratch;
  void *arrays[ROW_ARRAYS], *memory;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_DATA, lay_out_scratch(pass, NULL, &scratch, arrays),
                        &memory));
  lay_out_scratch(pass, memory, &scratch, arrays);
  TOPK_TRY(stage_row_arrays(pass, ranges[ROWS], arrays));
  topk_backward_tile tile = {.score_factor = (query->smallest ? -1 : 1) / query->temperature,
                             .smallest = query->smallest,
                             .magnitude = query->magnitude,
                             .index_base = query->index_base,
                             .lengths = arrays[LENGTHS],
                             .logsumexp = arrays[LOGSUMEXP],
                             .entropy = arrays[ENTROPY],
                             .given = {arrays[INDICES], pass->indices_per_row, arrays[VALUES],
                                       arrays[OF_LOGSUMEXP], arrays[OF_ENTROPY]}};
  for (int i = 0; i < TOPK_GRADIENTS; i++)
    tile.gradients[i] = destination_of(pass, &pass->gradients[i], ranges[pass->gradients[i].side]);
  TOPK_TRY(topk_stage_tile(context, &pass->layer, ranges[ROWS], ranges[COLUMNS], &tile.layer));
  return pass->layer.operations->backward(context, &tile, &scratch);
}

static topk_status clear_accumulators(const backward_pass *pass, int side, topk_range lines) {
  for (const gradient *each = pass->gradients; each < pass->gradients + TOPK_GRADIENTS; each++)
    if (each->accumulator && each->side == side)
      TOPK_TRY(
          pass->context->backend->clear(pass->context, each->accumulator,
                                        topk_range_length(lines) * each->width * pass->real_size));
  return TOPK_OK;
}

/* The sum of one partition rounds to the caller's type, and reaches any memory. */
static topk_status deliver_accumulators(const backward_pass *pass, int side, topk_range lines) {
  for (const gradient *each = pass->gradients; each < pass->gradients + TOPK_GRADIENTS; each++) {
    if (!each->accumulator || each->side != side)
      continue;
    const topk_splitk sum = {each->accumulator,
                             topk_real_type(each->type),
                             .partitions = 1,
                             .rows = 1,
                             .columns = topk_range_length(lines) * each->width,
                             .d = callers_lines(each, lines.begin),
                             .d_type = each->type};
    TOPK_TRY(topk_reduce_splitk(pass->context, &sum, 1, 0));
  }
  return TOPK_OK;
}

static topk_status run_tiles(const backward_pass *pass) {
  const int outer = pass->outer, inner = !outer;
  const topk_range all_inner = {0, pass->counts[inner]};
  topk_range ranges[SIDES];
  TOPK_TRY(clear_accumulators(pass, inner, all_inner));
  for (int64_t i = 0; i < pass->counts[outer]; i = ranges[outer].end) {
    ranges[outer] = range_from(pass, outer, i);
    TOPK_TRY(clear_accumulators(pass, outer, ranges[outer]));
    for (int64_t j = 0; j < pass->counts[inner]; j = ranges[inner].end) {
      ranges[inner] = range_from(pass, inner, j);
      TOPK_TRY(run_tile(pass, ranges));
    }
    TOPK_TRY(deliver_accumulators(pass, outer, ranges[outer]));
  }
  return deliver_accumulators(pass, inner, all_inner);
}

topk_status topk_linear_backward(topk_context *context, const topk_linear *layer,
                                 const topk_options *options, const topk_output *forward,
                                 const topk_output_gradients *given,
                                 const topk_linear_gradients *gradients) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  if (!given || !gradients)
    return TOPK_REFUSE(context, "%s is NULL", given ? "gradients" : "given");
  backward_pass pass = {.context = context};
  topk_task task;
  TOPK_TRY(topk_take_layer(context, layer, options, 0, &pass.layer, &task));
  pass.query = task.query;
  pass.real_size = topk_type_size(task.query.type);
  pass.counts[ROWS] = layer->rows;
  pass.counts[COLUMNS] = layer->columns;
  pass.outer = layer->rows > layer->columns ? ROWS : COLUMNS;
  pass.waits = topk_layer_reads_host(&pass.layer);
  TOPK_TRY(take_row_arrays(&pass, task.lengths, forward ? forward : &(topk_output){0}, given));
  TOPK_TRY(take_gradient(&pass, TOPK_OF_INPUTS, "the inputs' gradient", gradients->inputs));
  TOPK_TRY(take_gradient(&pass, TOPK_OF_WEIGHTS, "the weights' gradient", gradients->weights));
  TOPK_TRY(take_gradient(&pass, TOPK_OF_BIAS, "the bias's gradient", gradients->bias));
  if (!gradients->inputs && !gradients->weights && !gradients->bias)
    return TOPK_OK;
  TOPK_TRY(topk_load_blas(context, &pass.layer));
  choose_sides(&pass);
  void *memory;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_GRADIENTS, lay_out_accumulators(&pass, NULL), &memory));
  lay_out_accumulators(&pass, memory);
  return topk_run_end(context, pass.waits, run_tiles(&pass));
}
