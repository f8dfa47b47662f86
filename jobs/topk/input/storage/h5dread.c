#include "h5dread.h"

#include <stdlib.h>

#include "base/runs.h"
#include "hdf5/library.h"
#include "input/elements/array_types.h"

static hid_t select_box(int dimensions, const int64_t *shape, const topk_box *box) {
  hsize_t sizes[TOPK_MAX_DIMENSIONS] = {0}, start[TOPK_MAX_DIMENSIONS], count[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(dimensions, shape, sizes);
  topk_to_sizes(dimensions, box->start, start);
  topk_to_sizes(dimensions, box->count, count);
  const hid_t space = H5Screate_simple(dimensions, sizes, NULL);
  if (dimensions > 0)
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
  return space;
}

/* This selects the box's place in an array with these strides. HDF5 is far quicker when that has
 * the same shape as the selection in the file, so a dimension is added only where the last stride
 * needs one. */
static hid_t select_in_memory(int dimensions, const int64_t *count, const int64_t *strides) {
  topk_box box = {0};
  int64_t shape[TOPK_MAX_DIMENSIONS], outer = 0;
  for (int d = 0; d < dimensions; d++) {
    box.count[d] = count[d];
    shape[d] = count[d] > 1 && outer ? outer / strides[d] : count[d];
    outer = count[d] > 1 ? strides[d] : outer;
  }
  if (outer > 1) {
    dimensions += count[dimensions - 1] > 1 && dimensions < TOPK_MAX_DIMENSIONS;
    shape[dimensions - 1] = outer;
    box.count[dimensions - 1] = 1;
  }
  return select_box(dimensions, shape, &box);
}

/* This calls H5Dread. The box serves only to say what could not be read. */
static bool read_selection(topk_storage *storage, hid_t in_file, hid_t in_memory, void *to,
                           const topk_storage *boxed, const topk_box *box, topk_message *error) {
  if (!topk_storage_reopen(storage, error))
    return false;
  const hid_t arrays =
      storage->array_dimensions ? topk_type_with_base(storage->id, storage->memory_type) : 0;
  const bool is_read = H5Dread(storage->id, arrays ? arrays : storage->memory_type, in_memory,
                               in_file, H5P_DEFAULT, to) >= 0;
  const topk_message cause = is_read ? (topk_message){""} : topk_hdf5_cause();
  topk_close_id(arrays);
  if (is_read)
    return true;
  if (storage->missing_filter)
    return TOPK_COMPLAIN(error, "%s", storage->missing_filter);
  topk_name_box(boxed, box, error);
  topk_message_add(error, "%s; if %s is damaged, copy or write it again", cause.text,
                   storage->data_path);
  return false;
}

/* The box and its strides are in HDF5's own dimensions. */
static bool read_elements(topk_storage *storage, const topk_box *box, topk_box_destination to,
                          topk_message *error) {
  const int dimensions = storage->dimensions - storage->array_dimensions + storage->has_characters;
  topk_hdf5_lock();
  const hid_t in_file = select_box(dimensions, storage->shape, box);
  const hid_t in_memory = select_in_memory(dimensions, box->count, to.strides);
  const bool is_read = read_selection(storage, in_file, in_memory, to.data, storage, box, error);
  topk_close_id(in_memory);
  topk_close_id(in_file);
  topk_hdf5_unlock();
  return is_read;
}

/* HDF5 reads only whole arrays, so they pass through a buffer, a few at a time. */
static bool read_arrays(topk_storage *storage, topk_box box, topk_box_destination to,
                        topk_message *error) {
  enum { BUFFER_BYTES = 256 << 10 };
  const int all = storage->dimensions, own = all - storage->array_dimensions;
  const int size = storage->element_size;
  int64_t shape[TOPK_MAX_DIMENSIONS] = {0}, first[TOPK_MAX_DIMENSIONS] = {0};
  int64_t strides[TOPK_MAX_DIMENSIONS] = {0};
  for (int d = 0; d < all; d++) {
    shape[d] = d < own ? box.count[d] : storage->shape[d];
    first[d] = d < own ? 0 : box.start[d];
  }
  const int64_t count = topk_product(all, shape);
  for (int d = 0; d < own && count * size > BUFFER_BYTES; d++)
    if (box.count[d] > 1) {
      topk_box rest = box;
      box.count[d] /= 2;
      rest.start[d] += box.count[d];
      rest.count[d] -= box.count[d];
      const topk_box_destination later = {to.data + box.count[d] * to.strides[d] * size,
                                          to.strides};
      return read_arrays(storage, box, to, error) && read_arrays(storage, rest, later, error);
    }
  char *arrays = calloc((size_t)count, (size_t)size);
  if (!arrays)
    return TOPK_COMPLAIN(error, "out of host memory to read %s", storage->name);
  topk_strides_of(own, shape, strides);
  const bool is_read = read_elements(storage, &box, (topk_box_destination){arrays, strides}, error);
  const topk_runs runs = topk_plan_strided_runs(all, size, box.count, shape, to.strides);
  topk_copy_runs(&runs, runs.levels, arrays + topk_flat_index(all, shape, first) * size, to.data);
  free(arrays);
  return is_read;
}

bool topk_h5dread(topk_storage *storage, const topk_box *box, topk_box_destination to,
                  topk_message *error) {
  if (storage->array_dimensions)
    return read_arrays(storage, *box, to, error);
  if (storage->has_characters)
    return read_elements(storage, &(topk_box){{box->start[0]}, {box->count[0], storage->shape[1]}},
                         (topk_box_destination){to.data, (int64_t[]){storage->element_size, 1}},
                         error);
  /* Where a dataset has no fill value, HDF5 leaves the buffer as it was. */
  if (storage->has_gaps)
    topk_fill_box(storage->dimensions, box->count, &(uint64_t){0}, storage->element_size, to.data,
                  to.strides);
  return read_elements(storage, box, to, error);
}

bool topk_h5dread_mapping(const topk_storage *storage, const topk_mapping *mapping,
                          const topk_box *box, bool only_clears, topk_box_destination to,
                          topk_message *error) {
  topk_hdf5_lock();
  const hid_t wanted = select_box(storage->dimensions, storage->shape, box);
  const hid_t whole = select_in_memory(storage->dimensions, box->count, to.strides);
  const hid_t in_memory = H5Sselect_project_intersection(wanted, whole, mapping->selection);
  const hid_t in_file =
      H5Sselect_project_intersection(mapping->selection, mapping->source_selection, wanted);
  const bool is_read =
      H5Sget_select_npoints(in_memory) == 0 ||
      (only_clears
           ? H5Dfill(NULL, storage->memory_type, to.data, storage->memory_type, in_memory) >= 0 ||
                 topk_lacks_memory(storage, error)
           : read_selection(mapping->source, in_file, in_memory, to.data, storage, box, error));
  topk_close_id(in_file);
  topk_close_id(in_memory);
  topk_close_id(whole);
  topk_close_id(wanted);
  /* A virtual source would keep all its own sources open. */
  if (mapping->source->layout == TOPK_LAYOUT_MAPPED)
    topk_storage_close(mapping->source);
  topk_hdf5_unlock();
  return is_read;
}
