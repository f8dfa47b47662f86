#include "coordinates.h"

#include <stdlib.h>

uint32_t coordinates_wanted(const job_problem *problem) {
  uint32_t wanted = 0;
  for (int d = 0; d < problem->dimensions; d++)
    if (!is_axis(problem, d) || (problem->options.wants_coordinates && !problem->options.weights))
      wanted |= 1U << (d + problem->options.sums_partials);
  return wanted;
}

/* Rows are written in place, where text of any length cannot be. */
static bool has_numbers(const topk_coordinate *coordinate) {
  return coordinate->values && topk_coordinate_type_of(coordinate) != TOPK_COORDINATE_TEXT;
}

/* xarray cannot open a file in which an integer date of a model's calendar is missing. */
static topk_coordinate_type type_along_axis(const job_problem *problem,
                                            const topk_coordinate *coordinate) {
  const topk_coordinate_type type = topk_coordinate_type_of(coordinate);
  return type <= TOPK_COORDINATE_UINT64 && problem->options.ragged &&
                 !topk_is_gregorian(&topk_dataset_description(coordinate->values)->quantity)
             ? TOPK_COORDINATE_F64
             : type;
}

/* A linear layer's axis is the first dimension of its weights. */
static void open_weights_coordinate(job_problem *problem) {
  topk_coordinate own[TOPK_MAX_DIMENSIONS] = {0};
  topk_coordinates_open(own, problem->datasets[DATASET_WEIGHTS].handle, 1);
  problem->coordinates[problem->first_axis] = own[0];
}

bool coordinates_load(job_problem *problem, topk_message *error) {
  const topk_box *region = &problem->region;
  if (problem->options.weights && problem->options.wants_coordinates)
    open_weights_coordinate(problem);
  for (int d = 0; problem->options.wants_coordinates && d < problem->dimensions; d++) {
    const topk_coordinate *coordinate = coordinate_of(problem, d);
    if (*coordinate->fault.text)
      return FAIL(error, "%s; correct that, or leave coordinates out of --outputs",
                  coordinate->fault.text);
    if (!is_axis(problem, d) || !has_numbers(coordinate))
      continue;
    problem->axis_types[d] = type_along_axis(problem, coordinate);
    problem->axis_bytes += region->count[d] * 8;
    if (problem->axis_bytes > problem->options.memory)
      return FAIL(error,
                  "--memory of %" PRId64 " bytes cannot hold the coordinate %s for --outputs "
                  "coordinates; give --memory %" PRId64 "M or more",
                  problem->options.memory, topk_dataset_description(coordinate->values)->path,
                  (problem->axis_bytes >> 20) + 16);
    if (!(problem->axis_values[d] = malloc((size_t)region->count[d] * 8)))
      return OUT_OF_MEMORY(error);
    if (!topk_coordinate_read(coordinate, problem->axis_types[d], region->start[d],
                              region->count[d], problem->axis_values[d], error))
      return false;
  }
  return true;
}

void coordinates_close(job_problem *problem) {
  topk_coordinates_close(problem->coordinates);
  for (int d = 0; d < TOPK_MAX_DIMENSIONS; d++)
    free(problem->axis_values[d]);
}

int64_t coordinates_size(const job_problem *problem, int dimension) {
  return problem->axis_types[dimension] == TOPK_COORDINATE_F32 ? 4 : 8;
}

static int64_t load_index(const job_options *options, const char *indices, int64_t at) {
  int64_t wide;
  int32_t narrow;
  uint16_t shortest;
  switch (options->index_type) {
  case INDEX_INT64:
    memcpy(&wide, indices + 8 * at, 8);
    return wide;
  case INDEX_INT32:
    memcpy(&narrow, indices + 4 * at, 4);
    return narrow;
  default:
    memcpy(&shortest, indices + 2 * at, 2);
    return options->ragged && shortest == UINT16_MAX ? -1 : shortest;
  }
}

void coordinates_look_up(const job_problem *problem, int dimension, const char *indices,
                         int64_t count, char *to) {
  const topk_coordinate_type type = problem->axis_types[dimension];
  const int64_t size = coordinates_size(problem, dimension);
  const int64_t stride = product(problem->shape, dimension + 1, problem->end_axis);
  const char *values = problem->axis_values[dimension];
  int64_t fill = topk_integer_fill(type);
  if (type >= TOPK_COORDINATE_F32)
    memcpy(&fill, size == 4 ? (const void *)&(float){NAN} : &(double){NAN}, (size_t)size);
  for (int64_t at = 0; at < count; at++) {
    const int64_t index = load_index(&problem->options, indices, at);
    const int64_t position = index / stride % problem->shape[dimension];
    const void *element =
        index < 0 ? &fill
        : values  ? (const void *)(values + (position - problem->region.start[dimension]) * size)
                  : &position;
    if (size == 4)
      memcpy(to + 4 * at, element, 4);
    else
      memcpy(to + 8 * at, element, 8);
  }
}
