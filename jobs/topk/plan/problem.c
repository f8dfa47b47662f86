#include "problem.h"

#include <float.h>

#include "cli/axis.h"
#include "core/arguments.h"

enum { DEFAULT_K = 10 };

#define NO_PARTIALS "--sum-partials needs two or more dimensions, with partials in the first"

box_sides problem_sides(const job_problem *problem, const topk_box *box) {
  const int64_t outer = product(box->count, 0, problem->first_axis);
  const int64_t inner = product(box->count, problem->end_axis, problem->dimensions);
  return (box_sides){outer, product(box->count, problem->first_axis, problem->end_axis), inner,
                     outer * inner};
}

topk_options problem_selection(const job_problem *problem) {
  const job_options *options = &problem->options;
  return (topk_options){.k = options->k,
                        .temperature = options->temperature,
                        .smallest = options->smallest,
                        .renormalize = options->renormalize,
                        .ragged = options->ragged,
                        .top_p = options->top_p};
}

bool problem_attach(const job_problem *problem, topk_context *context, const topk_box *box,
                    const topk_records *records, topk_partial **partial, topk_message *error) {
  const box_sides sides = problem_sides(problem, box);
  const topk_input shape = {.type = problem->type, .rows = sides.outer, .inner = sides.inner};
  const topk_options options = problem_selection(problem);
  return succeeded(
      topk_partial_attach(context, partial, &shape, &options, problem->wanted, records), context,
      error);
}

topk_box problem_with_length(const job_problem *problem, const topk_box *box, int64_t length) {
  topk_box result = *box;
  for (int d = problem->first_axis; d < problem->end_axis; d++) {
    result.start[d] = 0;
    result.count[d] = d == problem->first_axis ? length : 1;
  }
  return result;
}

topk_box problem_dataset_box(const job_problem *problem, dataset_id dataset, const topk_box *box) {
  const int axis = problem->first_axis;
  if (dataset == DATASET_WEIGHTS)
    return (topk_box){{box->start[axis], 0}, {box->count[axis], problem->depth}};
  if (dataset == DATASET_LOGITS && problem->options.weights)
    return problem_with_length(problem, box, problem->depth);
  topk_box result = {0};
  int dimensions = 0;
  if (dataset == DATASET_LOGITS && problem->options.sums_partials)
    result.count[dimensions++] = problem->partitions;
  const bool is_row = dataset == DATASET_BIAS && problem->bias_is_row;
  for (int d = 0; d < problem->dimensions; d++) {
    const bool is_across = is_row && d != problem->end_axis - 1;
    if (dataset == DATASET_TARGETS && !problem->has_one_hot_targets && is_axis(problem, d))
      continue;
    if (is_across && problem->datasets[DATASET_BIAS].about->dimensions == 1)
      continue;
    result.start[dimensions] = is_across ? 0 : box->start[d];
    result.count[dimensions++] = is_across ? 1 : box->count[d];
  }
  return result;
}

topk_box problem_read_box(const job_problem *problem, dataset_id dataset, const topk_box *box) {
  topk_box result = problem_dataset_box(problem, dataset, box);
  if (dataset == DATASET_TARGETS && problem->options.shifts_targets) {
    const topk_description *about = problem->datasets[dataset].about;
    const int last = about->dimensions - 1;
    result.start[last] = topk_min(result.start[last] + 1, about->shape[last]);
    result.count[last] = topk_min(result.count[last], about->shape[last] - result.start[last]);
  }
  return result;
}

double problem_bytes(const job_problem *problem) {
  const topk_box box = problem_dataset_box(problem, DATASET_LOGITS, &problem->region);
  return (double)product(box.count, 0, logits_of(problem)->dimensions) *
         logits_of(problem)->stored_size;
}

void problem_take_shape(job_problem *problem) {
  const topk_description *weights = problem->datasets[DATASET_WEIGHTS].about;
  memcpy(problem->shape, logits_of(problem)->shape + problem->options.sums_partials,
         (size_t)problem->dimensions * sizeof *problem->shape);
  if (weights)
    problem->shape[problem->first_axis] = weights->shape[0];
}

bool problem_take_axis(job_problem *problem, topk_message *error) {
  job_options *options = &problem->options;
  const topk_description *logits = logits_of(problem);
  const int summed = options->sums_partials;
  const int dimensions = logits->dimensions - summed;
  problem->dimensions = dimensions;
  problem->chunk = logits->chunk + summed;
  if (dimensions < 1)
    return FAIL(error, NO_PARTIALS);
  if (!axis_resolve(options, dimensions, logits->labels + summed, error))
    return false;
  problem->first_axis = (int)options->axis;
  problem->end_axis = (int)(options->axis + options->axis_dimensions);
  problem_take_shape(problem);
  return !options->weights || (problem->first_axis == dimensions - 1 && !options->all_axes) ||
         FAIL(error, "--weights multiplies along the last dimension, so --axis can name no other");
}

static bool cut_region(job_problem *problem, topk_message *error) {
  job_options *options = &problem->options;
  topk_box *region = &problem->region;
  memcpy(region->count, problem->shape, (size_t)problem->dimensions * sizeof *region->count);
  if (options->has_rows && problem->first_axis == 0)
    return FAIL(error, "--rows cuts the first dimension, which must not be the axis");
  if (options->first_row > region->count[0])
    return FAIL(error, "--rows starts at %" PRId64 ", past the end at %" PRId64, options->first_row,
                region->count[0]);
  region->start[0] = options->first_row;
  options->end_row = topk_min(options->end_row, region->count[0]);
  region->count[0] = options->end_row - options->first_row;
  const int64_t length = region->count[problem->first_axis];
  if (options->end_column) {
    if (options->end_column < INT64_MAX ? options->end_column > length
                                        : options->first_column >= length)
      return FAIL(error, "--columns %s %" PRId64 ", but the axis has only %" PRId64,
                  options->end_column == INT64_MAX ? "starts at"
                  : options->first_column          ? "ends at"
                                                   : "is",
                  options->end_column < INT64_MAX ? options->end_column : options->first_column,
                  length);
    region->start[problem->first_axis] = options->first_column;
    region->count[problem->first_axis] =
        topk_min(options->end_column, length) - options->first_column;
  }
  const box_sides sides = problem_sides(problem, region);
  problem->rows = sides.rows;
  problem->columns = sides.columns;
  options->end_column = options->first_column + sides.columns;
  return problem->columns > 0 || FAIL(error, "the axis is empty; choose another with --axis");
}

static bool take_selection(job_problem *problem, topk_message *error) {
  job_options *options = &problem->options;
  const int64_t columns = problem->columns;
  if (!options->k && options->top_p > 0 && columns > DEFAULT_K)
    return FAIL(error,
                "--top-p cuts a list of k entries, so it needs -k; -k %" PRId64
                " leaves every list to --top-p alone",
                columns);
  options->k = options->k ? options->k : topk_min(DEFAULT_K, columns);
  if (options->k > columns && !options->ragged)
    return FAIL(error,
                "-k is %" PRId64 ", but must be at most a row's length, %" PRId64
                ", without --ragged",
                options->k, columns);
  if (options->k > TOPK_MAX_ELEMENTS / topk_max(problem->rows, 1))
    return FAIL(error, "-k is %" PRId64 ", but an output can have at most 2^56 elements",
                options->k);
  const int64_t last_index = options->index_type == INDEX_UINT16  ? UINT16_MAX - options->ragged
                             : options->index_type == INDEX_INT32 ? INT32_MAX
                                                                  : INT64_MAX;
  if (options->end_column - 1 > last_index)
    return FAIL(error,
                "--index-type %s cannot hold indices up to %" PRId64 "%s; choose a wider one",
                options->index_type == INDEX_UINT16 ? "uint16" : "int32", options->end_column - 1,
                options->ragged ? " and the padding" : "");
  const topk_type type = options->weights ? problem->gemm_type : logits_of(problem)->type;
  if (type != TOPK_F64 && fmax(fabs(options->alpha), fabs(options->beta)) > FLT_MAX)
    return FAIL(error, "--alpha and --beta must fit in float32, the type of the sum");
  options->real_type = options->real_type ? options->real_type : topk_real_type(type);
  problem->type = options->sums_partials || options->weights ? topk_real_type(type) : type;
  /* The maximum shows which rows are not finite. The values show which entries are masked, and
   * which integers may have been rounded. */
  const unsigned needed = options->outputs | (options->wants_coordinates ? TOPK_WANT_INDICES : 0);
  const bool needs_values = options->targets || (options->wants_coordinates && !options->ragged) ||
                            (logits_of(problem)->has_wide_integers && needed & TOPK_WANT_WITH_K);
  problem->wanted = needed | TOPK_WANT_ARGMAX_VALUE | (needs_values ? TOPK_WANT_VALUES : 0);
  problem->list_length = problem->wanted & TOPK_WANT_WITH_K ? options->k : 1;
  problem->record_bytes = topk_record_bytes(problem->list_length);
  problem->keeps_target_values = options->targets && options->top_p > 0 && options->top_p < 1;
  return true;
}

static bool take_layer(job_problem *problem, topk_message *error) {
  const topk_description *inputs = logits_of(problem);
  const topk_description *weights = problem->datasets[DATASET_WEIGHTS].about;
  problem->gemm_type = topk_type_that_holds(inputs->type, weights->type);
  problem->depth = inputs->shape[problem->first_axis];
  if (weights->shape[1] != problem->depth)
    return FAIL(error,
                "--weights %s is %s, but its depth must be the inputs' last dimension, %" PRId64
                "%s",
                weights->path, topk_describe_shape(2, weights->shape).text, problem->depth,
                weights->shape[0] == problem->depth ? "; store it transposed" : "");
  if (problem->depth == 0 || weights->shape[0] == 0)
    return FAIL(error, "--weights %s is empty", weights->path);
  return product(problem->shape, 0, problem->first_axis) <= TOPK_MAX_ELEMENTS / weights->shape[0] ||
         FAIL(error, "--weights %s gives more than 2^56 logits; give fewer inputs", weights->path);
}

bool problem_take_region(job_problem *problem, topk_message *error) {
  problem->partitions = problem->options.sums_partials ? logits_of(problem)->shape[0] : 1;
  return (problem->partitions > 0 || FAIL(error, NO_PARTIALS)) &&
         (!problem->options.weights || take_layer(problem, error)) && cut_region(problem, error) &&
         take_selection(problem, error);
}
