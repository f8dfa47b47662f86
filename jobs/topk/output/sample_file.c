#include "sample_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/transfer.h"
#include "hdf5/filters.h"
#include "hdf5/ids.h"

struct topk_sample_file {
  topk_sample_layout layout;
  hid_t id;
  hid_t logits;
  int descriptor; /* It is HDF5's own. */
  int64_t logits_offset;
  int64_t labels_offset;
};

static bool succeeded(int64_t result, topk_message *error) {
  if (result < 0)
    *error = topk_hdf5_cause();
  return result >= 0;
}

/* A contiguous dataset gets its place at once, so that threads can fill it with pwrite. */
static hid_t create_dataset(hid_t file, const char *name, hid_t type,
                            const topk_sample_layout *layout, topk_message *error) {
  hsize_t sizes[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(layout->dimensions, layout->shape, sizes);
  const hid_t space = H5Screate_simple(layout->dimensions, sizes, NULL);
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
  H5Pset_obj_track_times(creation, false);
  topk_to_sizes(layout->dimensions, layout->chunk, sizes);
  if (layout->is_chunked)
    H5Pset_chunk(creation, layout->dimensions, sizes);
  else
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
  if (layout->gzip_level) {
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, (unsigned)layout->gzip_level);
  }
  const hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  succeeded(dataset, error);
  topk_close_id(creation);
  topk_close_id(space);
  return dataset;
}

static bool create_datasets(topk_sample_file *file, topk_message *error) {
  const hid_t type = topk_create_type(file->layout.format);
  file->logits = create_dataset(file->id, "logits", type, &file->layout, error);
  topk_close_id(type);
  if (file->logits < 0)
    return false;
  file->logits_offset = (int64_t)H5Dget_offset(file->logits);
  if (!file->layout.has_labels)
    return true;
  topk_sample_layout rows = {.dimensions = file->layout.dimensions - 1};
  memcpy(rows.shape, file->layout.shape, sizeof rows.shape);
  const hid_t labels = create_dataset(file->id, "labels", H5T_NATIVE_INT64, &rows, error);
  file->labels_offset = (int64_t)H5Dget_offset(labels);
  topk_close_id(labels);
  return labels >= 0;
}

bool topk_sample_create(topk_sample_file **file, const char *path, const topk_sample_layout *layout,
                        topk_message *error) {
  topk_sample_file *made = *file = calloc(1, sizeof *made);
  if (!made)
    return TOPK_COMPLAIN(error, "out of memory");
  made->layout = *layout;
  topk_hdf5_lock();
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_sec2(access);
  H5Pset_file_locking(access, false, true);
  made->id = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, access);
  void *handle = NULL;
  const bool is_created = succeeded(made->id, error) && create_datasets(made, error) &&
                          succeeded(H5Fget_vfd_handle(made->id, H5P_DEFAULT, &handle), error);
  topk_close_id(access);
  topk_hdf5_unlock();
  if (is_created)
    made->descriptor = *(int *)handle;
  return is_created;
}

bool topk_sample_close(topk_sample_file *file, topk_message *error) {
  if (!file)
    return true;
  topk_hdf5_lock();
  const bool is_closed = (file->logits <= 0 || succeeded(H5Dclose(file->logits), error)) &&
                         (file->id <= 0 || succeeded(H5Fclose(file->id), error));
  topk_hdf5_unlock();
  free(file);
  return is_closed;
}

static bool put_bytes(const topk_sample_file *file, int64_t offset, int64_t bytes, const void *data,
                      topk_message *error) {
  return topk_write_at(file->descriptor, offset, data, bytes) ||
         TOPK_COMPLAIN(error, "%s", strerror(errno));
}

bool topk_sample_put_logits(topk_sample_file *file, int64_t first, int64_t count, const void *data,
                            topk_message *error) {
  const int size = file->layout.format->size;
  return put_bytes(file, file->logits_offset + first * size, count * size, data, error);
}

bool topk_sample_put_labels(topk_sample_file *file, int64_t first, int64_t count,
                            const int64_t *labels, topk_message *error) {
  const int size = sizeof *labels;
  return put_bytes(file, file->labels_offset + first * size, count * size, labels, error);
}

bool topk_sample_put_chunk(topk_sample_file *file, const int64_t *start, void *data, void *spare,
                           topk_message *error) {
  const topk_sample_layout *layout = &file->layout;
  const int64_t count = topk_product(layout->dimensions, layout->chunk),
                size = layout->format->size;
  uLongf bytes = (uLongf)(count * size);
  if (layout->gzip_level) {
    for (int64_t byte = 0; byte < size; byte++)
      for (int64_t i = 0; i < count; i++)
        ((char *)spare)[byte * count + i] = ((const char *)data)[i * size + byte];
    bytes = (uLongf)topk_filter_buffer_bytes(count * size);
    if (compress2(data, &bytes, spare, (uLong)(count * size), layout->gzip_level) != Z_OK)
      return TOPK_COMPLAIN(error, "out of memory for gzip");
  }
  hsize_t place[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(layout->dimensions, start, place);
  topk_hdf5_lock();
  const bool is_put =
      succeeded(H5Dwrite_chunk(file->logits, H5P_DEFAULT, 0, place, bytes, data), error);
  topk_hdf5_unlock();
  return is_put;
}
