/* Opening a dataset: its name, shape, elements and storage, in that order. */
#include "dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "arguments.h"
#include "elements.h"
#include "hdf5/attributes.h"
#include "storage.h"
#include "virtual.h"

static bool set_shape(topk_dataset *dataset, int rank, const hsize_t *shape, topk_message *error) {
  topk_description *description = &dataset->description;
  int64_t room = TOPK_MAX_ELEMENTS;
  description->rank = rank;
  for (int d = 0; d < rank; d++) {
    if (shape[d] > (hsize_t)room)
      return TOPK_BLAME(error, dataset, " is too large: the limit is 2^56 elements");
    description->shape[d] = (int64_t)shape[d];
    description->chunk[d] = 1;
    room /= topk_max(description->shape[d], 1);
  }
  return true;
}

static bool read_shape(topk_dataset *dataset, topk_message *error) {
  hsize_t shape[TOPK_MAX_RANK];
  const hid_t space = H5Dget_space(dataset->id);
  const int rank = H5Sget_simple_extent_dims(space, shape, NULL);
  const topk_message cause = topk_hdf5_cause();
  const bool is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
  topk_close_id(space);
  if (rank < 0)
    return TOPK_BLAME(error, dataset, " has a shape that cannot be read: %s", cause.text);
  if (is_null)
    return TOPK_BLAME(error, dataset, " has no shape and no elements: write it again");
  return set_shape(dataset, rank, shape, error);
}

/* In place of an empty array, MATLAB stores its sizes, fastest dimension first. */
static bool read_empty_matlab_shape(topk_dataset *dataset, topk_message *error) {
  const int64_t rank = topk_product(dataset->description.rank, dataset->description.shape);
  hsize_t sizes[TOPK_MAX_RANK] = {0}, shape[TOPK_MAX_RANK] = {0};
  bool is_empty = false;
  if (rank <= TOPK_MAX_RANK &&
      H5Dread(dataset->id, H5T_NATIVE_HSIZE, H5S_ALL, H5S_ALL, H5P_DEFAULT, sizes) >= 0)
    for (int d = 0; d < rank; d++) {
      shape[d] = sizes[rank - 1 - d];
      is_empty |= shape[d] == 0;
    }
  if (!is_empty)
    return TOPK_BLAME(error, dataset, " is marked MATLAB_empty, but has no empty shape");
  return set_shape(dataset, (int)rank, shape, error);
}

typedef struct link_walk {
  topk_inodes *files;
  topk_message *error;
  bool ok;
} link_walk;

/* An H5L_elink_traverse_t. NOLINTBEGIN(readability-non-const-parameter): HDF5 fixes its type. */
static herr_t note_link(const char *parent, const char *group, const char *child,
                        const char *object, unsigned *flags, hid_t access, void *state) {
  (void)group, (void)child, (void)object, (void)flags, (void)access;
  link_walk *walk = state;
  walk->ok = walk->ok && topk_inodes_add(walk->files, parent, walk->error);
  return 0;
}
/* NOLINTEND(readability-non-const-parameter) */

/* External links may lead through several files to the one that holds the dataset. */
static bool list_files(topk_dataset *dataset, topk_message *error) {
  link_walk walk = {&dataset->files, error,
                    topk_inodes_add(&dataset->files, dataset->file->path, error)};
  const hid_t access = H5Pcreate(H5P_LINK_ACCESS);
  H5Pset_elink_cb(access, note_link, &walk);
  H5Oexists_by_name(dataset->file->id, dataset->path, access);
  topk_close_id(access);
  char holder[PATH_MAX] = "";
  H5Fget_name(dataset->id, holder, sizeof holder);
  return walk.ok && topk_inodes_add(&dataset->files, holder, error);
}

static bool begin(topk_dataset **made, topk_file *file, const char *path, topk_message *error) {
  topk_dataset *dataset = *made = calloc(1, sizeof *dataset);
  const size_t path_size = strlen(path) + 2;
  if (dataset)
    *dataset = (topk_dataset){.file = file, .path = malloc(path_size), .descriptor = -1};
  if (!dataset || !dataset->path)
    return TOPK_COMPLAIN(error, "out of host memory to open %s in %s", path, file->path);
  snprintf(dataset->path, path_size, "/%s", path + strspn(path, "/"));
  dataset->description.path = dataset->path;
  topk_message_set(&dataset->name, "%s in %s", dataset->path, file->path);
  return topk_open_path(file, dataset->path, &dataset->id, error) && list_files(dataset, error) &&
         read_shape(dataset, error);
}

static bool finish(topk_dataset **dataset, bool is_open) {
  if (!is_open) {
    topk_dataset_close(*dataset);
    *dataset = NULL;
  }
  return is_open;
}

static bool describe(topk_dataset *dataset, const topk_request *request, topk_message *error) {
  if (!topk_describe_elements(dataset, request, error))
    return false;
  if (H5Aexists(dataset->id, "MATLAB_empty") > 0 && !read_empty_matlab_shape(dataset, error))
    return false;
  if (request->role == TOPK_ROLE_LOGITS && dataset->description.rank == 0)
    return TOPK_BLAME(error, dataset, " is a single number: choose an array with --dataset");
  topk_read_labels(dataset->id, dataset->description.rank, dataset->description.labels);
  return topk_inspect_storage(dataset, 0, error);
}

bool topk_dataset_open(topk_dataset **dataset, topk_file *file, const topk_request *request,
                       topk_message *error) {
  *dataset = NULL;
  char *found = NULL;
  topk_hdf5_lock();
  topk_hdf5_take_unreadable();
  bool is_open = (request->path || topk_default_path(file, &found, error)) &&
                 begin(dataset, file, request->path ? request->path : found, error) &&
                 describe(*dataset, request, error);
  const topk_message cause = topk_hdf5_take_unreadable();
  if (cause.text[0] && (is_open || !strstr(error->text, cause.text))) {
    topk_message_set(error, "%s", file->path);
    topk_add_metadata_cause(error, &cause);
    is_open = false;
  }
  topk_hdf5_unlock();
  free(found);
  return finish(dataset, is_open);
}

bool topk_source_open(topk_dataset **dataset, topk_file *file, const char *path, int depth,
                      topk_message *error) {
  if (!begin(dataset, file, path, error))
    return finish(dataset, false);
  (*dataset)->memory_type = H5Dget_type((*dataset)->id);
  (*dataset)->description.encoding.size = (int)H5Tget_size((*dataset)->memory_type);
  return finish(dataset, topk_inspect_storage(*dataset, depth, error));
}

void topk_dataset_close(topk_dataset *dataset) {
  if (!dataset)
    return;
  topk_hdf5_lock();
  topk_close_id(dataset->memory_type);
  topk_close_id(dataset->id);
  topk_hdf5_unlock();
  if (dataset->descriptor >= 0)
    close(dataset->descriptor);
  topk_cache_destroy(dataset->cache);
  free((void *)dataset->addresses);
  topk_inodes_free(&dataset->files);
  free(dataset->path);
  free(dataset);
}

const topk_description *topk_dataset_description(const topk_dataset *dataset) {
  return &dataset->description;
}

const topk_inodes *topk_dataset_files(const topk_dataset *dataset) { return &dataset->files; }

void topk_dataset_set_cache(topk_dataset *dataset, int64_t bytes) {
  if (dataset->cache)
    topk_cache_set_spare(dataset->cache, bytes);
  if (dataset->sources.chunk_bytes > 0)
    topk_set_source_cache(dataset, bytes);
}
