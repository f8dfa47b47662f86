#include "storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arguments.h"
#include "hdf5/library.h"
#include "input/elements/array_types.h"
#include "input/files/find.h"

/* These limits hold for the whole process, which may have only 256 descriptors. An open HDF5 file
 * also takes about a megabyte. */
enum { MOST_OPEN_DATASETS = 24, MOST_KEPT_DESCRIPTORS = 48 };

/* The least recently used is first. */
static TAILQ_HEAD(, topk_storage) open_datasets = TAILQ_HEAD_INITIALIZER(open_datasets);
static int open_count;
static int kept_descriptors;

void topk_storage_close(topk_storage *storage) {
  if (storage->id <= 0)
    return;
  topk_close_id(storage->id);
  storage->id = 0;
  TAILQ_REMOVE(&open_datasets, storage, in_open);
  open_count--;
}

static bool open_in(topk_storage *storage, const topk_file *file, topk_message *error) {
  if (open_count == MOST_OPEN_DATASETS)
    topk_storage_close(TAILQ_FIRST(&open_datasets));
  if (!topk_open_path(file, storage->path, storage->external_folder, &storage->id, error))
    return false;
  TAILQ_INSERT_TAIL(&open_datasets, storage, in_open);
  open_count++;
  return true;
}

static bool set_data_path(topk_storage *storage, const char *path, topk_message *error) {
  struct stat status;
  if (stat(path, &status) != 0)
    return TOPK_COMPLAIN(error, "cannot open %s: %s", path, strerror(errno));
  storage->device = status.st_dev;
  storage->inode = status.st_ino;
  free(storage->data_path);
  storage->data_path = strdup(path);
  return storage->data_path || topk_lacks_memory(storage, error);
}

/* What is remembered of one file would be nonsense in another. */
static bool check_same_file(const topk_storage *storage, const struct stat *status,
                            topk_message *error) {
  return (status->st_dev == storage->device && status->st_ino == storage->inode) ||
         TOPK_COMPLAIN(error, "%s was replaced while it was being read: run the job again",
                       storage->data_path);
}

bool topk_storage_reopen(topk_storage *storage, topk_message *error) {
  if (storage->id > 0) {
    TAILQ_REMOVE(&open_datasets, storage, in_open);
    TAILQ_INSERT_TAIL(&open_datasets, storage, in_open);
    return true;
  }
  struct stat status;
  topk_file *file = NULL;
  const bool is_open =
      (stat(storage->data_path, &status) != 0 || check_same_file(storage, &status, error)) &&
      topk_file_open(&file, storage->file_path, error) && open_in(storage, file, error);
  topk_file_close(file);
  return is_open;
}

bool topk_storage_open_descriptor(const topk_storage *storage, int *descriptor,
                                  topk_message *error) {
  struct stat status;
  *descriptor = open(storage->data_path, O_RDONLY | O_CLOEXEC);
  if (*descriptor < 0)
    return TOPK_COMPLAIN(error, "cannot open %s: %s", storage->data_path, strerror(errno));
  if (fstat(*descriptor, &status) != 0 || check_same_file(storage, &status, error))
    return true;
  close(*descriptor);
  *descriptor = -1;
  return false;
}

bool topk_storage_use_pread(topk_storage *storage, const char *data_path, topk_message *error) {
  if (data_path != storage->data_path && !set_data_path(storage, data_path, error))
    return false;
  if (kept_descriptors == MOST_KEPT_DESCRIPTORS)
    return true;
  if (!topk_storage_open_descriptor(storage, &storage->descriptor, error))
    return false;
  kept_descriptors++;
  return true;
}

bool topk_storage_set_shape(topk_storage *storage, int dimensions, const hsize_t *shape,
                            topk_message *error) {
  int64_t room = TOPK_MAX_ELEMENTS;
  storage->dimensions = dimensions;
  for (int d = 0; d < dimensions; d++) {
    if (shape[d] > (hsize_t)room)
      return TOPK_COMPLAIN_OF(error, storage->name, " is too large: the limit is 2^56 elements");
    storage->shape[d] = (int64_t)shape[d];
    storage->chunk[d] = 1;
    room /= topk_max(storage->shape[d], 1);
  }
  return true;
}

static bool read_shape(topk_storage *storage, topk_message *error) {
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  const hid_t space = H5Dget_space(storage->id);
  const int dimensions = H5Sget_simple_extent_dims(space, shape, NULL);
  const topk_message cause = topk_hdf5_cause();
  const bool is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
  topk_close_id(space);
  if (dimensions < 0)
    return TOPK_COMPLAIN_OF(error, storage->name, " has a shape that cannot be read: %s",
                            cause.text);
  if (is_null)
    return TOPK_COMPLAIN_OF(error, storage->name, " has no shape and no elements: write it again");
  const int all = topk_add_array_shape(storage->id, dimensions, shape);
  if (all < 0)
    return TOPK_COMPLAIN_OF(error, storage->name,
                            " has more than %d dimensions, with those of its array type",
                            TOPK_MAX_DIMENSIONS);
  storage->array_dimensions = all - dimensions;
  return topk_storage_set_shape(storage, all, shape, error);
}

void topk_storage_set_type(topk_storage *storage, hid_t memory_type) {
  const hid_t own = topk_base_type(storage->id);
  storage->memory_type = H5Tcopy(memory_type);
  storage->element_size = (int)H5Tget_size(memory_type);
  storage->is_converted = H5Tequal(own, memory_type) <= 0;
  topk_close_id(own);
}

bool topk_storage_open(topk_storage **made, const topk_file *file, const char *path,
                       topk_message *error) {
  topk_storage *storage = *made = calloc(1, sizeof *storage);
  const size_t size = strlen(path) + strlen(file->path) + sizeof "/ in ";
  if (storage)
    *storage = (topk_storage){.file_path = strdup(file->path),
                              .path = malloc(size),
                              .name = malloc(size),
                              .descriptor = -1};
  if (!storage || !storage->file_path || !storage->path || !storage->name)
    return TOPK_COMPLAIN(error, "out of host memory to open %s in %s", path, file->path);
  path += strspn(path, "/");
  snprintf(storage->path, size, "/%s", path);
  snprintf(storage->name, size, "/%s in %s", path, file->path);
  char holder[PATH_MAX] = "";
  if (!open_in(storage, file, error))
    return false;
  H5Fget_name(storage->id, holder, sizeof holder);
  return set_data_path(storage, holder, error) && read_shape(storage, error);
}

bool topk_storage_create(topk_storage **made, const topk_storage *like, topk_message *error) {
  topk_storage *storage = *made = calloc(1, sizeof *storage);
  if (storage)
    *storage = (topk_storage){.path = strdup(like->path),
                              .name = strdup(like->name),
                              .element_size = like->element_size,
                              .layout = TOPK_LAYOUT_MAPPED,
                              .descriptor = -1};
  return (storage && storage->path && storage->name) || topk_lacks_memory(like, error);
}

void topk_storage_free(topk_storage *storage) {
  if (!storage)
    return;
  topk_storage_close(storage);
  topk_close_id(storage->memory_type);
  if (storage->descriptor >= 0) {
    close(storage->descriptor);
    kept_descriptors--;
  }
  for (int64_t i = 0; i < storage->mapping_count; i++)
    topk_mapping_free(&storage->mappings[i]);
  free(storage->mappings);
  free(storage->chunks);
  free(storage->missing_filter);
  free(storage->data_path);
  free(storage->external_folder);
  free(storage->name);
  free(storage->path);
  free(storage->file_path);
  free(storage);
}

void topk_name_box(const topk_storage *storage, const topk_box *box, topk_message *error) {
  topk_message_set(error, "%s cannot be read at [", storage->name);
  for (int d = 0; d < storage->dimensions; d++)
    topk_message_add(error, "%s%" PRId64 ":%" PRId64, d ? ", " : "", box->start[d],
                     box->start[d] + box->count[d]);
  topk_message_add(error, "]: ");
}
