/* HDF5's own H5DS calls cannot read the files that people have. H5DSget_label crashes on labels of
 * a fixed length, H5DSis_scale misses a CLASS of variable length, and H5DSiterate_scales fails on
 * the stale references of a dataset that was copied from another file. */
#include "scales.h"

#include "base/text.h"
#include "hdf5/attributes.h"

static int count_dimensions(hid_t dataset) {
  const hid_t space = H5Dget_space(dataset);
  const int dimensions = H5Sget_simple_extent_ndims(space);
  topk_close_id(space);
  return dimensions;
}

bool topk_is_scale(hid_t dataset) {
  return topk_attribute_begins(dataset, "CLASS", "DIMENSION_SCALE");
}

bool topk_is_bare_dimension(hid_t dataset) {
  return topk_attribute_begins(dataset, "NAME", "This is a netCDF dimension but not");
}

void topk_read_scales(hid_t dataset, hobj_ref_t *scales) {
  memset(scales, 0, TOPK_MAX_DIMENSIONS * sizeof *scales);
  const hid_t attribute = topk_open_attribute(dataset, "DIMENSION_LIST");
  if (attribute < 0) {
    if (topk_is_scale(dataset))
      H5Rcreate(scales, dataset, ".", H5R_OBJECT, -1);
    return;
  }
  const int dimensions = count_dimensions(dataset);
  const hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
  hvl_t lists[TOPK_MAX_DIMENSIONS] = {0};
  if (topk_attribute_length(attribute) == dimensions && H5Aread(attribute, type, lists) >= 0)
    for (int d = 0; d < dimensions; d++) {
      if (lists[d].len > 0)
        scales[d] = *(const hobj_ref_t *)lists[d].p;
      H5free_memory(lists[d].p);
    }
  topk_close_id(type);
  topk_close_id(attribute);
}

/* A dataset that was copied from another file keeps references that lead nowhere. Following one
 * would look like damage, but searching for its name does not. */
static bool find_path(hid_t dataset, hobj_ref_t scale, char path[PATH_MAX]) {
  path[0] = '\0';
  return scale && H5Rget_name(dataset, H5R_OBJECT, &scale, path, PATH_MAX) > 0 && path[0] == '/';
}

hid_t topk_open_scale(hid_t dataset, hobj_ref_t scale, char path[PATH_MAX]) {
  return find_path(dataset, scale, path) ? H5Dopen2(dataset, path, H5P_DEFAULT) : H5I_INVALID_HID;
}

void topk_read_labels(hid_t dataset, char labels[][TOPK_LABEL_SIZE]) {
  const int dimensions = count_dimensions(dataset);
  topk_read_strings(dataset, "DIMENSION_LABELS", dimensions, TOPK_LABEL_SIZE, labels);
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
  topk_read_scales(dataset, scales);
  char path[PATH_MAX];
  for (int d = 0; d < dimensions; d++)
    if (!labels[d][0] && find_path(dataset, scales[d], path))
      topk_copy_as_utf8(labels[d], TOPK_LABEL_SIZE, strrchr(path, '/') + 1);
}
