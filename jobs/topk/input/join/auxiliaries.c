#include "auxiliaries.h"

#include <stdio.h>

#include "base/text.h"
#include "hdf5/attribute_list.h"
#include "hdf5/attributes.h"
#include "input/elements/elements.h"
#include "input/elements/scales.h"

/* Some writers put commas between the names. */
#define SPACES " ,\t\n"

void topk_auxiliary_serialize(topk_archive *archive, topk_auxiliary *it) {
  topk_serialize_text(archive, it->name);
  TOPK_SERIALIZE(archive, it->span.count);
  topk_serialize(archive, it->span.dimensions,
                 (size_t)it->span.count * sizeof *it->span.dimensions);
  TOPK_SERIALIZE(archive, it->is_grid_mapping);
  TOPK_SERIALIZE(archive, it->attributes.size);
  topk_serialize_array(archive, (void *)&it->attributes.bytes, it->attributes.size);
  TOPK_SERIALIZE(archive, it->attribute_hash);
}

/* A grid mapping is one name, or a list such as "crs: x y wgs84: lat lon". */
topk_auxiliary_search topk_begin_auxiliaries(hid_t dataset, const topk_description *about) {
  topk_auxiliary_search search = {dataset, about, topk_attribute_text(dataset, "grid_mapping"),
                                  .count = 0};
  const bool is_list = strchr(search.grid_mapping.text, ':');
  topk_message words = search.grid_mapping;
  for (char *rest = words.text, *word; (word = strtok_r(rest, SPACES, &rest));)
    if (!is_list || strchr(word, ':'))
      topk_message_add(&search.names, "%.*s: ", (int)strcspn(word, ":"), word);
  topk_message_add(&search.names, "%s", topk_attribute_text(dataset, "coordinates").text);
  return search;
}

/* A name is looked for in the dataset's group, and then in each group above it. */
static hid_t open_named(hid_t dataset, const char *name, char path[PATH_MAX]) {
  char group[PATH_MAX] = "";
  if (name[0] != '/')
    H5Iget_name(dataset, group, sizeof group);
  for (;;) {
    char *slash = strrchr(group, '/');
    *(slash ? slash : group) = '\0';
    if (snprintf(path, PATH_MAX, "%s/%s", group, name + (name[0] == '/')) < PATH_MAX &&
        H5Oexists_by_name(dataset, path, H5P_DEFAULT) > 0)
      return H5Dopen2(dataset, path, H5P_DEFAULT);
    if (!*group)
      return H5I_INVALID_HID;
  }
}

static int count_of_length(int dimensions, const int64_t *shape, int64_t length) {
  int count = 0;
  for (int d = 0; d < dimensions; d++)
    count += shape[d] == length;
  return count;
}

/* Dimensions are matched by name. One that has none is matched by its length, where that leaves no
 * choice but the order. */
static bool find_span(hid_t id, const topk_description *about, topk_coordinate_span *span) {
  hsize_t sizes[TOPK_MAX_DIMENSIONS];
  int64_t shape[TOPK_MAX_DIMENSIONS];
  char labels[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE] = {0};
  const hid_t space = H5Dget_space(id);
  const int count = H5Sget_simple_extent_dims(space, sizes, NULL) - (topk_character_count(id) > 0);
  topk_close_id(space);
  topk_read_labels(id, labels);
  for (int e = 0; e < count; e++)
    shape[e] = (int64_t)sizes[e];
  for (int e = 0; e < count; e++) {
    const bool is_plain = count_of_length(count, shape, shape[e]) ==
                          count_of_length(about->dimensions, about->shape, shape[e]);
    for (int d = 0; d < about->dimensions && span->count == e; d++)
      if (!(topk_span_bits(span) >> d & 1) &&
          (*labels[e] && *about->labels[d] ? strcmp(labels[e], about->labels[d]) == 0
                                           : is_plain && shape[e] == about->shape[d]))
        span->dimensions[span->count++] = d;
  }
  if (span->count == count)
    return true;
  *span = (topk_coordinate_span){0};
  return false;
}

/* The attribute often names the dimensions' own coordinates too. */
static bool is_known(const topk_auxiliary_search *search, const char *name) {
  bool is_found = false;
  for (int d = 0; d < search->about->dimensions; d++)
    is_found |= strcmp(name, search->about->labels[d]) == 0;
  for (int i = 0; i < search->count; i++)
    is_found |= strcmp(name, search->found[i]) == 0;
  return is_found;
}

static hid_t open_next(topk_auxiliary_search *search, topk_auxiliary *it) {
  for (;;) {
    search->taken += strspn(search->names.text + search->taken, SPACES);
    const char *start = search->names.text + search->taken;
    const size_t length = strcspn(start, SPACES);
    if (length == 0)
      return H5I_INVALID_HID;
    search->taken += length;
    it->is_grid_mapping = start[length - 1] == ':';
    topk_message word;
    topk_message_set(&word, "%.*s", (int)length - it->is_grid_mapping, start);
    const char *slash = strrchr(word.text, '/');
    topk_copy_as_utf8(it->name, sizeof it->name, slash ? slash + 1 : word.text);
    const hid_t id = is_known(search, it->name)
                         ? H5I_INVALID_HID
                         : open_named(search->dataset, word.text, search->path);
    if (id >= 0)
      return id;
  }
}

static bool holds_numbers_or_text(hid_t id) {
  const hid_t type = H5Dget_type(id);
  const bool is_text = H5Tget_class(type) == H5T_STRING;
  topk_close_id(type);
  return is_text || !topk_non_numeric_content(id);
}

bool topk_next_auxiliary(topk_auxiliary_search *search, topk_auxiliary *auxiliary,
                         topk_message *fault) {
  const hid_t id = open_next(search, auxiliary);
  if (id < 0) {
    *auxiliary = (topk_auxiliary){0};
    return false;
  }
  memcpy(search->found[search->count++], auxiliary->name, sizeof auxiliary->name);
  auxiliary->attribute_hash = topk_save_attributes(id, &auxiliary->attributes);
  if (!auxiliary->is_grid_mapping && !holds_numbers_or_text(id))
    topk_message_set(fault, "%s %s", search->path, topk_non_numeric_content(id));
  else if (!auxiliary->is_grid_mapping && !find_span(id, search->about, &auxiliary->span))
    topk_message_set(fault, "the dimensions of %s are not plainly among those of %s", search->path,
                     search->about->path);
  topk_close_id(id);
  const hid_t more =
      search->count == TOPK_MAX_AUXILIARIES ? open_next(search, &(topk_auxiliary){0}) : -1;
  if (more >= 0)
    topk_message_set(fault, "%s names more than %d, so %s and those after it are dropped",
                     search->about->path, TOPK_MAX_AUXILIARIES, auxiliary->name);
  topk_close_id(more);
  return true;
}
