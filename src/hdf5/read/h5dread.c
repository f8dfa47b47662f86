/* Reading through HDF5 itself, under the lock. */
#include "methods.h"
#include "virtual.h"

static bool read_locked(const topk_dataset *dataset, const topk_box *box, void *to,
                        const int64_t *extent, topk_message *error) {
  const int rank = dataset->description.rank;
  hsize_t origin[TOPK_MAX_RANK] = {0}, start[TOPK_MAX_RANK], count[TOPK_MAX_RANK],
          shape[TOPK_MAX_RANK];
  topk_to_sizes(rank, box->start, start);
  topk_to_sizes(rank, box->count, count);
  topk_to_sizes(rank, extent, shape);
  /* HDF5 is far quicker when both selections have the same shape. */
  const hid_t in_file = H5Dget_space(dataset->id);
  const hid_t in_memory = H5Screate_simple(rank, shape, NULL);
  const bool is_read =
      (rank == 0 ||
       (H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
        H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, origin, NULL, count, NULL) >= 0)) &&
      H5Dread(dataset->id, dataset->memory_type, in_memory, in_file, H5P_DEFAULT, to) >= 0;
  if (!is_read && dataset->missing_filter.text[0]) {
    *error = dataset->missing_filter;
  } else if (!is_read) {
    const topk_message cause = topk_hdf5_cause();
    topk_name_box(dataset, box, error);
    topk_message_add(error, "%s; if the file is damaged, copy or write it again", cause.text);
  }
  topk_close_id(in_memory);
  topk_close_id(in_file);
  return is_read;
}

bool topk_h5dread(topk_dataset *dataset, const topk_box *box, void *to, const int64_t *extent,
                  topk_message *error) {
  const int rank = dataset->description.rank, size = dataset->description.encoding.size;
  /* Where a dataset has no fill value, HDF5 leaves the buffer as it was. */
  if (dataset->has_gaps) {
    const topk_runs runs = topk_plan_runs(rank, size, box->count, extent, extent);
    topk_copy_runs(&runs, runs.levels, NULL, to);
  }
  topk_hdf5_lock();
  const bool is_read =
      (dataset->sources.count == 0 ||
       topk_limit_sources(dataset, topk_product(rank, box->count) * size, error)) &&
      read_locked(dataset, box, to, extent, error);
  topk_hdf5_unlock();
  return is_read;
}
