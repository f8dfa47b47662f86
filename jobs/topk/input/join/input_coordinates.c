#include "input_coordinates.h"

#include <stdlib.h>

#include "hdf5/attributes.h"
#include "input/dataset.h"
#include "input/elements/elements.h"
#include "input/elements/scales.h"
#include "scan.h"

typedef struct examination {
  const topk_join_rules *rules;
  const topk_description *about;
  hid_t dataset;
  topk_file file; /* Coordinates lie beside their dataset, even behind an external link. */
} examination;

/* A scale or an attribute that could not be read must not pass for one that is absent. */
static bool check_metadata(const examination *it, topk_message *error) {
  const topk_message cause = topk_hdf5_take_unreadable();
  if (!*cause.text)
    return true;
  topk_message_set(error, "%s", it->file.path);
  topk_add_metadata_cause(error, &cause);
  return false;
}

static bool has_scale_with_values(const examination *it, int dimension, char path[PATH_MAX]) {
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
  topk_read_scales(it->dataset, scales);
  const hid_t id = topk_open_scale(it->file.id, scales[dimension], path);
  const hid_t space = id < 0 ? id : H5Dget_space(id);
  const bool has_values = id >= 0 &&
                          (H5Sget_simple_extent_ndims(space) == 1 || topk_character_count(id)) &&
                          !topk_is_bare_dimension(id);
  topk_close_id(space);
  topk_close_id(id);
  return has_values;
}

static bool open_values(const examination *it, const char *path,
                        topk_input_coordinate *coordinate) {
  const topk_request request = {.path = path, .role = TOPK_ROLE_COORDINATE};
  if (!topk_dataset_open(&coordinate->values, &it->file, &request, &coordinate->fault))
    return false;
  coordinate->values->request.path = NULL;
  coordinate->fault.text[0] = '\0';
  const topk_description *own = &coordinate->values->description;
  const topk_coordinate_span *span = &coordinate->declared.span;
  bool fits = own->dimensions == span->count;
  for (int e = 0; fits && e < span->count; e++)
    fits = own->shape[e] == it->about->shape[span->dimensions[e]];
  return fits || TOPK_COMPLAIN_OF(&coordinate->fault, coordinate->values->opened->name,
                                  " is not as long as its dimension");
}

topk_box topk_compared_box(const topk_input_coordinate *coordinate) {
  const topk_coordinate_span *span = &coordinate->declared.span;
  topk_box box = {0};
  for (int e = 0; e < span->count; e++)
    box.count[e] = span->dimensions[e] == 0 ? 1 : coordinate->values->description.shape[e];
  return box;
}

static bool check_constant(const examination *it, int c, topk_input_coordinate *coordinate) {
  const topk_coordinate_span *span = &coordinate->declared.span;
  const uint32_t dropped = topk_dropped_dimensions(it->rules, c, span);
  uint32_t own = 0;
  for (int e = 0; e < span->count; e++)
    own |= (dropped >> span->dimensions[e] & 1) << e;
  bool is_constant = true;
  if (own && topk_is_wanted(it->rules, span) &&
      !topk_scan_for_change(coordinate->values, own, it->rules->cache_bytes, &is_constant,
                            &coordinate->fault))
    return false;
  if (!is_constant)
    topk_message_set(&coordinate->fault, "%s varies along %s", coordinate->values->opened->name,
                     dropped & it->rules->axis ? "the axis" : "the dimension that is summed");
  return true;
}

static bool read_values(const examination *it, int c, topk_input_coordinate *coordinate) {
  if (!check_constant(it, c, coordinate))
    return false;
  if (!it->rules->has_several_inputs)
    return true;
  const topk_box box = topk_compared_box(coordinate);
  topk_message cause;
  const bool ok = topk_is_joined(it->rules, c, &coordinate->declared.span)
                      ? topk_dataset_load_if_small(coordinate->values, &cause)
                      : topk_scan_for_hash(coordinate->values, &box, it->rules->cache_bytes,
                                           &coordinate->hash, &cause);
  if (!ok)
    coordinate->fault = cause;
  return ok;
}

static bool is_needed(const examination *it, int c, const topk_coordinate_span *span) {
  return topk_is_wanted(it->rules, span) || topk_can_refuse(it->rules, c, span);
}

static bool settle_unreadable(const examination *it, int c, topk_input_coordinate *coordinate,
                              topk_message *error) {
  topk_dataset_close(coordinate->values);
  coordinate->values = NULL;
  return topk_can_do_without(it->rules, c, &coordinate->declared.span, &coordinate->fault, error);
}

static bool examine_dimension(const examination *it, int d, topk_input_coordinate *coordinate,
                              topk_message *error) {
  coordinate->declared.span = (topk_coordinate_span){1, {d}};
  if (!is_needed(it, d, &coordinate->declared.span))
    return true;
  char path[PATH_MAX];
  const bool has_values = has_scale_with_values(it, d, path);
  return (check_metadata(it, &coordinate->fault) &&
          (!has_values || (open_values(it, path, coordinate) && read_values(it, d, coordinate)))) ||
         settle_unreadable(it, d, coordinate, error);
}

static bool examine_auxiliary(const examination *it, int c, const char *path,
                              topk_input_coordinate *coordinate, topk_message *error) {
  const topk_coordinate_span *span = &coordinate->declared.span;
  const bool is_joined = topk_is_joined(it->rules, c, span);
  const bool is_empty = !is_joined && topk_span_bits(span) & 1 && it->about->shape[0] == 0;
  if (coordinate->declared.is_grid_mapping || is_empty || !is_needed(it, c, span))
    return true;
  if (is_joined && span->dimensions[0] != 0 && it->rules->has_several_inputs) {
    topk_message_set(&coordinate->fault, "%s in %s does not have the joined dimension first", path,
                     it->file.path);
    return true;
  }
  return (open_values(it, path, coordinate) && read_values(it, c, coordinate)) ||
         settle_unreadable(it, c, coordinate, error);
}

static bool examine_auxiliaries(const examination *it, topk_input_coordinates *found,
                                topk_message *error) {
  topk_auxiliary_search search = topk_begin_auxiliaries(it->dataset, it->about);
  found->grid_mapping = search.grid_mapping;
  for (int c = TOPK_FIRST_AUXILIARY; c < TOPK_MAX_COORDINATES; c++) {
    topk_input_coordinate *coordinate = &found->items[c];
    const bool is_found = topk_next_auxiliary(&search, &coordinate->declared, &coordinate->fault);
    if (coordinate->declared.attributes.has_failed)
      return TOPK_COMPLAIN(error, "out of host memory to open %s", it->file.path);
    if (!check_metadata(it, error))
      return false;
    if (!is_found)
      break;
    if (!*coordinate->fault.text && !examine_auxiliary(it, c, search.path, coordinate, error))
      return false;
  }
  return true;
}

bool topk_examine_coordinates(topk_input_coordinates *found, topk_dataset *dataset,
                              const topk_join_rules *rules, topk_message *error) {
  topk_hdf5_lock();
  topk_hdf5_take_unreadable();
  bool ok = topk_storage_reopen(dataset->opened, error);
  if (ok) {
    /* Opening the coordinates may close the storage. */
    examination it = {rules, &dataset->description, dataset->opened->id,
                      .file.id = H5Iget_file_id(dataset->opened->id)};
    H5Iinc_ref(it.dataset);
    H5Fget_name(it.dataset, it.file.path, sizeof it.file.path);
    for (int d = 0; ok && d < dataset->opened->dimensions; d++)
      ok = examine_dimension(&it, d, &found->items[d], error);
    ok = ok && (!rules->takes_auxiliaries || examine_auxiliaries(&it, found, error));
    topk_close_id(it.dataset);
    topk_close_id(it.file.id);
  }
  topk_hdf5_unlock();
  return ok;
}

void topk_input_coordinates_serialize(topk_archive *archive, topk_input_coordinates *coordinates) {
  for (int c = 0; c < TOPK_MAX_COORDINATES; c++) {
    topk_input_coordinate *it = &coordinates->items[c];
    topk_auxiliary_serialize(archive, &it->declared);
    topk_dataset_serialize(archive, &it->values, &(topk_request){.role = TOPK_ROLE_COORDINATE});
    TOPK_SERIALIZE(archive, it->hash);
    topk_serialize_text(archive, it->fault.text);
  }
  topk_serialize_text(archive, coordinates->grid_mapping.text);
}

void topk_input_coordinates_close(topk_input_coordinates *coordinates) {
  for (int c = 0; c < TOPK_MAX_COORDINATES; c++) {
    topk_dataset_close(coordinates->items[c].values);
    free(coordinates->items[c].declared.attributes.bytes);
  }
}
