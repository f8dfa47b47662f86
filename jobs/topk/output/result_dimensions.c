#include "result_dimensions.h"

#include <hdf5_hl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "objects.h"

static bool copy_coordinate(const topk_result_layout *layout, int d, hid_t scale, hid_t type,
                            hid_t in_file) {
  enum { BLOCK = 1 << 15 };
  const topk_result_dimension *dimension = &layout->dimensions[d];
  bool ok = true;
  for (int64_t first = 0; ok && first < dimension->length; first += BLOCK) {
    union {
      int64_t numbers[BLOCK];
      char *texts[BLOCK];
    } block = {0};
    const hsize_t start = (hsize_t)first,
                  count = (hsize_t)topk_min(dimension->length - first, BLOCK);
    const hid_t in_memory = H5Screate_simple(1, &count, NULL);
    ok = layout->read_coordinate(layout->state, d, first, (int64_t)count, &block) &&
         H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &start, NULL, &count, NULL) >= 0 &&
         H5Dwrite(scale, type, in_memory, in_file, H5P_DEFAULT, &block) >= 0;
    topk_close_quietly(in_memory);
    for (hsize_t i = 0; dimension->type == TOPK_COORDINATE_TEXT && i < count; i++)
      free(block.texts[i]);
  }
  /* HDF5 holds back a small write until the dataset is closed, where its failure would be lost. */
  return ok && H5Dflush(scale) >= 0 &&
         topk_write_quantity(scale, dimension->coordinate, TOPK_POSITIVE);
}

/* This makes a dimension's scale, which the caller closes even on failure. */
static bool make_scale(hid_t file, const topk_result_layout *layout, int d, const char *name,
                       hid_t *scale) {
  const topk_result_dimension *dimension = &layout->dimensions[d];
  const bool has_values = dimension->coordinate && d != layout->first_axis;
  /* By these words netCDF knows a dimension that has no coordinates. */
  char marker[96];
  snprintf(marker, sizeof marker, "This is a netCDF dimension but not a netCDF variable.%10" PRId64,
           dimension->length);
  const hsize_t length = (hsize_t)dimension->length;
  const hid_t space = H5Screate_simple(1, &length, NULL);
  const hid_t type =
      has_values ? topk_create_coordinate_type(dimension->type) : H5Tcopy(H5T_IEEE_F32BE);
  *scale = H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  const bool ok = *scale >= 0 && H5DSset_scale(*scale, has_values ? name : marker) >= 0 &&
                  (!has_values || copy_coordinate(layout, d, *scale, type, space));
  topk_close_quietly(type);
  topk_close_quietly(space);
  return ok;
}

/* H5DSset_label would mark the labels as ASCII, and they are UTF-8. */
static bool attach_scales(hid_t file, const topk_result_layout *layout, int field, hid_t dataset,
                          hid_t *scales) {
  int kept[TOPK_MAX_DIMENSIONS];
  topk_name names[TOPK_MAX_DIMENSIONS];
  const char *labels[TOPK_MAX_DIMENSIONS];
  const int count = topk_dimensions_of(layout, field, kept);
  for (int d = 0; d < count; d++) {
    names[d] = topk_dimension_name(layout, kept[d]);
    labels[d] = names[d].text;
    hid_t *scale = &scales[kept[d]];
    if ((!*scale && !make_scale(file, layout, kept[d], labels[d], scale)) ||
        H5DSattach_scale(dataset, *scale, (unsigned)d) < 0)
      return false;
  }
  return count == 0 ||
         topk_write_attribute(dataset, "DIMENSION_LABELS", topk_text_type(), count, (void *)labels);
}

bool topk_write_dimensions(hid_t file, const topk_result_layout *layout, const hid_t *datasets) {
  hid_t scales[TOPK_MAX_DIMENSIONS] = {0};
  bool ok = true;
  for (int field = 0; ok && field < TOPK_FIELD_COUNT; field++)
    ok = !layout->element_sizes[field] ||
         attach_scales(file, layout, field, datasets[field], scales);
  for (int d = 0; d < layout->dimension_count; d++)
    topk_close_quietly(scales[d]);
  return ok;
}
