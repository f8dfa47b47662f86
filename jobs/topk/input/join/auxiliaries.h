/* This module finds the variables that a dataset names in the CF conventions' attributes
 * `coordinates` and `grid_mapping`. Both kinds are called auxiliaries here. Call it under the lock.
 */
#ifndef TOPK_INPUT_JOIN_AUXILIARIES_H
#define TOPK_INPUT_JOIN_AUXILIARIES_H

#include <limits.h>

#include "base/field.h"
#include "input/description.h"

typedef struct topk_auxiliary {
  char name[TOPK_LABEL_SIZE];
  topk_coordinate_span span;
  bool is_grid_mapping;    /* It then has attributes, but no dimensions and no values. */
  topk_archive attributes; /* The owner frees these. */
  uint64_t attribute_hash;
} topk_auxiliary;

void topk_auxiliary_serialize(topk_archive *archive, topk_auxiliary *it);

typedef struct topk_auxiliary_search {
  int64_t dataset; /* This is an HDF5 identifier. */
  const topk_description *about;
  topk_message grid_mapping;
  topk_message names; /* The grid mappings' come first, each with a colon after it. */
  size_t taken;       /* So many of those letters have been looked at. */
  int count;
  char found[TOPK_MAX_AUXILIARIES][TOPK_LABEL_SIZE];
  char path[PATH_MAX]; /* This is the latest one's, in the dataset's own file. */
} topk_auxiliary_search;

topk_auxiliary_search topk_begin_auxiliaries(int64_t dataset, const topk_description *about);

/* This takes the next that the file has, up to TOPK_MAX_AUXILIARIES times, or returns false. It
 * leaves a fault if that one has no usable type, or cannot be placed among the dataset's
 * dimensions. */
bool topk_next_auxiliary(topk_auxiliary_search *search, topk_auxiliary *auxiliary,
                         topk_message *fault);

#endif
