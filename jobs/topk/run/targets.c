#include "targets.h"

#include <stdlib.h>

/* Elements of one-hot labels that are read at a time. */
enum { BLOCK = 1 << 14 };

bool targets_open(job_targets *targets, const job_problem *problem, int64_t most_rows,
                  topk_message *error) {
  topk_dataset *dataset = problem->datasets[DATASET_TARGETS].handle;
  *targets = (job_targets){.problem = problem};
  return !dataset ||
         (((targets->indices = malloc((size_t)most_rows * 8)) || OUT_OF_MEMORY(error)) &&
          topk_reader_open(&targets->reader, dataset, error));
}

void targets_close(job_targets *targets) {
  topk_reader_close(targets->reader);
  free(targets->indices);
}

static topk_message name_element(const job_problem *problem, const topk_box *box, int64_t at) {
  const job_dataset *dataset = &problem->datasets[DATASET_TARGETS];
  int64_t point[TOPK_MAX_DIMENSIONS];
  topk_point_in(dataset->about->dimensions, box, at, point);
  return topk_name_element(dataset->handle, point);
}

/* Turns a label, which is element `at` of a box, into an index. */
static bool take_label(const job_problem *problem, const topk_box *box, int64_t at, int64_t *label,
                       topk_message *error) {
  const job_options *options = &problem->options;
  const int64_t stored = *label, base = options->target_base;
  const bool is_ignored = stored < 0 || stored == options->ignored_target;
  *label = is_ignored ? -1 : stored - base;
  if (is_ignored || (*label >= options->first_column && *label < options->end_column))
    return true;
  const bool is_past = *label >= options->end_column;
  return FAIL(error,
              "target %" PRId64 " at %s is %s index, %" PRId64 "; targets count from %" PRId64
              " (see --target-base), and --ignore-target skips a padding id",
              stored, name_element(problem, box, at).text,
              is_past ? "past a row's last" : "before a row's first",
              base + (is_past ? options->end_column - 1 : options->first_column), base);
}

/* Spreads out sequences of length - 1 targets, in place. */
static void ignore_last_of_each(int64_t *indices, int64_t count, int64_t length) {
  for (int64_t at = count - 1; at >= 0; at--)
    indices[at] = at % length == length - 1 ? -1 : indices[at - at / length];
}

static bool read_plain(job_targets *targets, const topk_box *band, topk_message *error) {
  const job_problem *problem = targets->problem;
  const int dimensions = problem->datasets[DATASET_TARGETS].about->dimensions;
  const topk_box box = problem_read_box(problem, DATASET_TARGETS, band);
  const int64_t count = product(box.count, 0, dimensions);
  const int64_t rows = problem_sides(problem, band).rows;
  if (!topk_read_integers(targets->reader, &box, -1, targets->indices, error))
    return false;
  for (int64_t at = 0; at < count; at++)
    if (!take_label(problem, &box, at, &targets->indices[at], error))
      return false;
  if (count < rows)
    ignore_last_of_each(targets->indices, rows, box.count[dimensions - 1] + 1);
  return true;
}

/* Marks a row that has shown no 1 so far. */
static const int64_t NONE = -2;

static bool find_ones(job_targets *targets, const topk_box *band, const topk_box *box,
                      topk_message *error) {
  const job_problem *problem = targets->problem;
  const int first = problem->first_axis, axes = problem->end_axis - first;
  double values[BLOCK];
  if (!topk_read_reals(targets->reader, box, TOPK_F64, values, error))
    return false;
  const topk_box rows = problem_with_length(problem, band, 1);
  for (int64_t at = 0, end = product(box->count, 0, problem->dimensions); at < end; at++) {
    if (values[at] == 0 || values[at] == -INFINITY)
      continue;
    topk_box element = {0};
    topk_point_in(problem->dimensions, box, at, element.start);
    int64_t *label = &targets->indices[box_offset(problem->dimensions, &rows,
                                                  problem_with_length(problem, &element, 1).start)];
    if (values[at] != 1 || *label != NONE)
      return FAIL(error,
                  "%s is %s%g, but targets that are shaped as the logits must be one-hot; store "
                  "each row's class instead",
                  name_element(problem, box, at).text, values[at] == 1 ? "a second " : "",
                  values[at]);
    *label = topk_flat_index(axes, problem->shape + first, element.start + first) +
             problem->options.target_base;
    if (!take_label(problem, box, at, label, error))
      return false;
  }
  return true;
}

/* It goes a chunk at a time, so that each is decoded once. */
static bool read_one_hot(job_targets *targets, const topk_box *band, topk_message *error) {
  const job_problem *problem = targets->problem;
  const topk_description *about = problem->datasets[DATASET_TARGETS].about;
  topk_box whole = problem_with_length(problem, band, 1);
  for (int d = problem->first_axis; d < problem->end_axis; d++)
    whole.count[d] = about->shape[d];
  for (int64_t at = 0, end = problem_sides(problem, band).rows; at < end; at++)
    targets->indices[at] = NONE;
  const box_grid chunks = grid_of(problem->dimensions, &whole, about->chunk);
  const int64_t fitting = topk_max(BLOCK / grid_box_size(&chunks, 0, problem->dimensions), 1);
  for (int64_t chunk = 0; chunk < chunks.boxes;) {
    topk_box box;
    chunk += grid_take(&chunks, chunk, fitting, &box);
    const box_grid elements = grid_of(problem->dimensions, &box, NULL);
    for (int64_t element = 0; element < elements.boxes;) {
      element += grid_take(&elements, element, BLOCK, &box);
      if (!find_ones(targets, band, &box, error))
        return false;
    }
  }
  return true;
}

bool targets_read(job_targets *targets, const topk_box *band, topk_message *error) {
  const job_problem *problem = targets->problem;
  const size_t bytes = (size_t)problem->dimensions * sizeof *band->start;
  /* A long row comes back in each round, and one-hot labels are as long. */
  if (!targets->reader || (memcmp(band->start, targets->band.start, bytes) == 0 &&
                           memcmp(band->count, targets->band.count, bytes) == 0))
    return true;
  const bool ok = (problem->has_one_hot_targets ? read_one_hot : read_plain)(targets, band, error);
  targets->band = ok ? *band : (topk_box){0};
  return ok;
}
