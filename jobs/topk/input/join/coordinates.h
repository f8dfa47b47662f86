/* This module reads the coordinate of a dimension. That of the first may be joined from several
 * files. The functions take the lock. */
#ifndef TOPK_INPUT_JOIN_COORDINATES_H
#define TOPK_INPUT_JOIN_COORDINATES_H

#include <limits.h>

#include "hdf5/calendar.h"
#include "hdf5/coordinate_type.h"
#include "input/input.h"

/* A piece is what one file has of a coordinate. */
typedef struct topk_piece {
  const char *file;
  int64_t start;
  int64_t length;
  bool is_converted; /* Its times are in units of their own. */
  topk_time_units from;
  topk_time_units to;
} topk_piece;

typedef struct topk_coordinate {
  topk_dataset *values; /* It is NULL if there is no coordinate. */
  topk_coordinate_type type;
  topk_piece *pieces;
  int64_t piece_count;
} topk_coordinate;

/* This is a dimension's scale in the latest file of a dataset. The file stays open until the scale
 * is closed. */
typedef struct topk_scale {
  topk_file file;
  char path[PATH_MAX]; /* It is empty if the dimension has no scale with values. */
  const char *input;   /* This path of that file lasts as long as the dataset. */
  int64_t length;
  topk_quantity quantity;
} topk_scale;

/* Close the scale even on failure. */
bool topk_scale_open(topk_scale *scale, const topk_dataset *dataset, int dimension,
                     topk_message *error);
void topk_scale_close(const topk_scale *scale);

/* This adds a scale's values to a coordinate, which starts as zeros. Unless `from` is NULL, they
 * are times that are to be converted. After a failure, the coordinate can only be closed. */
bool topk_coordinate_append(topk_coordinate *coordinate, const topk_scale *scale,
                            const topk_time_units *from, const topk_time_units *to,
                            topk_message *error);
void topk_coordinate_close(topk_coordinate *coordinate);

static inline const topk_description *topk_coordinate_description(const topk_coordinate *it) {
  return topk_dataset_description(it->values);
}

/* This reads the values of a coordinate that is not text, exactly. A masked one becomes NaN. */
bool topk_coordinate_read_numbers(const topk_coordinate *coordinate, int64_t first, int64_t count,
                                  long double *to, topk_message *error);

/* The type is the coordinate's own or, for numbers, F64. Text is as topk_read_texts gives it. A
 * masked value becomes the type's fill. */
bool topk_coordinate_read(const topk_coordinate *coordinate, topk_coordinate_type type,
                          int64_t first, int64_t count, void *to, topk_message *error);

#endif
