/* The coordinates of a dataset's dimensions, over the files that it is joined from. A fault in one
 * is no fault of the dataset, so it only leaves that coordinate out. These take the lock. */
#ifndef TOPK_HDF5_COORDINATES_H
#define TOPK_HDF5_COORDINATES_H

#include "hdf5/coordinate_type.h"
#include "input.h"

typedef struct topk_coordinate {
  topk_dataset *values; /* NULL if the dimension has none, or it has a fault */
  topk_message fault;   /* empty if there is none */
  topk_message warning; /* that a later file has other values than the first */
  float ends[2];        /* the first file's first and last value */
} topk_coordinate;

/* Opens those of the wanted dimensions, which are bits, from the dataset's first file. The array
 * has TOPK_MAX_DIMENSIONS and starts as zeros. */
void topk_coordinates_open(topk_coordinate *coordinates, const topk_dataset *dataset,
                           uint32_t wanted);
void topk_coordinates_close(topk_coordinate *coordinates);

/* Follows topk_dataset_append, while that file is open. It extends the first dimension's
 * coordinate, and holds the others against the first file's. */
void topk_coordinates_append(topk_coordinate *coordinates, const topk_dataset *dataset);

topk_coordinate_type topk_coordinate_type_of(const topk_coordinate *coordinate);

/* The type is the coordinate's own or, for numbers, F64. `to` has 8 bytes for each value, and text
 * is as topk_read_texts gives it. A masked value becomes the type's fill. */
bool topk_coordinate_read(const topk_coordinate *coordinate, topk_coordinate_type type,
                          int64_t first, int64_t count, void *to, topk_message *error);

#endif
