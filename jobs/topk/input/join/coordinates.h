/* This module reads a coordinate, which may be joined from several files. The functions take the
 * lock. */
#ifndef TOPK_INPUT_JOIN_COORDINATES_H
#define TOPK_INPUT_JOIN_COORDINATES_H

#include "hdf5/calendar.h"
#include "hdf5/coordinate_type.h"
#include "input/input.h"

/* A piece is what one file has of a coordinate's first dimension. */
typedef struct topk_coordinate_piece {
  const char *file;
  int64_t start;
  int64_t length;
  bool is_converted; /* Its times are in units of their own. */
  topk_time_units from;
  topk_time_units to;
} topk_coordinate_piece;

typedef struct topk_coordinate {
  topk_dataset *values; /* It is NULL if there is no coordinate. */
  topk_coordinate_type type;
  topk_coordinate_piece *pieces;
  int64_t piece_count;
  topk_box box; /* Values are counted within this, in C order. Appending makes it the whole. */
  int64_t cache_bytes; /* A pass from its start to its end may keep so many in decoded chunks. */
} topk_coordinate;

/* This adds one file's values to a coordinate that starts as zeros, which may take them over and
 * leave NULL. The file's name must last. Unless `from` is NULL, they are times that are to be
 * converted. After a failure, the coordinate can only be closed. */
bool topk_coordinate_append(topk_coordinate *coordinate, topk_dataset **values, const char *file,
                            const topk_time_units *from, const topk_time_units *to,
                            topk_message *error);
void topk_coordinate_close(topk_coordinate *coordinate);

static inline const topk_description *topk_coordinate_description(const topk_coordinate *it) {
  return topk_dataset_description(it->values);
}

static inline int64_t topk_coordinate_count(const topk_coordinate *it) {
  return topk_product(topk_coordinate_description(it)->dimensions, it->box.count);
}

/* This returns the type that holds a dataset's values as they are stored. */
topk_coordinate_type topk_stored_coordinate_type(const topk_description *about);

/* This reads numbers as 64-bit integers if that type is one, and otherwise as doubles. */
bool topk_read_coordinate_box(topk_reader *reader, const topk_description *about,
                              const topk_box *box, void *to, topk_message *error);

/* This reads the values of a coordinate that is not text, exactly. A masked one becomes NaN. */
bool topk_coordinate_read_numbers(const topk_coordinate *coordinate, int64_t first, int64_t count,
                                  long double *to, topk_message *error);

/* The type is the coordinate's own or, for numbers, F64. Text is as topk_read_texts gives it. A
 * masked value becomes the type's fill. */
bool topk_coordinate_read(const topk_coordinate *coordinate, topk_coordinate_type type,
                          int64_t first, int64_t count, void *to, topk_message *error);

#endif
