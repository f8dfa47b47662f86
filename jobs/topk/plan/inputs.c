#include "inputs.h"

#include "coordinates.h"
#include "copies.h"

/* Where a model is scored, a NaN means that it has failed, and must not be hidden. Where numbers
 * are added or ranked beside the selection, any of them could change a result. */
static topk_request request_for(const job_options *options, const char *path, topk_role role) {
  return (topk_request){
      .path = path,
      .role = role,
      .meaning = role == TOPK_ROLE_TARGETS ? TOPK_MEANING_UNKNOWN : options->meaning,
      .keeps_nans = options->targets || options->weights,
      .refuses_inexact = options->targets || options->weights || options->sums_partials,
      .unwritten = options->unwritten};
}

static bool open_dataset(job_problem *problem, dataset_id id, const topk_file *file,
                         const topk_request *request, topk_message *error) {
  job_dataset *dataset = &problem->datasets[id];
  if (!topk_dataset_open(&dataset->handle, file, request, error))
    return false;
  dataset->about = topk_dataset_description(dataset->handle);
  return true;
}

/* Ends a refusal with the dataset that it is about. */
static bool about_dataset(const job_problem *problem, dataset_id id, const char *file,
                          topk_message *error) {
  const topk_description *about = problem->datasets[id].about;
  topk_message_add(error, " (%s in %s is %s)", about->path, file,
                   topk_describe_shape(about->dimensions, about->shape).text);
  return false;
}

/* The shape of a dataset for all of x or, if `is_cut`, for x up to where --columns ends. */
static topk_box shape_for(const job_problem *problem, dataset_id id, bool is_cut) {
  topk_box whole = {0};
  memcpy(whole.count, problem->shape, (size_t)problem->dimensions * sizeof *whole.count);
  if (is_cut && problem->options.end_column)
    whole.count[problem->first_axis] =
        topk_min(problem->options.end_column, whole.count[problem->first_axis]);
  return problem_dataset_box(problem, id, &whole);
}

static bool bias_fits(const job_problem *problem, int dimensions) {
  const topk_description *about = problem->datasets[DATASET_BIAS].about;
  const topk_box whole = shape_for(problem, DATASET_BIAS, false);
  const topk_box cut = shape_for(problem, DATASET_BIAS, true);
  const size_t bytes = (size_t)dimensions * sizeof *about->shape;
  return about->dimensions == dimensions && (memcmp(about->shape, whole.count, bytes) == 0 ||
                                             memcmp(about->shape, cut.count, bytes) == 0);
}

static bool fit_bias_to_sum(job_problem *problem, topk_message *error) {
  const int dimensions = problem->datasets[DATASET_BIAS].about->dimensions;
  problem->bias_is_row = !bias_fits(problem, problem->dimensions);
  return bias_fits(problem, dimensions == 1 ? 1 : problem->dimensions) ||
         FAIL(error, "--bias must be shaped as the sum, %s, or be one row of %" PRId64,
              topk_describe_shape(problem->dimensions, problem->shape).text,
              problem->shape[problem->end_axis - 1]);
}

static bool fit_bias_to_weights(job_problem *problem, topk_message *error) {
  const job_dataset *bias = &problem->datasets[DATASET_BIAS];
  const int64_t lengths[] = {problem->shape[problem->first_axis], problem->options.end_column};
  problem->bias_is_row = true;
  for (int i = 0; i < 2; i++)
    if (topk_differ_only_by_ones(bias->about->dimensions, bias->about->shape, 1, &lengths[i]))
      return topk_dataset_reshape(bias->handle, 1, &lengths[i], error);
  return FAIL(error, "with --weights, --bias must be one row of %" PRId64, lengths[0]);
}

/* The bias lacks the dimension along which inputs are joined. Its masked elements read as -inf. */
static bool open_bias(job_problem *problem, const topk_file *file, topk_message *error) {
  job_options *options = &problem->options;
  const topk_request request = request_for(options, options->bias, TOPK_ROLE_OPERAND);
  if (!open_dataset(problem, DATASET_BIAS, file, &request, error))
    return false;
  job_dataset *bias = &problem->datasets[DATASET_BIAS];
  if (!(options->weights ? fit_bias_to_weights : fit_bias_to_sum)(problem, error))
    return about_dataset(problem, DATASET_BIAS, file->path, error);
  if ((problem->type == TOPK_F64 ? options->beta : (float)options->beta) == 0) {
    topk_dataset_close(bias->handle);
    *bias = (job_dataset){0};
  }
  options->bias = bias->about ? bias->about->path : NULL;
  return true;
}

static bool open_weights(job_problem *problem, const topk_file *file, topk_message *error) {
  job_options *options = &problem->options;
  topk_request request = request_for(options, options->weights, TOPK_ROLE_OPERAND);
  request.refuses_masked = true;
  if (!open_dataset(problem, DATASET_WEIGHTS, file, &request, error))
    return false;
  const topk_description *about = problem->datasets[DATASET_WEIGHTS].about;
  options->weights = about->path;
  problem_take_shape(problem);
  if (about->dimensions == 2)
    return true;
  topk_message_set(error, "--weights must be a matrix of V x %" PRId64,
                   logits_of(problem)->shape[problem->first_axis]);
  return about_dataset(problem, DATASET_WEIGHTS, file->path, error);
}

/* They must fit the inputs that are joined so far. */
static bool open_targets(job_problem *problem, const topk_file *file, topk_message *error) {
  job_options *options = &problem->options;
  const topk_request request = request_for(options, options->targets, TOPK_ROLE_TARGETS);
  if (!open_dataset(problem, DATASET_TARGETS, file, &request, error))
    return false;
  const job_dataset *targets = &problem->datasets[DATASET_TARGETS];
  options->targets = targets->about->path;
  options->ignored_target = topk_max(options->ignored_target, -1);
  const int without_axis = problem->dimensions - (int)options->axis_dimensions;
  const topk_box plain = shape_for(problem, DATASET_TARGETS, false);
  enum { PLAIN, ONE_HOT, ONE_HOT_CUT };
  for (int form = PLAIN; form <= ONE_HOT_CUT; form++) {
    problem->has_one_hot_targets = form != PLAIN;
    const int dimensions = form == PLAIN ? without_axis : problem->dimensions;
    const topk_box expected = shape_for(problem, DATASET_TARGETS, form == ONE_HOT_CUT);
    if (!topk_differ_only_by_ones(targets->about->dimensions, targets->about->shape, dimensions,
                                  expected.count))
      continue;
    if (!options->shifts_targets || (form == PLAIN && dimensions > 0))
      return topk_dataset_reshape(targets->handle, dimensions, expected.count, error);
    topk_message_set(error, "--shift-targets needs sequences of token ids, not %s",
                     form == PLAIN ? "a single one" : "one-hot targets");
    return about_dataset(problem, DATASET_TARGETS, file->path, error);
  }
  topk_message_set(error,
                   "--targets must be shaped as the logits without the axis, %s, or be one-hot, %s",
                   topk_describe_shape(without_axis, plain.count).text,
                   topk_describe_shape(problem->dimensions, problem->shape).text);
  return about_dataset(problem, DATASET_TARGETS, file->path, error);
}

static bool open_targets_file(job_problem *problem, topk_message *error) {
  topk_file *file;
  const bool ok = topk_file_open(&file, problem->options.targets_file, error) &&
                  open_targets(problem, file, error);
  topk_file_close(file);
  return ok;
}

/* A dataset's path, if it is in this file. The option that names its file may name the input. */
static const char *path_in(const topk_file *file, const char *path, const char *its_file) {
  return !its_file || topk_is_same_file(its_file, file->path) ? path : NULL;
}

static bool open_first(job_problem *problem, const topk_file *file, const topk_file *weights_file,
                       topk_message *error) {
  job_options *options = &problem->options;
  topk_request request = request_for(options, options->dataset, TOPK_ROLE_LOGITS);
  request.smallest = options->smallest;
  request.shares_meaning = request.refuses_masked = options->weights != NULL;
  request.masks = options->masks;
  request.other_paths[0] = path_in(file, options->weights, options->weights_file);
  request.other_paths[1] = path_in(file, options->bias, options->weights_file);
  request.other_paths[2] = path_in(file, options->targets, options->targets_file);
  if (!open_dataset(problem, DATASET_LOGITS, file, &request, error))
    return false;
  options->dataset = logits_of(problem)->path;
  if (!problem_take_axis(problem, error))
    return about_dataset(problem, DATASET_LOGITS, file->path, error);
  problem->join.has_several_inputs = options->input_count > 1;
  problem->join.is_by_position = options->joins_by_position;
  problem->join.wanted = coordinates_wanted(problem);
  return topk_join_add(&problem->join, problem->datasets[DATASET_LOGITS].handle, error) &&
         (!options->weights || open_weights(problem, weights_file, error)) &&
         (!options->targets || options->targets_file || open_targets(problem, file, error));
}

static bool joins_targets(const job_problem *problem) {
  return problem->datasets[DATASET_TARGETS].handle && !problem->options.sums_partials &&
         (problem->first_axis > 0 || problem->has_one_hot_targets);
}

static bool append_input(job_problem *problem, const topk_file *file, topk_message *error) {
  const job_options *options = &problem->options;
  const job_dataset *logits = &problem->datasets[DATASET_LOGITS];
  const int64_t before = logits->about->shape[0];
  if (!topk_dataset_append(logits->handle, file, options->dataset, -1, error) ||
      !topk_join_add(&problem->join, logits->handle, error))
    return false;
  problem_take_shape(problem);
  return !joins_targets(problem) ||
         topk_dataset_append(problem->datasets[DATASET_TARGETS].handle, file, options->targets,
                             logits->about->shape[0] - before, error);
}

static bool append_inputs(job_problem *problem, const topk_file *first, topk_message *error) {
  static const char LAYER_ADVICE[] = "run a job for each, or choose one with --weights-file";
  const job_options *options = &problem->options;
  const bool has_layer = !options->weights_file;
  const bool has_targets = !options->targets_file && !joins_targets(problem);
  job_original originals[] = {
      {request_for(options, has_layer ? options->weights : NULL, TOPK_ROLE_OPERAND),
       .advice = LAYER_ADVICE},
      {request_for(options, has_layer ? options->bias : NULL, TOPK_ROLE_OPERAND),
       .advice = options->weights ? LAYER_ADVICE : "keep the bias in the first input alone"},
      {request_for(options, has_targets ? options->targets : NULL, TOPK_ROLE_TARGETS),
       .advice = "choose one with --targets-file"}};
  enum { ORIGINALS = sizeof originals / sizeof *originals };
  bool ok = true;
  for (int i = 1; ok && i < options->input_count; i++) {
    topk_file *file;
    ok = topk_file_open(&file, options->inputs[i], error) && append_input(problem, file, error);
    for (int j = 0; ok && j < ORIGINALS; j++)
      ok = original_check_copy(&originals[j], first, file, error);
    topk_file_close(file);
  }
  for (int j = 0; j < ORIGINALS; j++)
    original_free(&originals[j]);
  return ok && topk_join_end(&problem->join, problem->datasets[DATASET_LOGITS].handle, error);
}

static bool list_files(job_problem *problem, topk_message *error) {
  for (int i = 0; i < DATASET_COUNT + TOPK_MAX_DIMENSIONS; i++) {
    const topk_dataset *dataset =
        i < DATASET_COUNT ? problem->datasets[i].handle
                          : problem->join.dimensions[i - DATASET_COUNT].coordinate.values;
    if (dataset && !topk_inodes_join(&problem->files, topk_dataset_files(dataset), error))
      return false;
  }
  return true;
}

bool problem_open(job_problem *problem, const job_options *options, topk_message *error) {
  *problem = (job_problem){.options = *options};
  topk_file *first, *other = NULL;
  bool ok = topk_file_open(&first, options->input, error) &&
            (!options->weights_file || topk_file_open(&other, options->weights_file, error));
  const topk_file *weights_file = other ? other : first;
  ok = ok && open_first(problem, first, weights_file, error) &&
       append_inputs(problem, first, error) &&
       (problem_take_region(problem, error) ||
        about_dataset(problem, DATASET_LOGITS, options_name_inputs(options).text, error)) &&
       (!options->bias || open_bias(problem, weights_file, error)) &&
       (!options->targets_file || open_targets_file(problem, error)) &&
       coordinates_load(problem, error) && list_files(problem, error);
  topk_file_close(other);
  topk_file_close(first);
  return ok;
}

void problem_close(job_problem *problem) {
  for (int id = 0; id < DATASET_COUNT; id++)
    topk_dataset_close(problem->datasets[id].handle);
  coordinates_close(problem);
  topk_inodes_free(&problem->files);
}
