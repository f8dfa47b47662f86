#include "attributes.h"

#include <strings.h>

#include "base/text.h"

hid_t topk_open_attribute(hid_t object, const char *name) {
  return H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
}

int64_t topk_attribute_length(hid_t attribute) {
  const hid_t space = H5Aget_space(attribute);
  const int64_t length = H5Sget_simple_extent_npoints(space);
  topk_close_id(space);
  return length;
}

H5T_class_t topk_attribute_class(hid_t object, const char *name) {
  const hid_t attribute = topk_open_attribute(object, name);
  if (attribute < 0)
    return H5T_NO_CLASS;
  const hid_t type = H5Aget_type(attribute);
  const H5T_class_t class = H5Tget_class(type);
  topk_close_id(type);
  topk_close_id(attribute);
  return class;
}

static bool read_strings(hid_t attribute, hid_t type, int count, size_t size, char *texts) {
  /* The buffers have room for the character that is cut. */
  char fixed[TOPK_MAX_DIMENSIONS][TOPK_TEXT_SIZE + 4], *strings[TOPK_MAX_DIMENSIONS] = {0};
  const bool is_variable = H5Tis_variable_str(type) > 0;
  const hid_t memory = H5Tcopy(type);
  const bool is_read = is_variable ? H5Aread(attribute, memory, (void *)strings) >= 0
                                   : H5Tset_size(memory, sizeof *fixed) >= 0 &&
                                         H5Tset_strpad(memory, H5T_STR_NULLTERM) >= 0 &&
                                         H5Aread(attribute, memory, fixed) >= 0;
  topk_close_id(memory);
  for (int i = 0; is_read && i < count; i++) {
    topk_copy_as_utf8(texts + (size_t)i * size, size,
                      !is_variable ? fixed[i]
                      : strings[i] ? strings[i]
                                   : "");
    H5free_memory(strings[i]);
  }
  return is_read;
}

bool topk_read_strings(hid_t object, const char *name, int count, size_t size, void *texts) {
  const hid_t attribute = topk_open_attribute(object, name);
  if (attribute < 0)
    return false;
  const hid_t type = H5Aget_type(attribute);
  const bool is_read = H5Tget_class(type) == H5T_STRING &&
                       topk_attribute_length(attribute) == count &&
                       read_strings(attribute, type, count, size, texts);
  topk_close_id(type);
  topk_close_id(attribute);
  return is_read;
}

topk_message topk_attribute_text(hid_t object, const char *name) {
  topk_message text = {""};
  topk_read_strings(object, name, 1, sizeof text.text, text.text);
  return text;
}

bool topk_attribute_begins(hid_t object, const char *name, const char *beginning) {
  return strncasecmp(topk_attribute_text(object, name).text, beginning, strlen(beginning)) == 0;
}
