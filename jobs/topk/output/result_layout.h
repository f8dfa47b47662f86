/* A layout lists the datasets, dimensions and coordinates of a result file, and gives them their
 * names. */
#ifndef TOPK_OUTPUT_RESULT_LAYOUT_H
#define TOPK_OUTPUT_RESULT_LAYOUT_H

#include "base/field.h"
#include "hdf5/coordinate_type.h"
#include "hdf5/quantity.h"

/* This describes a dimension with its coordinate, or an auxiliary coordinate. */
typedef struct topk_result_coordinate {
  int64_t length;                /* An auxiliary has none. */
  const char *label;             /* An empty or unusable label is replaced. */
  const topk_quantity *quantity; /* It is NULL if there are no values. */
  topk_coordinate_type type;     /* The coordinate and its at_ output have this type. */
  topk_padding padding;          /* That output is padded with this. */
  bool pads_with_date;
  topk_coordinate_span span;
  /* An auxiliary has a dataset of its own if it has these. With no values, it is a grid mapping. */
  const topk_archive *attributes;
} topk_result_coordinate;

/* Lists have one dimension of k in place of first_axis to end_axis - 1; the others have none. */
typedef struct topk_result_layout {
  int dimension_count;
  int first_axis;
  int end_axis;
  topk_result_coordinate coordinates[TOPK_MAX_COORDINATES];
  const char *grid_mapping;                /* This is the input's attribute. */
  int64_t element_sizes[TOPK_FIELD_COUNT]; /* A field that is not stored has 0. */
  const topk_quantity *values;
  bool is_ragged;
  bool has_bf16;       /* Reals of 2 bytes are then not f16. */
  int64_t spare_bytes; /* The caller gets so many at the end of HDF5's part. */

  /* This gives some of a coordinate's values, as topk_coordinate_read does. */
  bool (*read_coordinate)(void *state, int c, int64_t first, int64_t count, void *to);
  void *state;
} topk_result_layout;

typedef struct topk_name {
  char text[TOPK_LABEL_SIZE];
} topk_name;

topk_name topk_field_name(const topk_result_layout *layout, int field);
topk_name topk_coordinate_name(const topk_result_layout *layout, int c);

bool topk_field_is_integer(const topk_result_layout *layout, int field);
bool topk_field_is_unsigned(const topk_result_layout *layout, int field); /* It then has 64 bits. */

/* This lists the layout's dimensions that a field has, and returns how many there are. */
int topk_dimensions_of(const topk_result_layout *layout, int field, int *kept);

#endif
