#include "input.h"

#include <stdlib.h>

#include "boxes.h"
#include "elements.h"
#include "find.h"
#include "hdf5/attributes.h"
#include "pread.h"
#include "sources.h"

/* HDF5's buffers for converting types and for gathering short runs. */
enum { H5DREAD_BYTES = 2 << 20 };

struct topk_dataset {
  topk_description description;
  topk_sources sources;
  topk_storage *storage; /* one of the sources */
  topk_cache *cache;
  bool uses_pread;
  bool undoes_filters;
};

struct topk_reader {
  topk_dataset *dataset;
  topk_buffers buffers;
};

/* In place of an empty array, MATLAB stores its sizes, fastest dimension first. */
static bool read_empty_matlab_shape(topk_storage *storage, topk_message *error) {
  const int64_t dimensions = topk_element_count(storage);
  hsize_t sizes[TOPK_MAX_DIMENSIONS] = {0}, shape[TOPK_MAX_DIMENSIONS] = {0};
  bool is_empty = false;
  if (dimensions <= TOPK_MAX_DIMENSIONS &&
      H5Dread(storage->id, H5T_NATIVE_HSIZE, H5S_ALL, H5S_ALL, H5P_DEFAULT, sizes) >= 0)
    for (int d = 0; d < dimensions; d++) {
      shape[d] = sizes[dimensions - 1 - d];
      is_empty |= shape[d] == 0;
    }
  if (!is_empty)
    return TOPK_COMPLAIN_OF(error, storage->name,
                            " is marked MATLAB_empty, but has no empty shape");
  return topk_storage_set_shape(storage, (int)dimensions, shape, error);
}

static bool open_storage(topk_dataset *dataset, const topk_file *file, const char *path,
                         const topk_request *request, topk_message *error) {
  topk_description *description = &dataset->description;
  if (!topk_sources_open(&dataset->sources, file, path, &dataset->storage, error))
    return false;
  topk_storage *storage = dataset->storage;
  hid_t type = 0;
  const bool is_described =
      topk_describe_elements(storage->id, storage->name, request, description, &type, error);
  if (is_described)
    topk_storage_set_type(storage, type);
  topk_close_id(type);
  if (!is_described ||
      (H5Aexists(storage->id, "MATLAB_empty") > 0 && !read_empty_matlab_shape(storage, error)))
    return false;
  if (request->role == TOPK_ROLE_LOGITS && storage->dimensions == 0)
    return TOPK_COMPLAIN_OF(error, storage->name,
                            " is a single number: choose an array with --dataset");
  topk_read_labels(storage->id, storage->dimensions, description->labels);
  return topk_sources_inspect(&dataset->sources, storage, error);
}

/* A virtual dataset is cut as its first chunked source is. */
static void describe_shape(topk_dataset *dataset) {
  topk_description *description = &dataset->description;
  const topk_storage *storage = dataset->storage;
  description->path = storage->path;
  description->dimensions = storage->dimensions;
  memcpy(description->shape, storage->shape, sizeof storage->shape);
  memcpy(description->chunk, storage->chunk, sizeof storage->chunk);
  for (int64_t i = 0; i < dataset->sources.count; i++) {
    const topk_storage *source = dataset->sources.items[i];
    if (source->layout != TOPK_LAYOUT_CHUNKED)
      continue;
    description->is_sampled_by_chunks = source != storage || !source->addresses;
    if (source->dimensions <= storage->dimensions) {
      description->is_chunked = true;
      memcpy(description->chunk + storage->dimensions - source->dimensions, source->chunk,
             (size_t)source->dimensions * sizeof *source->chunk);
      return;
    }
  }
}

static bool prepare_to_read(topk_dataset *dataset, topk_message *error) {
  topk_description *description = &dataset->description;
  bool uses_raw_chunks = false, uses_h5dread = false;
  for (int64_t i = 0; i < dataset->sources.count; i++) {
    const topk_storage *source = dataset->sources.items[i];
    const bool uses_pread = source->layout == TOPK_LAYOUT_CONTIGUOUS || source->addresses;
    dataset->uses_pread |= uses_pread;
    dataset->undoes_filters |= source->reads_raw_chunks && source->filters.count > 0;
    uses_raw_chunks |= source->reads_raw_chunks;
    uses_h5dread |=
        !uses_pread && !source->reads_raw_chunks && source->layout != TOPK_LAYOUT_MAPPED;
    for (int64_t m = 0; m < source->mapping_count; m++)
      uses_h5dread |= source->mappings[m].selection != 0;
    if (source->is_cached)
      description->chunk_bytes = topk_max(description->chunk_bytes, topk_chunk_bytes(source));
  }
  const int64_t entry_bytes =
      description->chunk_bytes ? topk_filter_buffer_bytes(description->chunk_bytes) : 0;
  description->method_name = uses_h5dread ? "H5Dread" : uses_raw_chunks ? "raw chunks" : "pread";
  description->reads_in_parallel = !uses_h5dread;
  description->reader_bytes =
      (dataset->uses_pread ? TOPK_STAGING_BYTES : 0) + (1 + dataset->undoes_filters) * entry_bytes;
  /* While HDF5 undoes a filter, it holds a chunk in both forms, and may overshoot the second. */
  description->shared_bytes = dataset->sources.addresses * (int64_t)sizeof(int64_t) +
                              (uses_h5dread ? H5DREAD_BYTES + 3 * description->chunk_bytes : 0);
  description->warning = dataset->sources.warning;
  dataset->cache = entry_bytes ? topk_cache_create(entry_bytes) : NULL;
  return !entry_bytes || dataset->cache || topk_lacks_memory(dataset->storage, error);
}

bool topk_dataset_open(topk_dataset **made, topk_file *file, const topk_request *request,
                       topk_message *error) {
  topk_dataset *dataset = *made = calloc(1, sizeof *dataset);
  if (!dataset)
    return TOPK_COMPLAIN(error, "out of host memory to open %s", file->path);
  char *found = NULL;
  topk_hdf5_lock();
  topk_hdf5_take_unreadable();
  bool is_open = (request->path || topk_default_path(file, &found, error)) &&
                 open_storage(dataset, file, request->path ? request->path : found, request, error);
  const topk_message cause = topk_hdf5_take_unreadable();
  if (cause.text[0] && (is_open || !strstr(error->text, cause.text))) {
    topk_message_set(error, "%s", file->path);
    topk_add_metadata_cause(error, &cause);
    is_open = false;
  }
  topk_hdf5_unlock();
  free(found);
  if (is_open && prepare_to_read(dataset, error)) {
    describe_shape(dataset);
    return true;
  }
  topk_dataset_close(dataset);
  *made = NULL;
  return false;
}

void topk_dataset_close(topk_dataset *dataset) {
  if (!dataset)
    return;
  topk_hdf5_lock();
  topk_sources_free(&dataset->sources);
  topk_hdf5_unlock();
  topk_cache_destroy(dataset->cache);
  free(dataset);
}

const topk_description *topk_dataset_description(const topk_dataset *dataset) {
  return &dataset->description;
}

const topk_inodes *topk_dataset_files(const topk_dataset *dataset) {
  return &dataset->sources.files;
}

void topk_dataset_set_cache(topk_dataset *dataset, int64_t bytes) {
  if (dataset->cache)
    topk_cache_set_spare(dataset->cache, bytes);
}

bool topk_reader_open(topk_reader **made, topk_dataset *dataset, topk_message *error) {
  topk_reader *reader = *made = calloc(1, sizeof *reader);
  if (reader) {
    topk_buffers *buffers = &reader->buffers;
    reader->dataset = dataset;
    buffers->cache = dataset->cache;
    if (dataset->cache)
      topk_cache_add_readers(dataset->cache, 1);
    if (dataset->uses_pread)
      buffers->staging = malloc(TOPK_STAGING_BYTES);
    if (dataset->undoes_filters) {
      buffers->spare = malloc((size_t)topk_filter_buffer_bytes(dataset->description.chunk_bytes));
      buffers->inflater = topk_inflater_create();
    }
    if ((buffers->staging || !dataset->uses_pread) &&
        ((buffers->spare && buffers->inflater) || !dataset->undoes_filters))
      return true;
  }
  topk_reader_close(reader);
  *made = NULL;
  return TOPK_COMPLAIN(error, "out of host memory to read %s", dataset->storage->name);
}

void topk_reader_close(topk_reader *reader) {
  if (!reader)
    return;
  topk_buffers *buffers = &reader->buffers;
  if (buffers->cache)
    topk_cache_add_readers(buffers->cache, -1);
  if (buffers->inflater)
    topk_inflater_destroy(buffers->inflater);
  free(buffers->spare);
  free(buffers->staging);
  free(reader);
}

bool topk_read_stored(topk_reader *reader, const topk_box *box, void *to, const int64_t *extent,
                      topk_message *error) {
  topk_storage *storage = reader->dataset->storage;
  extent = extent ? extent : box->count;
  for (int d = 0; d < storage->dimensions; d++)
    if (box->start[d] < 0 || box->count[d] < 0 || box->count[d] > extent[d] ||
        box->count[d] > storage->shape[d] - box->start[d]) {
      topk_name_box(storage, box, error);
      topk_message_add(error, "that is out of range");
      return false;
    }
  if (topk_product(storage->dimensions, box->count) == 0)
    return true;
  int64_t strides[TOPK_MAX_DIMENSIONS];
  topk_strides_of(storage->dimensions, extent, strides);
  const bool is_read =
      topk_read_box(&reader->buffers, storage, box, (topk_destination){to, strides}, error);
  topk_pread_finish(&reader->buffers);
  return is_read;
}

bool topk_read_reals(topk_reader *reader, const topk_box *box, topk_type type, void *to,
                     topk_message *error) {
  const topk_description *description = &reader->dataset->description;
  const topk_encoding *encoding = &description->encoding;
  if (!topk_read_stored(reader, box, to, NULL, error))
    return false;
  if (!description->needs_decoding && type == encoding->decoded_type)
    return true;
  /* In place, so from the end when elements grow. */
  const int64_t count = topk_product(description->dimensions, box->count);
  const int64_t size = topk_type_size(type);
  for (int64_t i = 0; i < count; i++) {
    const int64_t at = size > encoding->size ? count - 1 - i : i;
    double wide = topk_decoded_value(encoding, topk_copy_stored_bits(encoding, to, at));
    const float narrow = (float)wide;
    if (encoding->decoded_type != TOPK_F64)
      wide = (double)narrow;
    memcpy((char *)to + at * size, type == TOPK_F64 ? (const void *)&wide : &narrow, (size_t)size);
  }
  return true;
}

bool topk_read_targets(topk_reader *reader, const topk_box *box, int64_t *to, topk_message *error) {
  const topk_description *description = &reader->dataset->description;
  const topk_encoding *encoding = &description->encoding;
  if (!topk_read_stored(reader, box, to, NULL, error))
    return false;
  for (int64_t at = topk_product(description->dimensions, box->count) - 1; at >= 0; at--) {
    const uint64_t bits = topk_copy_stored_bits(encoding, to, at);
    if (encoding->is_masked && topk_is_missing(encoding, topk_stored_value(encoding, bits)))
      to[at] = -1;
    else if (encoding->kind == TOPK_KIND_SIGNED)
      to[at] = topk_signed_value(encoding, bits);
    else
      to[at] = bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
  }
  return true;
}
