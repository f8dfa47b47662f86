#include "attributes.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

hid_t topk_open_attribute(hid_t object, const char *name) {
  return H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
}

int64_t topk_attribute_length(hid_t attribute) {
  const hid_t space = H5Aget_space(attribute);
  const int64_t length = H5Sget_simple_extent_npoints(space);
  topk_close_id(space);
  return length;
}

static bool read_strings(hid_t attribute, hid_t type, int count, char texts[][TOPK_LABEL_SIZE]) {
  if (H5Tis_variable_str(type) <= 0) {
    const hid_t wide = H5Tcopy(type);
    const bool is_read = H5Tset_size(wide, TOPK_LABEL_SIZE) >= 0 &&
                         H5Tset_strpad(wide, H5T_STR_NULLTERM) >= 0 &&
                         H5Aread(attribute, wide, texts) >= 0;
    topk_close_id(wide);
    return is_read;
  }
  char *strings[TOPK_MAX_DIMENSIONS] = {0};
  if (H5Aread(attribute, type, strings) < 0)
    return false;
  for (int i = 0; i < count; i++) {
    snprintf(texts[i], TOPK_LABEL_SIZE, "%s", strings[i] ? strings[i] : "");
    H5free_memory(strings[i]);
  }
  return true;
}

bool topk_read_texts(hid_t object, const char *name, int count, char texts[][TOPK_LABEL_SIZE]) {
  const hid_t attribute = topk_open_attribute(object, name);
  if (attribute < 0)
    return false;
  const hid_t type = H5Aget_type(attribute);
  const bool is_read = H5Tget_class(type) == H5T_STRING &&
                       topk_attribute_length(attribute) == count &&
                       read_strings(attribute, type, count, texts);
  topk_close_id(type);
  topk_close_id(attribute);
  return is_read;
}

bool topk_attribute_begins(hid_t object, const char *name, const char *beginning) {
  char text[1][TOPK_LABEL_SIZE];
  return topk_read_texts(object, name, 1, text) &&
         strncasecmp(text[0], beginning, strlen(beginning)) == 0;
}

static void name_scale(hid_t dataset, const hobj_ref_t *scale, char label[TOPK_LABEL_SIZE]) {
  char path[PATH_MAX] = "";
  H5Rget_name(dataset, H5R_OBJECT, scale, path, sizeof path);
  const char *slash = strrchr(path, '/');
  if (slash)
    snprintf(label, TOPK_LABEL_SIZE, "%s", slash + 1);
}

void topk_read_labels(hid_t dataset, int dimensions, char labels[][TOPK_LABEL_SIZE]) {
  topk_read_texts(dataset, "DIMENSION_LABELS", dimensions, labels);
  const hid_t attribute = topk_open_attribute(dataset, "DIMENSION_LIST");
  if (attribute < 0)
    return;
  const hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
  hvl_t scales[TOPK_MAX_DIMENSIONS] = {0};
  if (topk_attribute_length(attribute) == dimensions && H5Aread(attribute, type, scales) >= 0)
    for (int d = 0; d < dimensions; d++) {
      if (scales[d].len > 0 && !labels[d][0])
        name_scale(dataset, scales[d].p, labels[d]);
      H5free_memory(scales[d].p);
    }
  topk_close_id(type);
  topk_close_id(attribute);
}
