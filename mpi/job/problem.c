#include "problem.h"

#include <float.h>
#include <inttypes.h>

enum { DEFAULT_K = 10 };

static topk_message join(int count, const int64_t *numbers, const char *separator) {
  topk_message text = {""};
  for (int i = 0; i < count; i++)
    topk_message_add(&text, "%s%" PRId64, i ? separator : "", numbers[i]);
  return text;
}

topk_message describe_shape(int rank, const int64_t *shape) {
  return rank ? join(rank, shape, " x ") : (topk_message){"a scalar"};
}

topk_message describe_point(int rank, const int64_t *point) { return join(rank, point, ","); }

box_sides problem_sides(const job_problem *problem, const topk_box *box) {
  return (box_sides){product(box->count, 0, problem->first_axis),
                     product(box->count, problem->first_axis, problem->end_axis),
                     product(box->count, problem->end_axis, problem->rank)};
}

topk_box problem_with_length(const job_problem *problem, const topk_box *box, int64_t length) {
  topk_box result = *box;
  for (int d = problem->first_axis; d < problem->end_axis; d++) {
    result.start[d] = 0;
    result.count[d] = d == problem->first_axis ? length : 1;
  }
  return result;
}

topk_box problem_source_box(const job_problem *problem, source_id source, const topk_box *box) {
  topk_box result = {0};
  int rank = 0;
  if (source == SOURCE_LOGITS && problem->options->sums_partials)
    result.count[rank++] = problem->partitions;
  const bool is_row = source == SOURCE_BIAS && problem->bias_is_row;
  for (int d = 0; d < problem->rank; d++) {
    const bool is_across = is_row && d != problem->end_axis - 1;
    if (source == SOURCE_TARGETS && d >= problem->first_axis && d < problem->end_axis)
      continue;
    if (is_across && problem->sources[SOURCE_BIAS].about->dimensions == 1)
      continue;
    result.start[rank] = is_across ? 0 : box->start[d];
    result.count[rank++] = is_across ? 1 : box->count[d];
  }
  return result;
}

double problem_bytes(const job_problem *problem) {
  return (double)(problem->selections * problem->columns * problem->partitions) *
         problem->sources[SOURCE_LOGITS].about->encoding.size;
}

static bool open_source(job_problem *problem, source_id id, const topk_request *request,
                        job_fault *fault) {
  job_source *source = &problem->sources[id];
  if (!topk_dataset_open(&source->dataset, problem->file, request, &fault->message))
    return as_refusal(fault);
  source->about = topk_dataset_description(source->dataset);
  return true;
}

/* Ends a refusal with the dataset that it is about. */
static bool about_source(const job_problem *problem, source_id id, job_fault *fault) {
  const topk_description *about = problem->sources[id].about;
  topk_message_add(&fault->message, " (%s in %s is %s)", about->path, problem->options->input,
                   describe_shape(about->dimensions, about->shape).text);
  return as_refusal(fault);
}

static bool take_axis(job_problem *problem, job_fault *fault) {
  const job_options *options = problem->options;
  const topk_description *logits = problem->sources[SOURCE_LOGITS].about;
  const int summed = options->sums_partials;
  const int rank = logits->dimensions - summed;
  problem->rank = rank;
  problem->shape = logits->shape + summed;
  problem->chunk = logits->chunk + summed;
  problem->partitions = summed ? logits->shape[0] : 1;
  if (rank < 1 || problem->partitions < 1)
    return FAIL(fault, "--sum-partials needs two or more dimensions, with partials in the first");
  if (!options->all_axes && (options->axis < -rank || options->axis >= rank))
    return FAIL(fault, "--axis is %" PRId64 ", but must be from %d to %d%s", options->axis, -rank,
                rank - 1, summed ? ", counted without the partials" : "");
  problem->first_axis = options->all_axes ? 0 : (int)(options->axis + rank) % rank;
  problem->end_axis = options->all_axes ? rank : problem->first_axis + 1;
  return true;
}

static bool take_region(job_problem *problem, job_fault *fault) {
  const job_options *options = problem->options;
  topk_box *region = &problem->region;
  memcpy(region->count, problem->shape, (size_t)problem->rank * sizeof *region->count);
  if (options->has_rows && problem->first_axis == 0)
    return FAIL(fault, "--rows cuts the first dimension, which must not be the axis");
  if (options->first_row > region->count[0])
    return FAIL(fault, "--rows starts at %" PRId64 ", past the end at %" PRId64, options->first_row,
                region->count[0]);
  region->start[0] = options->first_row;
  region->count[0] = topk_min(options->end_row, region->count[0]) - options->first_row;
  if (options->columns > region->count[problem->first_axis])
    return FAIL(fault, "--columns is %" PRId64 ", but the axis has only %" PRId64, options->columns,
                region->count[problem->first_axis]);
  if (options->columns)
    region->count[problem->first_axis] = options->columns;
  const box_sides sides = problem_sides(problem, region);
  problem->selections = sides.rows * sides.inner;
  problem->columns = sides.columns;
  return problem->columns > 0 || FAIL(fault, "the axis is empty; choose another with --axis");
}

static bool take_query(job_problem *problem, job_fault *fault) {
  const job_options *options = problem->options;
  const int64_t columns = problem->columns;
  problem->k = options->k ? options->k : topk_min(DEFAULT_K, columns);
  if (problem->k > columns)
    return FAIL(fault, "-k is %" PRId64 ", but must be at most a row's length, %" PRId64,
                problem->k, columns);
  const int64_t last_index = options->index_type == INDEX_UINT16  ? UINT16_MAX
                             : options->index_type == INDEX_INT32 ? INT32_MAX
                                                                  : INT64_MAX;
  if (columns - 1 > last_index)
    return FAIL(fault, "--index-type %s cannot hold indices up to %" PRId64 "; choose a wider one",
                options_index_type_name(options->index_type), columns - 1);
  const topk_encoding *encoding = &problem->sources[SOURCE_LOGITS].about->encoding;
  const topk_type type = encoding->decoded_type;
  if (type != TOPK_F64 && fmax(fabs(options->alpha), fabs(options->beta)) > FLT_MAX)
    return FAIL(fault, "--alpha and --beta must fit in float32, the type of the sum");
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
                                .k = wanted & TOPK_WANT_LISTS ? problem->k : 1,
                                .temperature = options->temperature,
                                .smallest = options->smallest,
                                .renormalize = options->renormalize};
  return true;
}

/* Whether a source has just the elements that x needs, before or after --columns cuts it. */
static bool fits(const job_problem *problem, source_id id, int rank, topk_box *expected) {
  const topk_description *about = problem->sources[id].about;
  topk_box whole = {0};
  memcpy(whole.count, problem->shape, (size_t)problem->rank * sizeof *whole.count);
  *expected = problem_source_box(problem, id, &whole);
  whole.count[problem->first_axis] = problem->region.count[problem->first_axis];
  const topk_box cut = problem_source_box(problem, id, &whole);
  const size_t bytes = (size_t)rank * sizeof *about->shape;
  return about->dimensions == rank && (memcmp(about->shape, expected->count, bytes) == 0 ||
                                       memcmp(about->shape, cut.count, bytes) == 0);
}

static bool open_bias(job_problem *problem, job_fault *fault) {
  const job_options *options = problem->options;
  const topk_request request = {options->bias, TOPK_ROLE_BIAS, options->meaning, options->smallest};
  if (!open_source(problem, SOURCE_BIAS, &request, fault))
    return false;
  job_source *bias = &problem->sources[SOURCE_BIAS];
  topk_box expected;
  problem->bias_is_row = !fits(problem, SOURCE_BIAS, problem->rank, &expected);
  if (!fits(problem, SOURCE_BIAS, bias->about->dimensions == 1 ? 1 : problem->rank, &expected)) {
    topk_message_set(
        &fault->message, "--bias must be shaped as the sum, %s, or be one row of %" PRId64,
        describe_shape(problem->rank, problem->shape).text, problem->shape[problem->end_axis - 1]);
    return about_source(problem, SOURCE_BIAS, fault);
  }
  if ((problem->query.type == TOPK_F64 ? options->beta : (float)options->beta) == 0) {
    topk_dataset_close(bias->dataset);
    *bias = (job_source){0};
  }
  return true;
}

static bool open_targets(job_problem *problem, job_fault *fault) {
  const topk_request request = {.path = problem->options->targets, .role = TOPK_ROLE_TARGETS};
  if (!open_source(problem, SOURCE_TARGETS, &request, fault))
    return false;
  const int rank = problem->rank - (problem->end_axis - problem->first_axis);
  topk_box expected;
  if (fits(problem, SOURCE_TARGETS, rank, &expected))
    return true;
  topk_message_set(&fault->message, "--targets must be shaped as the logits without the axis, %s",
                   describe_shape(rank, expected.count).text);
  return about_source(problem, SOURCE_TARGETS, fault);
}

bool problem_open(job_problem *problem, const job_options *options, job_fault *fault) {
  *problem = (job_problem){.options = options};
  if (!topk_file_open(&problem->file, options->input, &fault->message))
    return as_refusal(fault);
  const topk_request request = {options->dataset, TOPK_ROLE_LOGITS, options->meaning,
                                options->smallest};
  if (!open_source(problem, SOURCE_LOGITS, &request, fault))
    return false;
  if (!take_axis(problem, fault) || !take_region(problem, fault) || !take_query(problem, fault))
    return about_source(problem, SOURCE_LOGITS, fault);
  bool ok = (!options->bias || open_bias(problem, fault)) &&
            (!options->targets || open_targets(problem, fault));
  for (int id = 0; ok && id < SOURCE_COUNT; id++)
    ok = !problem->sources[id].dataset ||
         topk_inodes_join(&problem->files, topk_dataset_files(problem->sources[id].dataset),
                          &fault->message);
  return ok;
}

void problem_close(job_problem *problem) {
  for (int id = 0; id < SOURCE_COUNT; id++)
    topk_dataset_close(problem->sources[id].dataset);
  topk_file_close(problem->file);
  topk_inodes_free(&problem->files);
}
