/* A join checks that the inputs are one field, by its units and by the names and coordinates of its
 * dimensions. What an input does not declare is not compared. */
#ifndef TOPK_INPUT_JOIN_JOIN_H
#define TOPK_INPUT_JOIN_JOIN_H

#include "coordinates.h"

/* A declaration is a name or an attribute, from the first input that has one. */
typedef struct topk_declaration {
  topk_message text;
  const char *file; /* It is NULL until an input declares it. */
  bool differs;
} topk_declaration;

typedef struct topk_joined_dimension {
  topk_declaration name;
  topk_declaration units;
  topk_declaration calendar;
  topk_coordinate coordinate;
  topk_message fault; /* This says why the coordinate is left out, or is empty. */
} topk_joined_dimension;

/* The caller sets the first three, and leaves the rest as zeros. */
typedef struct topk_join {
  bool has_several_inputs;
  bool is_by_position; /* What differs is then left out, where it would otherwise be refused. */
  uint32_t wanted;     /* This has a bit for each dimension whose coordinate OUTPUT needs. */

  topk_declaration units;
  topk_declaration calendar;
  topk_quantity quantity; /* This is what OUTPUT may say of the values, once the join has ended. */
  topk_joined_dimension dimensions[TOPK_MAX_DIMENSIONS];
} topk_join;

/* This takes in the dataset's latest input, after topk_dataset_open or topk_dataset_append. */
bool topk_join_add(topk_join *join, const topk_dataset *dataset, topk_message *error);

/* This follows the last input. It closes the coordinates that are left out or are not wanted, and
 * empties the names that differ. */
bool topk_join_end(topk_join *join, const topk_dataset *dataset, topk_message *error);

void topk_join_close(topk_join *join);

#endif
