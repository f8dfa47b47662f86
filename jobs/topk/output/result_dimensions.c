#include "result_dimensions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "objects.h"

typedef struct scale_user {
  hobj_ref_t dataset;
  int dimension;
} scale_user;

static hid_t user_type(void) {
  const hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(scale_user));
  H5Tinsert(type, "dataset", offsetof(scale_user, dataset), H5T_STD_REF_OBJ);
  H5Tinsert(type, "dimension", offsetof(scale_user, dimension), H5T_NATIVE_INT);
  return type;
}

/* Returns how many there are, or -1. */
static int list_users(hid_t file, const topk_result_layout *layout, int dimension,
                      scale_user *users) {
  int count = 0;
  for (int field = 0; field < TOPK_FIELD_COUNT; field++) {
    int kept[TOPK_MAX_DIMENSIONS];
    const int dimensions =
        layout->element_sizes[field] ? topk_dimensions_of(layout, field, kept) : 0;
    for (int d = 0; d < dimensions; d++) {
      if (kept[d] != dimension)
        continue;
      users[count].dimension = d;
      if (H5Rcreate(&users[count++].dataset, file, topk_field_name(layout, field).text, H5R_OBJECT,
                    -1) < 0)
        return -1;
    }
  }
  return count;
}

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

static bool make_scale(hid_t file, const topk_result_layout *layout, int d, const char *name,
                       hobj_ref_t *reference) {
  const topk_result_dimension *dimension = &layout->dimensions[d];
  scale_user users[TOPK_FIELD_COUNT];
  memset(users, 0, sizeof users);
  const int count = list_users(file, layout, d, users);
  if (count <= 0)
    return count == 0;
  const bool has_values = dimension->coordinate && d != layout->first_axis;
  /* By these words netCDF knows a dimension that has no coordinates. */
  char marker[96];
  snprintf(marker, sizeof marker, "This is a netCDF dimension but not a netCDF variable.%10" PRId64,
           dimension->length);
  const hsize_t length = (hsize_t)dimension->length;
  const hid_t space = H5Screate_simple(1, &length, NULL);
  const hid_t type =
      has_values ? topk_create_coordinate_type(dimension->type) : H5Tcopy(H5T_IEEE_F32BE);
  const hid_t scale = H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  const bool ok = scale >= 0 && topk_write_fixed_text(scale, "CLASS", "DIMENSION_SCALE") &&
                  topk_write_fixed_text(scale, "NAME", has_values ? name : marker) &&
                  topk_write_attribute(scale, "REFERENCE_LIST", user_type(), count, users) &&
                  H5Rcreate(reference, file, name, H5R_OBJECT, -1) >= 0 &&
                  (!has_values || copy_coordinate(layout, d, scale, type, space));
  topk_close_quietly(scale);
  topk_close_quietly(type);
  topk_close_quietly(space);
  return ok;
}

static bool attach(hid_t dataset, const topk_result_layout *layout, int field,
                   const topk_name *names, hobj_ref_t *scales) {
  int kept[TOPK_MAX_DIMENSIONS];
  const int dimensions = topk_dimensions_of(layout, field, kept);
  const char *labels[TOPK_MAX_DIMENSIONS];
  hvl_t lists[TOPK_MAX_DIMENSIONS];
  for (int d = 0; d < dimensions; d++) {
    labels[d] = names[kept[d]].text;
    lists[d] = (hvl_t){1, &scales[kept[d]]};
  }
  return dimensions == 0 ||
         (topk_write_attribute(dataset, "DIMENSION_LABELS", topk_text_type(), dimensions, labels) &&
          topk_write_attribute(dataset, "DIMENSION_LIST", H5Tvlen_create(H5T_STD_REF_OBJ),
                               dimensions, lists));
}

bool topk_write_dimensions(hid_t file, const topk_result_layout *layout, const hid_t *datasets) {
  topk_name names[TOPK_MAX_DIMENSIONS];
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
  for (int d = 0; d < layout->dimension_count; d++) {
    names[d] = topk_dimension_name(layout, d);
    if (!make_scale(file, layout, d, names[d].text, &scales[d]))
      return false;
  }
  for (int field = 0; field < TOPK_FIELD_COUNT; field++)
    if (layout->element_sizes[field] && !attach(datasets[field], layout, field, names, scales))
      return false;
  return true;
}
