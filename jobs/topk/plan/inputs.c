#include "inputs.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/checksum.h"
#include "check.h"
#include "coordinates.h"
#include "series.h"

/* Only the leader opens these files. */
typedef struct opening {
  job_team *team;
  topk_file *first;
  topk_file *weights;
  topk_file *targets;
} opening;

/* To look at every input would be the very cost that teams avoid. If a host has its own copy of
 * only some input in between, a rank finds out when it opens that to read. */
static uint64_t hash_stamps(uint64_t hash, const job_options *options) {
  const char *const paths[] = {
      options->input, options->input_count > 1 ? options->inputs[options->input_count - 1] : NULL,
      options->weights_file, options->targets_file};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    const topk_stamp stamp = paths[i] ? topk_stamp_at(paths[i]) : (topk_stamp){0};
    hash = hash_more(hash, &stamp, sizeof stamp);
  }
  return hash;
}

/* Ranks with the same host and working folder find the same files, so one of them looks for all. */
job_team problem_form_team(const job_options *options, const job_ranks *ranks) {
  uint64_t key = hash_of(NULL, 0);
  for (int i = 1; options->arguments[i]; i++)
    key = hash_more(key, options->arguments[i], strlen(options->arguments[i]) + 1);
  uint64_t place = hash_more(key, &ranks->first_on_host, sizeof ranks->first_on_host);
  char folder[PATH_MAX];
  if (getcwd(folder, sizeof folder))
    place = hash_more(place, folder, strlen(folder));
  job_team neighbours = team_form(ranks, place);
  if (team_is_leader(&neighbours))
    key = hash_stamps(key, options);
  ranks_broadcast(&neighbours.ranks, &key, sizeof key);
  team_dissolve(&neighbours);
  return team_form(ranks, key);
}

static bool open_file(const opening *files, topk_file **file, const char *path,
                      topk_message *error) {
  return !path || !team_is_leader(files->team) || topk_file_open(file, path, error);
}

/* The leader opens the dataset, and gives it to the others. */
static bool open_dataset(job_problem *problem, job_team *team, dataset_id id, const topk_file *file,
                         const topk_request *request, topk_message *error) {
  job_dataset *dataset = &problem->datasets[id];
  const bool is_leader = team_is_leader(team);
  topk_archive saved = {0};
  if (is_leader && !topk_dataset_open(&dataset->handle, file, request, error))
    return false;
  if (is_leader && team->ranks.count > 1)
    topk_dataset_serialize(&saved, &dataset->handle, request);
  bool ok = saved.has_failed ? OUT_OF_MEMORY(error) : team_agree(team);
  if (ok)
    team_broadcast(team, 0, &saved);
  if (ok && !is_leader) {
    topk_archive archive = topk_archive_for_loading(&saved);
    topk_dataset_serialize(&archive, &dataset->handle, request);
    ok = dataset->handle || OUT_OF_MEMORY(error);
  }
  free(saved.bytes);
  dataset->about = ok ? topk_dataset_description(dataset->handle) : NULL;
  return ok;
}

/* Opens the weights or the bias. */
static bool open_operand(job_problem *problem, const opening *files, dataset_id id,
                         topk_message *error) {
  const topk_request request = check_request(&problem->options, id);
  return open_dataset(problem, files->team, id, files->weights ? files->weights : files->first,
                      &request, error);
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
static bool open_bias(job_problem *problem, const opening *files, topk_message *error) {
  job_options *options = &problem->options;
  if (!open_operand(problem, files, DATASET_BIAS, error))
    return false;
  job_dataset *bias = &problem->datasets[DATASET_BIAS];
  if (!(options->weights ? fit_bias_to_weights : fit_bias_to_sum)(problem, error))
    return about_dataset(problem, DATASET_BIAS, options_weights_file(options), error);
  if ((problem->type == TOPK_F64 ? options->beta : (float)options->beta) == 0) {
    topk_dataset_close(bias->handle);
    *bias = (job_dataset){0};
  }
  options->bias = bias->about ? bias->about->path : NULL;
  return true;
}

static bool open_weights(job_problem *problem, const opening *files, topk_message *error) {
  job_options *options = &problem->options;
  if (!open_operand(problem, files, DATASET_WEIGHTS, error))
    return false;
  const topk_description *about = problem->datasets[DATASET_WEIGHTS].about;
  options->weights = about->path;
  problem_take_shape(problem);
  if (about->dimensions == 2)
    return true;
  topk_message_set(error, "--weights must be a matrix of V x %" PRId64,
                   logits_of(problem)->shape[problem->first_axis]);
  return about_dataset(problem, DATASET_WEIGHTS, options_weights_file(options), error);
}

/* They must fit the inputs that are joined so far. */
static bool open_targets(job_problem *problem, const opening *files, topk_message *error) {
  job_options *options = &problem->options;
  const char *file = options->targets_file ? options->targets_file : options->input;
  const topk_request request = check_request(options, DATASET_TARGETS);
  if (!open_dataset(problem, files->team, DATASET_TARGETS,
                    files->targets ? files->targets : files->first, &request, error))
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
    return about_dataset(problem, DATASET_TARGETS, file, error);
  }
  topk_message_set(error,
                   "--targets must be shaped as the logits without the axis, %s, or be one-hot, %s",
                   topk_describe_shape(without_axis, plain.count).text,
                   topk_describe_shape(problem->dimensions, problem->shape).text);
  return about_dataset(problem, DATASET_TARGETS, file, error);
}

/* A dataset's path, if it is in this file. The option that names its file may name the input. */
static const char *path_in(const topk_file *file, const char *path, const char *its_file) {
  return file && (!its_file || topk_is_same_file(its_file, file->path)) ? path : NULL;
}

static bool open_first(job_problem *problem, const opening *files, topk_message *error) {
  job_options *options = &problem->options;
  topk_request request = check_request(options, DATASET_LOGITS);
  request.other_paths[0] = path_in(files->first, options->weights, options->weights_file);
  request.other_paths[1] = path_in(files->first, options->bias, options->weights_file);
  request.other_paths[2] = path_in(files->first, options->targets, options->targets_file);
  if (!open_dataset(problem, files->team, DATASET_LOGITS, files->first, &request, error))
    return false;
  options->dataset = logits_of(problem)->path;
  if (!problem_take_axis(problem, error))
    return about_dataset(problem, DATASET_LOGITS, options->input, error);
  problem->join.rules = coordinates_rules(problem);
  return (!options->weights || open_weights(problem, files, error)) &&
         (!options->targets || options->targets_file || open_targets(problem, files, error));
}

/* Only the leader has the coordinates, so their files come last. */
static bool list_files(job_problem *problem, topk_message *error) {
  for (int i = 0; i < DATASET_COUNT + TOPK_MAX_COORDINATES; i++) {
    const topk_dataset *dataset =
        i < DATASET_COUNT ? problem->datasets[i].handle
                          : problem->join.coordinates[i - DATASET_COUNT].coordinate.values;
    if (dataset && !topk_inodes_join(&problem->files, topk_dataset_files(dataset), error))
      return false;
  }
  return true;
}

bool problem_open(job_problem *problem, const job_options *options, job_team *team,
                  topk_message *error) {
  memset(problem, 0, sizeof *problem);
  problem->options = *options;
  opening files = {.team = team};
  const bool ok =
      open_file(&files, &files.first, options->input, error) &&
      open_file(&files, &files.weights, options->weights_file, error) &&
      open_first(problem, &files, error) && series_join(problem, team, files.first, error) &&
      (problem_take_region(problem, error) ||
       about_dataset(problem, DATASET_LOGITS, options_name_inputs(options).text, error)) &&
      (!options->bias || open_bias(problem, &files, error)) &&
      open_file(&files, &files.targets, options->targets_file, error) &&
      (!options->targets_file || open_targets(problem, &files, error)) &&
      coordinates_load(problem, team, error) && list_files(problem, error);
  topk_file_close(files.targets);
  topk_file_close(files.weights);
  topk_file_close(files.first);
  return team_conclude(team, ok);
}

void problem_close(job_problem *problem) {
  for (int id = 0; id < DATASET_COUNT; id++)
    topk_dataset_close(problem->datasets[id].handle);
  coordinates_close(problem);
  topk_inodes_free(&problem->files);
}
