#include "coordinates.h"

#include <stdlib.h>

uint32_t coordinates_wanted(const job_problem *problem) {
  uint32_t wanted = 0;
  for (int d = 0; d < problem->dimensions; d++)
    if (!is_axis(problem, d) || (problem->options.wants_coordinates && !problem->options.weights))
      wanted |= 1U << (d + problem->options.sums_partials);
  return wanted;
}

/* A linear layer's axis is the first dimension of its weights. */
static bool take_axis_from_weights(job_problem *problem, topk_message *error) {
  const topk_dataset *weights = problem->datasets[DATASET_WEIGHTS].handle;
  topk_join own = {.wanted = problem->options.wants_coordinates};
  const bool ok = topk_join_add(&own, weights, error) && topk_join_end(&own, weights, error);
  problem->join.dimensions[problem->first_axis] = own.dimensions[0];
  return ok;
}

/* xarray cannot decode a missing date outside the Gregorian calendar, so there a distant one pads
 * the lists. The format stores ragged integers of those calendars as float64. */
static void choose_padding(job_at_output *at, const topk_quantity *quantity, bool is_ragged) {
  const topk_calendar calendar = topk_calendar_named(quantity->attributes[TOPK_CALENDAR].text);
  topk_time_units units;
  at->pads_with_date =
      !topk_is_gregorian(calendar) &&
      topk_parse_time_units(quantity->attributes[TOPK_UNITS].text, calendar, &units);
  const long double padding = at->pads_with_date ? topk_time_of_date(&units, 9999, 1, 1) : NAN;
  const bool is_integer = at->type <= TOPK_COORDINATE_UINT64;
  if (!topk_coordinate_fits(at->type, padding) || (at->pads_with_date && is_integer && is_ragged))
    at->type = TOPK_COORDINATE_F64;
  topk_store_coordinate(at->type, &at->padding, 0, padding);
}

static bool load_axis(job_problem *problem, int d, topk_message *error) {
  const topk_joined_dimension *dimension = dimension_of(problem, d);
  const topk_coordinate *coordinate = &dimension->coordinate;
  const int64_t count = problem->region.count[d];
  job_at_output *at = &problem->at[d];
  at->padding.integer = topk_integer_fill(at->type);
  if (*dimension->fault.text)
    return FAIL(error, "%s; correct that, or leave coordinates out of --outputs",
                dimension->fault.text);
  /* Rows are written in place, where text of any length cannot be. */
  if (!coordinate->values || coordinate->type == TOPK_COORDINATE_TEXT)
    return true;
  const topk_description *about = topk_coordinate_description(coordinate);
  at->type = coordinate->type;
  choose_padding(at, &about->quantity, problem->options.ragged);
  problem->axis_bytes += count * 8;
  if (problem->axis_bytes > problem->options.memory)
    return FAIL(error,
                "--memory of %" PRId64 " bytes cannot hold the coordinate %s for --outputs "
                "coordinates; give --memory %" PRId64 "M or more",
                problem->options.memory, about->path, (problem->axis_bytes >> 20) + 16);
  if (!(at->values = malloc((size_t)count * 8)))
    return OUT_OF_MEMORY(error);
  return topk_coordinate_read(coordinate, at->type, problem->region.start[d], count, at->values,
                              error);
}

bool coordinates_load(job_problem *problem, topk_message *error) {
  bool ok = !problem->options.weights || take_axis_from_weights(problem, error);
  for (int d = problem->first_axis; ok && d < problem->end_axis; d++)
    ok = !problem->options.wants_coordinates || load_axis(problem, d, error);
  return ok;
}

void coordinates_close(job_problem *problem) {
  topk_join_close(&problem->join);
  for (int d = 0; d < TOPK_MAX_DIMENSIONS; d++)
    free(problem->at[d].values);
}

void coordinates_look_up(const job_problem *problem, int dimension, const int64_t *indices,
                         const void *values, int64_t count, char *to) {
  const job_at_output *at = &problem->at[dimension];
  const int64_t size = at->type == TOPK_COORDINATE_F32 ? 4 : 8;
  const int64_t stride = product(problem->shape, dimension + 1, problem->end_axis);
  const topk_type real = topk_real_type(problem->type);
  for (int64_t i = 0; i < count; i++) {
    const int64_t position = indices[i] / stride % problem->shape[dimension];
    const void *element = &position;
    if (indices[i] < 0 ||
        (at->values && values && topk_load(values, real, i) == masked_value(problem)))
      element = &at->padding;
    else if (at->values)
      element = (const char *)at->values + (position - problem->region.start[dimension]) * size;
    if (size == 4)
      memcpy(to + 4 * i, element, 4);
    else
      memcpy(to + 8 * i, element, 8);
  }
}
