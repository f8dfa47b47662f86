#include "coordinates.h"

#include <stdlib.h>

#include "base/checksum.h"

/* A linear layer sums over the last dimension of its inputs. */
topk_join_rules coordinates_rules(const job_problem *problem) {
  const job_options *options = &problem->options;
  uint32_t axis = 0;
  for (int d = problem->first_axis; d < problem->end_axis; d++)
    axis |= 1U << number_in_join(problem, d);
  return (topk_join_rules){.has_several_inputs = options->input_count > 1,
                           .is_by_position = options->joins_by_position,
                           .takes_auxiliaries = true,
                           .wants_axis = options->wants_coordinates,
                           .axis = options->weights ? 0 : axis,
                           .summed = options->weights ? axis : options->sums_partials,
                           .cache_bytes = options->memory / 4};
}

/* A linear layer's axis is the first dimension of its weights. */
static bool take_axis_from_weights(job_problem *problem, topk_message *error) {
  const job_dataset *weights = &problem->datasets[DATASET_WEIGHTS];
  topk_join own = {
      .rules = {.wants_axis = problem->options.wants_coordinates, .axis = 1, .summed = 2}};
  topk_input_coordinates found = {0};
  const bool ok =
      topk_examine_coordinates(&found, weights->handle, &own.rules, error) &&
      topk_join_add(&own, options_weights_file(&problem->options), weights->about, &found, error) &&
      topk_join_end(&own, weights->about, error);
  topk_input_coordinates_close(&found);
  own.coordinates[0].declared.span.dimensions[0] = problem->first_axis;
  problem->join.coordinates[problem->first_axis] = own.coordinates[0];
  return ok;
}

/* Returns the dimension of x along which one of a coordinate's runs, or -1 if that one is dropped.
 */
static int kept_dimension(const job_problem *problem, int c, int own) {
  const topk_coordinate_span *span = &coordinate_of(problem, c)->declared.span;
  const int d = span->dimensions[own];
  return topk_dropped_dimensions(&problem->join.rules, c, span) >> d & 1
             ? -1
             : d - problem->options.sums_partials;
}

topk_coordinate_span coordinates_span(const job_problem *problem, int c) {
  topk_coordinate_span kept = {0};
  for (int e = 0; e < coordinate_of(problem, c)->declared.span.count; e++)
    if (kept_dimension(problem, c, e) >= 0)
      kept.dimensions[kept.count++] = kept_dimension(problem, c, e);
  return kept;
}

/* Where any dimension is outside the axis, those of the axis have been dropped. */
bool coordinates_lie_along_axis(const job_problem *problem, int c) {
  const topk_coordinate_span span = coordinates_span(problem, c);
  return span.count > 0 && is_axis(problem, span.dimensions[0]);
}

static void cut_to_region(job_problem *problem, int c) {
  topk_joined_coordinate *joined = &problem->join.coordinates[number_in_join(problem, c)];
  for (int e = 0; e < joined->declared.span.count; e++) {
    const int d = kept_dimension(problem, c, e);
    joined->coordinate.box.start[e] = d < 0 ? 0 : problem->region.start[d];
    joined->coordinate.box.count[e] = d < 0 ? 1 : problem->region.count[d];
  }
}

/* xarray cannot decode a missing date outside the Gregorian calendar, so there a distant one pads
 * the lists. The format stores ragged integers of those calendars as float64. */
static void choose_padding(job_at_output *at, const topk_quantity *quantity, bool is_ragged) {
  topk_time_units units;
  at->pads_with_date =
      topk_quantity_time_units(quantity, &units) && !topk_is_gregorian(units.calendar);
  const long double padding = at->pads_with_date ? topk_time_of_date(&units, 9999, 1, 1) : NAN;
  const bool is_integer = at->type <= TOPK_COORDINATE_UINT64;
  if (!topk_coordinate_fits(at->type, padding) || (at->pads_with_date && is_integer && is_ragged))
    at->type = TOPK_COORDINATE_F64;
  topk_store_coordinate(at->type, &at->padding, 0, padding);
}

/* A dimension whose coordinate cannot be listed gets positions, and an auxiliary nothing. */
static bool load_axis(job_problem *problem, int c, topk_message *error) {
  const topk_joined_coordinate *joined = coordinate_of(problem, c);
  const topk_coordinate *coordinate = &joined->coordinate;
  const bool is_dimension = c < TOPK_FIRST_AUXILIARY;
  job_at_output *at = &problem->at[c];
  *at = (job_at_output){.size = is_dimension ? 8 : 0,
                        .span = coordinates_span(problem, c),
                        .padding.integer = topk_integer_fill(TOPK_COORDINATE_INT64)};
  if (*joined->fault.text && (is_dimension || problem->options.joins_by_position))
    return FAIL(error, "%s; correct that, or leave coordinates out of --outputs",
                joined->fault.text);
  /* Rows are written in place, where text of any length cannot be. */
  if (!coordinate->values || coordinate->type == TOPK_COORDINATE_TEXT)
    return true;
  const topk_description *about = topk_coordinate_description(coordinate);
  at->type = coordinate->type;
  choose_padding(at, &about->quantity, problem->options.ragged);
  at->size = at->type == TOPK_COORDINATE_F32 ? 4 : 8;
  at->count = topk_coordinate_count(coordinate);
  problem->axis_bytes += at->count * 8;
  if (problem->axis_bytes > problem->options.memory)
    return FAIL(error,
                "--memory of %" PRId64 " bytes cannot hold the coordinate %s for --outputs "
                "coordinates; give --memory %" PRId64 "M or more",
                problem->options.memory, about->path, (problem->axis_bytes >> 20) + 16);
  if (!(at->values = malloc((size_t)(at->count * at->size))))
    return OUT_OF_MEMORY(error);
  if (!topk_coordinate_read(coordinate, at->type, 0, at->count, at->values, error))
    return false;
  if (!is_dimension)
    problem->auxiliary_hash = hash_more(problem->auxiliary_hash + (uint64_t)c, at->values,
                                        (size_t)(at->count * at->size));
  return true;
}

static bool load_all(job_problem *problem, topk_message *error) {
  bool ok = !problem->options.weights || take_axis_from_weights(problem, error);
  for (int c = 0; ok && c < TOPK_MAX_COORDINATES; c = next_coordinate(problem, c)) {
    cut_to_region(problem, c);
    ok = !problem->options.wants_coordinates || !coordinates_lie_along_axis(problem, c) ||
         load_axis(problem, c, error);
  }
  return ok;
}

static bool share_at_outputs(job_problem *problem, job_team *team, topk_message *error) {
  if (!team_agree(team))
    return false;
  ranks_broadcast(&team->ranks, problem->at, sizeof problem->at);
  ranks_broadcast(&team->ranks, &problem->axis_bytes, sizeof problem->axis_bytes);
  ranks_broadcast(&team->ranks, &problem->auxiliary_hash, sizeof problem->auxiliary_hash);
  bool ok = true;
  for (job_at_output *at = problem->at; at < problem->at + TOPK_MAX_COORDINATES; at++)
    if (at->values && !team_is_leader(team))
      ok &= (at->values = malloc((size_t)(at->count * at->size))) != NULL;
  if (!(ok ? team_agree(team) : OUT_OF_MEMORY(error)))
    return false;
  for (const job_at_output *at = problem->at; at < problem->at + TOPK_MAX_COORDINATES; at++)
    ranks_broadcast(&team->ranks, at->values, (size_t)(at->count * at->size));
  return true;
}

bool coordinates_load(job_problem *problem, job_team *team, topk_message *error) {
  return (!team_is_leader(team) || load_all(problem, error)) &&
         (!problem->options.wants_coordinates || share_at_outputs(problem, team, error));
}

void coordinates_close(job_problem *problem) {
  topk_join_close(&problem->join);
  for (int c = 0; c < TOPK_MAX_COORDINATES; c++)
    free(problem->at[c].values);
}

void coordinates_look_up(const job_problem *problem, int c, const int64_t *indices,
                         const void *values, int64_t count, char *to) {
  const job_at_output *at = &problem->at[c];
  const topk_type real = topk_real_type(problem->type);
  int64_t strides[TOPK_MAX_DIMENSIONS];
  topk_strides_of(problem->end_axis, problem->shape, strides);
  for (int64_t i = 0; i < count; i++) {
    int64_t position = 0, place = 0;
    for (const int *d = at->span.dimensions; d < at->span.dimensions + at->span.count; d++) {
      position = indices[i] / strides[*d] % problem->shape[*d];
      place = place * problem->region.count[*d] + position - problem->region.start[*d];
    }
    const void *element = &position;
    if (indices[i] < 0 ||
        (at->values && values && topk_load(values, real, i) == masked_value(problem)))
      element = &at->padding;
    else if (at->values)
      element = (const char *)at->values + place * at->size;
    if (at->size == 4)
      memcpy(to + 4 * i, element, 4);
    else
      memcpy(to + 8 * i, element, 8);
  }
}
