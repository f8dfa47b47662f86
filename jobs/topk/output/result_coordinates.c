#include "result_coordinates.h"

#include <hdf5_hl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/grid.h"
#include "hdf5/attribute_list.h"
#include "hdf5/objects.h"

enum { BLOCK = 1 << 15 };

typedef union value_block {
  int64_t integers[BLOCK];
  float narrow[BLOCK];
  double wide[BLOCK];
  char *texts[BLOCK];
} value_block;

static topk_box box_of(const topk_result_layout *layout, const topk_coordinate_span *span) {
  topk_box box = {0};
  for (int e = 0; e < span->count; e++)
    box.count[e] = layout->coordinates[span->dimensions[e]].length;
  return box;
}

static hid_t create_dataset(hid_t file, const topk_result_layout *layout, int c, hid_t type) {
  const topk_coordinate_span *span = &layout->coordinates[c].span;
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(span->count, box_of(layout, span).count, shape);
  const hid_t space = H5Screate_simple(span->count, shape, NULL);
  const hid_t dataset = H5Dcreate2(file, topk_coordinate_name(layout, c).text, type, space,
                                   H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  topk_close_quietly(space);
  topk_close_quietly(type);
  return dataset;
}

static bool write_box(hid_t dataset, hid_t type, int dimensions, const topk_box *box,
                      const void *values) {
  hsize_t start[TOPK_MAX_DIMENSIONS], count[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(dimensions, box->start, start);
  topk_to_sizes(dimensions, box->count, count);
  const hid_t in_memory = H5Screate_simple(dimensions, count, NULL),
              in_file = H5Dget_space(dataset);
  const bool ok = (dimensions == 0 ||
                   H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) >= 0) &&
                  H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, values) >= 0;
  topk_close_quietly(in_file);
  topk_close_quietly(in_memory);
  return ok;
}

static bool is_missing(topk_coordinate_type type, const value_block *block, int64_t at) {
  return type == TOPK_COORDINATE_F32   ? isnan(block->narrow[at])
         : type == TOPK_COORDINATE_F64 ? isnan(block->wide[at])
                                       : block->integers[at] == topk_integer_fill(type);
}

/* An auxiliary may have missing values, and then declares them. */
static bool copy_values(const topk_result_layout *layout, int c, hid_t dataset) {
  const topk_result_coordinate *coordinate = &layout->coordinates[c];
  topk_box box = box_of(layout, &coordinate->span);
  const box_grid elements = grid_of(coordinate->span.count, &box, NULL);
  const hid_t type = topk_create_coordinate_type(coordinate->type);
  bool ok = true, has_missing = false;
  for (int64_t first = 0, count; ok && first < elements.boxes; first += count) {
    value_block block = {0};
    count = grid_take_before(&elements, first, elements.boxes, BLOCK, &box);
    ok = layout->read_coordinate(layout->state, c, first, count, &block) &&
         write_box(dataset, type, elements.dimensions, &box, &block);
    for (int64_t at = 0; at < count; at++)
      if (coordinate->type == TOPK_COORDINATE_TEXT)
        free(block.texts[at]);
      else
        has_missing |= is_missing(coordinate->type, &block, at);
  }
  if (ok && has_missing && c >= TOPK_FIRST_AUXILIARY) {
    topk_padding fill;
    topk_store_coordinate(coordinate->type, &fill, 0, NAN);
    ok = topk_write_attribute(dataset, "_FillValue", H5Tcopy(type), 1, &fill);
  }
  topk_close_quietly(type);
  /* HDF5 holds back a small write until the dataset is closed, where its failure would be lost. */
  return ok && H5Dflush(dataset) >= 0;
}

/* This makes a dimension's scale, which the caller closes even on failure. */
static bool make_scale(hid_t file, const topk_result_layout *layout, int d, hid_t *scale) {
  const topk_result_coordinate *dimension = &layout->coordinates[d];
  const bool has_values = dimension->quantity && d != layout->first_axis;
  /* By these words netCDF knows a dimension that has no coordinates. */
  char marker[96];
  snprintf(marker, sizeof marker, "This is a netCDF dimension but not a netCDF variable.%10" PRId64,
           dimension->length);
  *scale = create_dataset(file, layout, d,
                          has_values ? topk_create_coordinate_type(dimension->type)
                                     : H5Tcopy(H5T_IEEE_F32BE));
  return *scale >= 0 &&
         H5DSset_scale(*scale, has_values ? topk_coordinate_name(layout, d).text : marker) >= 0 &&
         (!has_values || (copy_values(layout, d, *scale) &&
                          topk_write_quantity(*scale, dimension->quantity, TOPK_POSITIVE)));
}

static bool attach_scales(hid_t file, const topk_result_layout *layout,
                          const topk_coordinate_span *span, hid_t dataset, hid_t *scales) {
  for (int e = 0; e < span->count; e++) {
    const int d = span->dimensions[e];
    if ((!scales[d] && !make_scale(file, layout, d, &scales[d])) ||
        H5DSattach_scale(dataset, scales[d], (unsigned)e) < 0)
      return false;
  }
  return true;
}

static bool write_auxiliary(hid_t file, const topk_result_layout *layout, int c, hid_t *scales) {
  const topk_result_coordinate *it = &layout->coordinates[c];
  const hid_t dataset = create_dataset(file, layout, c,
                                       it->quantity ? topk_create_coordinate_type(it->type)
                                                    : H5Tcopy(H5T_NATIVE_INT32));
  const bool ok = dataset >= 0 && topk_restore_attributes(dataset, it->attributes) &&
                  attach_scales(file, layout, &it->span, dataset, scales) &&
                  (!it->quantity || copy_values(layout, c, dataset));
  topk_close_quietly(dataset);
  return ok;
}

/* CDO would take such a scalar for a list's vertical axis, find no place for k, and skip the list.
 * So the root names it in the lists' stead, which xarray understands. */
static bool is_vertical_scalar(const topk_result_coordinate *it) {
  const topk_message *attributes = it->quantity->attributes;
  return it->span.count == 0 &&
         (*attributes[TOPK_POSITIVE].text || strcasecmp(attributes[TOPK_AXIS].text, "Z") == 0);
}

enum { NAMES_VERTICAL_SCALARS = 1, NAMES_OTHERS = 2 };

static bool name_coordinates(const topk_result_layout *layout, hid_t object, int which) {
  char names[TOPK_MAX_AUXILIARIES * TOPK_LABEL_SIZE] = "", *end = names;
  for (int c = TOPK_FIRST_AUXILIARY; c < TOPK_MAX_COORDINATES; c++) {
    const topk_result_coordinate *it = &layout->coordinates[c];
    if (it->attributes && it->quantity &&
        which & (is_vertical_scalar(it) ? NAMES_VERTICAL_SCALARS : NAMES_OTHERS))
      end = stpcpy(stpcpy(end, end > names ? " " : ""), topk_coordinate_name(layout, c).text);
  }
  return !*names || topk_write_characters(object, "coordinates", names);
}

/* Several grid mappings need the input's own list, which says what each is for. */
static bool name_grid_mapping(const topk_result_layout *layout, hid_t dataset) {
  int count = 0, last = 0;
  for (int c = TOPK_FIRST_AUXILIARY; c < TOPK_MAX_COORDINATES; c++)
    if (layout->coordinates[c].attributes && !layout->coordinates[c].quantity) {
      count++;
      last = c;
    }
  return count == 0 || topk_write_characters(dataset, "grid_mapping",
                                             count > 1 ? layout->grid_mapping
                                                       : topk_coordinate_name(layout, last).text);
}

/* H5DSset_label would mark the labels as ASCII, and they are UTF-8. */
static bool describe_field(hid_t file, const topk_result_layout *layout, int field, hid_t dataset,
                           hid_t *scales) {
  topk_coordinate_span span;
  topk_name names[TOPK_MAX_DIMENSIONS];
  const char *labels[TOPK_MAX_DIMENSIONS];
  span.count = topk_dimensions_of(layout, field, span.dimensions);
  for (int e = 0; e < span.count; e++) {
    names[e] = topk_coordinate_name(layout, span.dimensions[e]);
    labels[e] = names[e].text;
  }
  return attach_scales(file, layout, &span, dataset, scales) &&
         (span.count == 0 || topk_write_attribute(dataset, "DIMENSION_LABELS", topk_text_type(),
                                                  span.count, (void *)labels)) &&
         name_coordinates(layout, dataset,
                          NAMES_OTHERS |
                              (topk_field_is_list(field) ? 0 : NAMES_VERTICAL_SCALARS)) &&
         name_grid_mapping(layout, dataset);
}

bool topk_write_coordinates(hid_t file, const topk_result_layout *layout, const hid_t *datasets) {
  hid_t scales[TOPK_MAX_DIMENSIONS] = {0};
  bool ok = name_coordinates(layout, file, NAMES_VERTICAL_SCALARS);
  for (int field = 0; ok && field < TOPK_FIELD_COUNT; field++)
    ok = !layout->element_sizes[field] ||
         describe_field(file, layout, field, datasets[field], scales);
  for (int c = TOPK_FIRST_AUXILIARY; ok && c < TOPK_MAX_COORDINATES; c++)
    ok = !layout->coordinates[c].attributes || write_auxiliary(file, layout, c, scales);
  for (int d = 0; d < layout->dimension_count; d++)
    topk_close_quietly(scales[d]);
  return ok;
}
