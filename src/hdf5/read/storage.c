#include "storage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

bool topk_refuse_never_written(const topk_dataset *dataset, topk_message *error) {
  return TOPK_BLAME(error, dataset,
                    " was created but never written: check that its writer ran to the end");
}

bool topk_borrow_descriptor(topk_dataset *dataset) {
  const hid_t file = H5Iget_file_id(dataset->id);
  void *handle = NULL;
  if (H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0)
    dataset->descriptor = fcntl(*(int *)handle, F_DUPFD_CLOEXEC, 0);
  topk_close_id(file);
  return dataset->descriptor >= 0;
}

static bool inspect_contiguous(topk_dataset *dataset, topk_message *error) {
  if (H5Dget_storage_size(dataset->id) == 0)
    return topk_refuse_never_written(dataset, error);
  const haddr_t offset = H5Dget_offset(dataset->id);
  if (dataset->is_converted || offset > INT64_MAX / 2 || !topk_borrow_descriptor(dataset))
    return true;
  dataset->method = TOPK_READ_BY_PREAD;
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
    if (!topk_inodes_add(&dataset->files, path, error))
      return false;
    if (i == 0 && left == 0 && !dataset->is_converted) {
      dataset->descriptor = open(path, O_RDONLY | O_CLOEXEC);
      dataset->offset = offset;
    }
  }
  if (dataset->descriptor >= 0)
    dataset->method = TOPK_READ_BY_PREAD;
  return true;
}

static void describe_method(topk_dataset *dataset) {
  topk_description *description = &dataset->description;
  const bool is_pread = dataset->descriptor >= 0;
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
  dataset->method = TOPK_READ_BY_H5DREAD;
  /* A virtual dataset that can grow is empty when its sources are missing. */
  if (layout == H5D_VIRTUAL)
    is_readable = topk_inspect_virtual(dataset, creation, depth, error);
  else if (topk_stored_bytes(&dataset->description) == 0 || layout == H5D_COMPACT)
    is_readable = true;
  else if (layout == H5D_CHUNKED)
    is_readable = topk_inspect_chunked(dataset, creation, depth > 0, error);
  else if (external_files > 0)
    is_readable = inspect_external(dataset, creation, external_files, error);
  else
    is_readable = inspect_contiguous(dataset, error);
  topk_close_id(creation);
  describe_method(dataset);
  return is_readable;
}
