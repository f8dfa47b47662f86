#include "h5dread.h"

#include "hdf5/library.h"
#include "hdf5/runs.h"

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

/* The box's place in an array with these strides. HDF5 is far quicker when it has the same shape as
 * the selection in the file, so a dimension is added only where the last stride needs one. */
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

/* The box is for the message. */
static bool read_selection(topk_storage *storage, hid_t in_file, hid_t in_memory, void *to,
                           const topk_storage *boxed, const topk_box *box, topk_message *error) {
  if (!topk_storage_reopen(storage, error))
    return false;
  if (H5Dread(storage->id, storage->memory_type, in_memory, in_file, H5P_DEFAULT, to) >= 0)
    return true;
  if (storage->missing_filter)
    return TOPK_COMPLAIN(error, "%s", storage->missing_filter);
  const topk_message cause = topk_hdf5_cause();
  topk_name_box(boxed, box, error);
  topk_message_add(error, "%s; if %s is damaged, copy or write it again", cause.text,
                   storage->data_path);
  return false;
}

bool topk_h5dread(topk_storage *storage, const topk_box *box, topk_destination to,
                  topk_message *error) {
  const int dimensions = storage->dimensions;
  /* Where a dataset has no fill value, HDF5 leaves the buffer as it was. */
  if (storage->has_gaps)
    topk_fill_box(dimensions, box->count, &(uint64_t){0}, storage->element_size, to.data,
                  to.strides);
  topk_hdf5_lock();
  const hid_t in_file = select_box(dimensions, storage->shape, box);
  const hid_t in_memory = select_in_memory(dimensions, box->count, to.strides);
  const bool is_read = read_selection(storage, in_file, in_memory, to.data, storage, box, error);
  topk_close_id(in_memory);
  topk_close_id(in_file);
  topk_hdf5_unlock();
  return is_read;
}

bool topk_h5dread_mapping(const topk_storage *storage, const topk_mapping *mapping,
                          const topk_box *box, topk_destination to, topk_message *error) {
  topk_hdf5_lock();
  const hid_t wanted = select_box(storage->dimensions, storage->shape, box);
  const hid_t whole = select_in_memory(storage->dimensions, box->count, to.strides);
  const hid_t in_memory = H5Sselect_project_intersection(wanted, whole, mapping->selection);
  const hid_t in_file =
      H5Sselect_project_intersection(mapping->selection, mapping->source_selection, wanted);
  const bool is_read =
      H5Sget_select_npoints(in_memory) == 0 ||
      read_selection(mapping->source, in_file, in_memory, to.data, storage, box, error);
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
