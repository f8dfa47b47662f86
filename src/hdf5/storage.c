#include "storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "methods.h"
#include "virtual.h"

/* HDF5's buffers for converting types and for gathering short runs. */
enum { H5DREAD_BYTES = 2 << 20 };

bool topk_reopen(topk_dataset *dataset, hid_t access, topk_message *error) {
  topk_close_id(dataset->id);
  dataset->id = H5Dopen2(dataset->file->id, dataset->path, access);
  if (dataset->id >= 0)
    return true;
  const topk_message cause = topk_hdf5_cause();
  return TOPK_BLAME(error, dataset, " does not open again: %s", cause.text);
}

static bool refuse_never_written(const topk_dataset *dataset, topk_message *error) {
  return TOPK_BLAME(error, dataset,
                    " was created but never written: check that its writer ran to the end");
}

/* The file is the one that holds the dataset, which may lie behind an external link. */
static bool borrow_descriptor(topk_dataset *dataset) {
  const hid_t file = H5Iget_file_id(dataset->id);
  void *handle = NULL;
  if (H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0)
    dataset->descriptor = fcntl(*(int *)handle, F_DUPFD_CLOEXEC, 0);
  topk_close_id(file);
  return dataset->descriptor >= 0;
}

static bool inspect_contiguous(topk_dataset *dataset, topk_message *error) {
  if (H5Dget_storage_size(dataset->id) == 0)
    return refuse_never_written(dataset, error);
  const haddr_t offset = H5Dget_offset(dataset->id);
  if (dataset->is_converted || offset > INT64_MAX / 2 || !borrow_descriptor(dataset))
    return true;
  dataset->method = TOPK_METHOD_PREAD;
  dataset->offset = (int64_t)offset;
  struct stat status;
  if (fstat(dataset->descriptor, &status) == 0 &&
      status.st_size - dataset->offset < topk_stored_bytes(&dataset->description))
    return TOPK_BLAME(error, dataset, " is truncated: the file ends first; copy or write it again");
  return true;
}

/* HDF5 looks for external storage in the current folder, unless told otherwise. Where it is not
 * there, this turns to the folder of the HDF5 file. */
static bool find_external_folder(topk_dataset *dataset, hid_t creation, char folder[PATH_MAX],
                                 topk_message *error) {
  char name[PATH_MAX] = "";
  H5Pget_external(creation, 0, sizeof name - 1, name, NULL, NULL);
  const hid_t settings = H5Dget_access_plist(dataset->id);
  H5Pget_efile_prefix(settings, folder, PATH_MAX);
  bool is_open = true;
  if (!folder[0] && access(name, F_OK) != 0) {
    topk_folder_of(dataset->id, folder);
    H5Pset_efile_prefix(settings, folder);
    is_open = topk_reopen(dataset, settings, error);
  }
  topk_close_id(settings);
  return is_open;
}

/* HDF5 reads zeros past the end of an external file, so each one's size is checked here. */
static bool inspect_external(topk_dataset *dataset, hid_t creation, int files,
                             topk_message *error) {
  char folder[PATH_MAX] = "", path[2 * PATH_MAX];
  if (!find_external_folder(dataset, creation, folder, error))
    return false;
  const hid_t type = H5Dget_type(dataset->id);
  hsize_t left = H5Tget_size(type) *
                 (hsize_t)topk_product(dataset->description.rank, dataset->description.shape);
  topk_close_id(type);
  for (int i = 0; i < files && left > 0; i++) {
    char name[PATH_MAX] = "";
    off_t offset = 0;
    hsize_t size = 0;
    H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, &offset, &size);
    const bool is_relative = folder[0] && name[0] != '/';
    snprintf(path, sizeof path, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "", name);
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
      return TOPK_BLAME(error, dataset,
                        " is stored in %s, which does not open (%s): put it there, or name its "
                        "folder in HDF5_EXTFILE_PREFIX",
                        path, strerror(errno));
    size = size < left ? size : left;
    left -= size;
    if (status.st_size < offset || (hsize_t)(status.st_size - offset) < size)
      return TOPK_BLAME(error, dataset, " is stored in %s, which is truncated: copy it again",
                        path);
    if (i == 0 && left == 0 && !dataset->is_converted) {
      dataset->descriptor = open(path, O_RDONLY | O_CLOEXEC);
      dataset->offset = offset;
    }
  }
  if (dataset->descriptor >= 0)
    dataset->method = TOPK_METHOD_PREAD;
  return true;
}

/* An optional filter that is missing may have been missing for the writer too, and so be unused. */
static bool inspect_filters(topk_dataset *dataset, hid_t creation, topk_message *error) {
  topk_filters *filters = &dataset->filters;
  dataset->reads_raw_chunks = !dataset->is_converted;
  filters->count = (int)topk_min(H5Pget_nfilters(creation), TOPK_MAX_FILTERS);
  for (int i = 0; i < filters->count; i++) {
    char name[TOPK_LABEL_SIZE] = "";
    unsigned flags = 0, parameter = 0;
    size_t parameters = 1;
    const H5Z_filter_t id = H5Pget_filter2(creation, (unsigned)i, &flags, &parameters, &parameter,
                                           sizeof name - 1, name, NULL);
    filters->steps[i] = (topk_filter){id, parameter};
    dataset->reads_raw_chunks &= topk_can_undo(id);
    if (H5Zfilter_avail(id) > 0)
      continue;
    topk_message_set(&dataset->missing_filter,
                     "%s needs HDF5 filter %d (%s), which is not installed: install its plug-in, "
                     "and name the plug-in's folder in HDF5_PLUGIN_PATH",
                     dataset->name.text, id, name[0] ? name : "unnamed");
    const topk_box first = topk_first_element();
    long double element[2];
    if (!(flags & H5Z_FLAG_OPTIONAL) || dataset->description.encoding.size > (int)sizeof element ||
        !topk_h5dread(dataset, &first, element, first.count, error))
      return TOPK_COMPLAIN(error, "%s", dataset->missing_filter.text);
  }
  return true;
}

static bool count_chunks(topk_dataset *dataset, topk_message *error) {
  topk_description *description = &dataset->description;
  int64_t expected = 1;
  for (int d = 0; d < description->rank; d++)
    expected *= topk_ceil_div(description->shape[d], description->chunk[d]);
  hsize_t written = 0;
  const hid_t space = H5Dget_space(dataset->id);
  const bool is_counted = H5Dget_num_chunks(dataset->id, space, &written) >= 0;
  const topk_message cause = topk_hdf5_cause();
  topk_close_id(space);
  if (!is_counted)
    return TOPK_BLAME(error, dataset, " has a damaged chunk index (%s): copy or write it again",
                      cause.text);
  if (written == 0)
    return refuse_never_written(dataset, error);
  dataset->has_gaps = (int64_t)written < expected;
  if (dataset->has_gaps)
    topk_message_set(&description->warning,
                     "%s has %" PRId64 " unwritten chunks of %" PRId64
                     ", which read as its fill value (0 unless set)",
                     dataset->name.text, expected - (int64_t)written, expected);
  return true;
}

static bool inspect_chunked(topk_dataset *dataset, hid_t creation, topk_message *error) {
  topk_description *description = &dataset->description;
  hsize_t chunk[TOPK_MAX_RANK];
  if (H5Pget_chunk(creation, TOPK_MAX_RANK, chunk) != description->rank)
    return TOPK_BLAME(error, dataset, " is damaged: its chunks do not match its shape");
  for (int d = 0; d < description->rank; d++)
    description->chunk[d] = (int64_t)chunk[d];
  description->is_chunked = true;
  description->chunk_bytes =
      topk_product(description->rank, description->chunk) * description->encoding.size;
  unsigned options = 0;
  H5Pget_chunk_opts(creation, &options);
  dataset->has_unfiltered_edges = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
  dataset->method = TOPK_METHOD_CHUNKS;
  if (!count_chunks(dataset, error) || !inspect_filters(dataset, creation, error))
    return false;
  dataset->cache = topk_cache_create(topk_filter_buffer_bytes(description->chunk_bytes));
  return dataset->cache || TOPK_BLAME(error, dataset, " does not open: out of host memory");
}

static void describe_method(topk_dataset *dataset) {
  topk_description *description = &dataset->description;
  const bool is_pread = dataset->method == TOPK_METHOD_PREAD;
  description->method_name = is_pread                    ? "pread"
                             : dataset->reads_raw_chunks ? "raw chunks"
                                                         : "H5Dread";
  description->reads_in_parallel = is_pread || dataset->reads_raw_chunks;
  description->reader_bytes = topk_scratch_bytes(dataset);
  if (dataset->cache)
    description->reader_bytes += topk_filter_buffer_bytes(description->chunk_bytes);
  /* While HDF5 undoes a filter, it holds a chunk in both forms, and may overshoot the second. */
  if (!description->reads_in_parallel)
    description->shared_bytes =
        H5DREAD_BYTES + 3 * description->chunk_bytes + dataset->sources.cache_bytes;
}

bool topk_inspect_storage(topk_dataset *dataset, int depth, topk_message *error) {
  const hid_t creation = H5Dget_create_plist(dataset->id);
  if (creation < 0) {
    const topk_message cause = topk_hdf5_cause();
    *error = dataset->name;
    topk_add_metadata_cause(error, &cause);
    return false;
  }
  const H5D_layout_t layout = H5Pget_layout(creation);
  const int external_files = H5Pget_external_count(creation);
  bool is_readable = true;
  dataset->method = TOPK_METHOD_H5DREAD;
  /* A virtual dataset that can grow is empty when its sources are missing. */
  if (layout == H5D_VIRTUAL)
    is_readable = topk_inspect_virtual(dataset, creation, depth, error);
  else if (topk_stored_bytes(&dataset->description) == 0 || layout == H5D_COMPACT)
    is_readable = true;
  else if (layout == H5D_CHUNKED)
    is_readable = inspect_chunked(dataset, creation, error);
  else if (external_files > 0)
    is_readable = inspect_external(dataset, creation, external_files, error);
  else
    is_readable = inspect_contiguous(dataset, error);
  topk_close_id(creation);
  describe_method(dataset);
  return is_readable;
}
