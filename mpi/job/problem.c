#include "problem.h"

#include <float.h>

enum { DEFAULT_K = 10 };

static topk_message join(int count, const int64_t *numbers, const char *separator) {
  topk_message text = {""};
  for (int i = 0; i < count; i++)
    topk_message_add(&text, "%s%" PRId64, i ? separator : "", numbers[i]);
  return text;
}

topk_message describe_shape(int dimensions, const int64_t *shape) {
  return dimensions ? join(dimensions, shape, " x ") : (topk_message){"a scalar"};
}

topk_message describe_point(int dimensions, const int64_t *point) {
  return join(dimensions, point, ",");
}

box_sides problem_sides(const job_problem *problem, const topk_box *box) {
  const int64_t rows = product(box->count, 0, problem->first_axis);
  const int64_t inner = product(box->count, problem->end_axis, problem->dimensions);
  return (box_sides){rows, product(box->count, problem->first_axis, problem->end_axis), inner,
                     rows * inner};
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
  topk_box result = {0};
  int dimensions = 0;
  if (dataset == DATASET_LOGITS && problem->options.sums_partials)
    result.count[dimensions++] = problem->partitions;
  const bool is_row = dataset == DATASET_BIAS && problem->bias_is_row;
  for (int d = 0; d < problem->dimensions; d++) {
    const bool is_across = is_row && d != problem->end_axis - 1;
    if (dataset == DATASET_TARGETS && is_axis(problem, d))
      continue;
    if (is_across && problem->datasets[DATASET_BIAS].about->dimensions == 1)
      continue;
    result.start[dimensions] = is_across ? 0 : box->start[d];
    result.count[dimensions++] = is_across ? 1 : box->count[d];
  }
  return result;
}

double problem_bytes(const job_problem *problem) {
  return (double)(problem->selections * problem->columns * problem->partitions) *
         logits_of(problem)->encoding.size;
}

static bool open_dataset(job_problem *problem, dataset_id id, const topk_request *request,
                         topk_message *error) {
  job_dataset *dataset = &problem->datasets[id];
  if (!topk_dataset_open(&dataset->handle, problem->file, request, error))
    return false;
  dataset->about = topk_dataset_description(dataset->handle);
  return true;
}

/* Ends a refusal with the dataset that it is about. */
static bool about_dataset(const job_problem *problem, dataset_id id, topk_message *error) {
  const topk_description *about = problem->datasets[id].about;
  topk_message_add(error, " (%s in %s is %s)", about->path, problem->options.input,
                   describe_shape(about->dimensions, about->shape).text);
  return false;
}

static bool take_axis(job_problem *problem, topk_message *error) {
  job_options *options = &problem->options;
  const topk_description *logits = logits_of(problem);
  const int summed = options->sums_partials;
  const int dimensions = logits->dimensions - summed;
  problem->dimensions = dimensions;
  problem->shape = logits->shape + summed;
  problem->chunk = logits->chunk + summed;
  problem->partitions = summed ? logits->shape[0] : 1;
  if (dimensions < 1 || problem->partitions < 1)
    return FAIL(error, "--sum-partials needs two or more dimensions, with partials in the first");
  if (!options->all_axes && (options->axis < -dimensions || options->axis >= dimensions))
    return FAIL(error, "--axis is %" PRId64 ", but must be from %d to %d%s", options->axis,
                -dimensions, dimensions - 1, summed ? ", counted without the partials" : "");
  problem->first_axis = options->all_axes ? 0 : (int)(options->axis + dimensions) % dimensions;
  problem->end_axis = options->all_axes ? dimensions : problem->first_axis + 1;
  options->axis = problem->first_axis;
  return true;
}

static bool take_region(job_problem *problem, topk_message *error) {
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
  if (options->columns > region->count[problem->first_axis])
    return FAIL(error, "--columns is %" PRId64 ", but the axis has only %" PRId64, options->columns,
                region->count[problem->first_axis]);
  if (options->columns)
    region->count[problem->first_axis] = options->columns;
  const box_sides sides = problem_sides(problem, region);
  problem->selections = sides.selections;
  problem->columns = options->columns = sides.columns;
  return problem->columns > 0 || FAIL(error, "the axis is empty; choose another with --axis");
}

static bool take_query(job_problem *problem, topk_message *error) {
  job_options *options = &problem->options;
  const int64_t columns = problem->columns;
  options->k = options->k ? options->k : topk_min(DEFAULT_K, columns);
  if (options->k > columns)
    return FAIL(error, "-k is %" PRId64 ", but must be at most a row's length, %" PRId64,
                options->k, columns);
  const int64_t last_index = options->index_type == INDEX_UINT16  ? UINT16_MAX
                             : options->index_type == INDEX_INT32 ? INT32_MAX
                                                                  : INT64_MAX;
  if (columns - 1 > last_index)
    return FAIL(error, "--index-type %s cannot hold indices up to %" PRId64 "; choose a wider one",
                options->index_type == INDEX_UINT16 ? "uint16" : "int32", columns - 1);
  const topk_encoding *encoding = &logits_of(problem)->encoding;
  const topk_type type = encoding->decoded_type;
  if (type != TOPK_F64 && fmax(fabs(options->alpha), fabs(options->beta)) > FLT_MAX)
    return FAIL(error, "--alpha and --beta must fit in float32, the type of the sum");
  options->real_type = options->real_type ? options->real_type : topk_real_type(type);
  problem->may_round = encoding->size == 8 &&
                       (encoding->kind == TOPK_KIND_SIGNED || encoding->kind == TOPK_KIND_UNSIGNED);
  /* The maximum shows which rows are not finite. The values show which hits are masked, and which
   * integers were rounded. */
  const bool needs_values =
      options->targets || (problem->may_round && options->outputs & TOPK_WANT_LISTS);
  const unsigned wanted =
      options->outputs | TOPK_WANT_ARGMAX_VALUE | (needs_values ? TOPK_WANT_VALUES : 0);
  problem->query = (topk_query){.type = options->sums_partials ? topk_real_type(type) : type,
                                .wanted = wanted,
                                .k = wanted & TOPK_WANT_LISTS ? options->k : 1,
                                .temperature = options->temperature,
                                .smallest = options->smallest,
                                .renormalize = options->renormalize};
  return true;
}

/* Whether a dataset has just the elements that x needs, before or after --columns cuts it. */
static bool fits(const job_problem *problem, dataset_id id, int dimensions, topk_box *expected) {
  const topk_description *about = problem->datasets[id].about;
  topk_box whole = {0};
  memcpy(whole.count, problem->shape, (size_t)problem->dimensions * sizeof *whole.count);
  *expected = problem_dataset_box(problem, id, &whole);
  whole.count[problem->first_axis] = problem->region.count[problem->first_axis];
  const topk_box cut = problem_dataset_box(problem, id, &whole);
  const size_t bytes = (size_t)dimensions * sizeof *about->shape;
  return about->dimensions == dimensions && (memcmp(about->shape, expected->count, bytes) == 0 ||
                                             memcmp(about->shape, cut.count, bytes) == 0);
}

static bool open_bias(job_problem *problem, topk_message *error) {
  job_options *options = &problem->options;
  const topk_request request = {options->bias, TOPK_ROLE_BIAS, options->meaning, options->smallest};
  if (!open_dataset(problem, DATASET_BIAS, &request, error))
    return false;
  job_dataset *bias = &problem->datasets[DATASET_BIAS];
  options->bias = bias->about->path;
  topk_box expected;
  problem->bias_is_row = !fits(problem, DATASET_BIAS, problem->dimensions, &expected);
  if (!fits(problem, DATASET_BIAS, bias->about->dimensions == 1 ? 1 : problem->dimensions,
            &expected)) {
    topk_message_set(error, "--bias must be shaped as the sum, %s, or be one row of %" PRId64,
                     describe_shape(problem->dimensions, problem->shape).text,
                     problem->shape[problem->end_axis - 1]);
    return about_dataset(problem, DATASET_BIAS, error);
  }
  if ((problem->query.type == TOPK_F64 ? options->beta : (float)options->beta) == 0) {
    topk_dataset_close(bias->handle);
    *bias = (job_dataset){0};
    options->bias = NULL;
  }
  return true;
}

static bool open_targets(job_problem *problem, topk_message *error) {
  const topk_request request = {.path = problem->options.targets, .role = TOPK_ROLE_TARGETS};
  if (!open_dataset(problem, DATASET_TARGETS, &request, error))
    return false;
  problem->options.targets = problem->datasets[DATASET_TARGETS].about->path;
  problem->options.ignored_target = topk_max(problem->options.ignored_target, -1);
  const int dimensions = problem->dimensions - (problem->end_axis - problem->first_axis);
  topk_box expected;
  if (fits(problem, DATASET_TARGETS, dimensions, &expected))
    return true;
  topk_message_set(error, "--targets must be shaped as the logits without the axis, %s",
                   describe_shape(dimensions, expected.count).text);
  return about_dataset(problem, DATASET_TARGETS, error);
}

bool problem_open(job_problem *problem, const job_options *options, topk_message *error) {
  *problem = (job_problem){.options = *options};
  if (!topk_file_open(&problem->file, options->input, error))
    return false;
  const topk_request request = {options->dataset, TOPK_ROLE_LOGITS, options->meaning,
                                options->smallest};
  if (!open_dataset(problem, DATASET_LOGITS, &request, error))
    return false;
  problem->options.dataset = logits_of(problem)->path;
  if (!take_axis(problem, error) || !take_region(problem, error) || !take_query(problem, error))
    return about_dataset(problem, DATASET_LOGITS, error);
  bool ok = (!options->bias || open_bias(problem, error)) &&
            (!options->targets || open_targets(problem, error));
  for (int id = 0; ok && id < DATASET_COUNT; id++)
    ok = !problem->datasets[id].handle ||
         topk_inodes_join(&problem->files, topk_dataset_files(problem->datasets[id].handle), error);
  return ok;
}

void problem_close(job_problem *problem) {
  for (int id = 0; id < DATASET_COUNT; id++)
    topk_dataset_close(problem->datasets[id].handle);
  topk_file_close(problem->file);
  topk_inodes_free(&problem->files);
}
