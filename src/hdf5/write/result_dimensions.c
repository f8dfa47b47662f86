#include "result_dimensions.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

typedef char dimension_name[TOPK_LABEL_SIZE];

typedef struct scale_user {
  hobj_ref_t dataset;
  int dimension;
} scale_user;

void topk_close_quietly(hid_t id) {
  const hid_t stack = H5Eget_current_stack();
  topk_close_id(id);
  H5Eset_current_stack(stack);
}

bool topk_write_attribute(hid_t object, const char *name, hid_t type, int count, const void *data) {
  const hsize_t length = (hsize_t)count;
  const hid_t space = H5Screate_simple(count > 0, &length, NULL);
  const hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
  const bool ok = attribute >= 0 && H5Awrite(attribute, type, data) >= 0;
  topk_close_quietly(attribute);
  topk_close_quietly(space);
  topk_close_quietly(type);
  return ok;
}

hid_t topk_text_type(void) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, H5T_VARIABLE);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

int topk_dimensions_of(const topk_result_layout *layout, int field, int *kept) {
  int dimensions = 0;
  for (int d = 0; d < layout->dimensions; d++)
    if (d != layout->axis || topk_output_is_list(field))
      kept[dimensions++] = d;
  return dimensions;
}

/* A scale is a dataset at the root, so its name must be free there. The names of the first
 * release's outputs never are. */
static bool is_usable(const topk_result_layout *layout, int dimension) {
  const char *label = layout->labels[dimension];
  bool usable = *label && !ispunct((unsigned char)*label) && !strchr(label, '/') &&
                strcmp(label, "k") != 0 && strncmp(label, "dim_", 4) != 0;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    usable &= strcmp(label, topk_output_name(field)) != 0 ||
              (1 << field >= TOPK_WANT_COUNT && !layout->element_sizes[field]);
  for (int d = 0; d < dimension; d++)
    usable &= d == layout->axis || strcmp(label, layout->labels[d]) != 0;
  return usable;
}

static bool write_fixed_text(hid_t object, const char *name, const char *text) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, strlen(text) + 1);
  return topk_write_attribute(object, name, type, 0, text);
}

static hid_t user_type(void) {
  const hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(scale_user));
  H5Tinsert(type, "dataset", offsetof(scale_user, dataset), H5T_STD_REF_OBJ);
  H5Tinsert(type, "dimension", offsetof(scale_user, dimension), H5T_NATIVE_INT);
  return type;
}

static bool make_scale(hid_t file, const topk_result_layout *layout, int dimension,
                       const char *name, hobj_ref_t *reference) {
  scale_user users[TOPK_OUTPUT_COUNT];
  memset(users, 0, sizeof users);
  int count = 0;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const bool is_list = topk_output_is_list(field);
    if (!layout->element_sizes[field] || (dimension == layout->axis && !is_list))
      continue;
    users[count].dimension = dimension - (!is_list && dimension > layout->axis);
    if (H5Rcreate(&users[count++].dataset, file, topk_output_name(field), H5R_OBJECT, -1) < 0)
      return false;
  }
  if (count == 0)
    return true;
  /* By these words netCDF knows a dimension that has no coordinates. */
  char marker[96];
  snprintf(marker, sizeof marker, "This is a netCDF dimension but not a netCDF variable.%10" PRId64,
           layout->shape[dimension]);
  const hsize_t length = (hsize_t)layout->shape[dimension];
  const hid_t space = H5Screate_simple(1, &length, NULL);
  const hid_t scale =
      H5Dcreate2(file, name, H5T_IEEE_F32BE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  const bool ok = scale >= 0 && write_fixed_text(scale, "CLASS", "DIMENSION_SCALE") &&
                  write_fixed_text(scale, "NAME", marker) &&
                  topk_write_attribute(scale, "REFERENCE_LIST", user_type(), count, users) &&
                  H5Rcreate(reference, file, name, H5R_OBJECT, -1) >= 0;
  topk_close_quietly(scale);
  topk_close_quietly(space);
  return ok;
}

static bool attach(hid_t dataset, const topk_result_layout *layout, int field,
                   dimension_name *names, hobj_ref_t *scales) {
  int kept[TOPK_MAX_DIMENSIONS];
  const int dimensions = topk_dimensions_of(layout, field, kept);
  const char *labels[TOPK_MAX_DIMENSIONS];
  hvl_t lists[TOPK_MAX_DIMENSIONS];
  for (int d = 0; d < dimensions; d++) {
    labels[d] = names[kept[d]];
    lists[d] = (hvl_t){1, &scales[kept[d]]};
  }
  return dimensions == 0 ||
         (topk_write_attribute(dataset, "DIMENSION_LABELS", topk_text_type(), dimensions, labels) &&
          topk_write_attribute(dataset, "DIMENSION_LIST", H5Tvlen_create(H5T_STD_REF_OBJ),
                               dimensions, lists));
}

bool topk_name_dimensions(hid_t file, const topk_result_layout *layout, const hid_t *datasets) {
  dimension_name names[TOPK_MAX_DIMENSIONS];
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
  for (int d = 0; d < layout->dimensions; d++) {
    if (d == layout->axis || is_usable(layout, d))
      snprintf(names[d], sizeof *names, "%s", d == layout->axis ? "k" : layout->labels[d]);
    else
      snprintf(names[d], sizeof *names, "dim_%d", d);
    if (!make_scale(file, layout, d, names[d], &scales[d]))
      return false;
  }
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (layout->element_sizes[field] && !attach(datasets[field], layout, field, names, scales))
      return false;
  return true;
}
