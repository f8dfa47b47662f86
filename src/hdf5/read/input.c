/* The opening half of input.h. */
#include "input.h"

#include "buffers.h"
#include "dataset.h"
#include "elements.h"
#include "find.h"
#include "grow.h"
#include "netcdf.h"
#include "scales.h"

/* HDF5's buffers for converting types and for gathering short runs. */
enum { H5DREAD_BYTES = 2 << 20 };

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

/* Makes a dataset of this shape, which has no elements so far. */
static bool create_storage(topk_dataset *dataset, const topk_storage *like, int dimensions,
                           const int64_t *shape, topk_storage **storage, topk_message *error) {
  hsize_t sizes[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(dimensions, shape, sizes);
  return topk_sources_create(&dataset->sources, like, storage, error) &&
         topk_storage_set_shape(*storage, dimensions, sizes, error);
}

static topk_box whole_of(const topk_storage *storage) {
  topk_box box = {0};
  memcpy(box.count, storage->shape, sizeof box.count);
  return box;
}

/* Text needs no filling, since its reader starts from zeros. */
static bool pad(topk_dataset *dataset, const int64_t *shape, const topk_elements *elements,
                topk_storage **storage, topk_message *error) {
  topk_storage *written = *storage;
  const topk_box box = whole_of(written);
  if (!create_storage(dataset, written, written->dimensions, shape, storage, error))
    return false;
  (*storage)->has_gaps = !elements->is_text;
  (*storage)->fill = elements->fill;
  topk_message_set(
      &dataset->sources.warning,
      "%s is %s, but netCDF shows it as %s: the unwritten rest reads as its fill value",
      written->name, topk_describe_shape(written->dimensions, written->shape).text,
      topk_describe_shape(written->dimensions, shape).text);
  return topk_sources_map(*storage, written, &box, error);
}

static bool are_alike(const topk_segment *first, const topk_segment *second) {
  const topk_encoding *a = &first->encoding, *b = &second->encoding;
  bool is_same = a->kind == b->kind && a->size == b->size && a->swaps_bytes == b->swaps_bytes &&
                 a->scale == b->scale && a->offset == b->offset &&
                 !signbit(a->offset) == !signbit(b->offset) && a->valid_min == b->valid_min &&
                 a->valid_max == b->valid_max && a->missing_count == b->missing_count &&
                 first->holds_pointers == second->holds_pointers;
  for (int i = 0; is_same && i < a->missing_count; i++)
    is_same = topk_is_missing(b, a->missing[i]);
  return is_same;
}

static bool add_segment(topk_dataset *dataset, const topk_elements *elements, topk_message *error) {
  topk_description *description = &dataset->description;
  const topk_encoding *encoding = &elements->encoding, *widest = &description->encoding;
  const int64_t count = description->segment_count;
  if (count > 0 && (elements->is_text != description->is_text ||
                    (dataset->request.role == TOPK_ROLE_LOGITS &&
                     encoding->decoded_type != widest->decoded_type)))
    return TOPK_COMPLAIN_OF(error, elements->name,
                            " holds %s, which does not read as the same type as the %s of %s; "
                            "convert it, or leave the file out",
                            elements->is_text ? "text" : topk_encoding_name(encoding),
                            description->type_name, dataset->storage->name);
  if (encoding->size > widest->size ||
      (encoding->size == widest->size && topk_is_integer(encoding) && !topk_is_integer(widest))) {
    description->encoding = *encoding;
    description->type_name = elements->is_text ? "text" : topk_encoding_name(encoding);
  }
  description->needs_decoding |= topk_is_integer(encoding) || encoding->size == 1 ||
                                 encoding->swaps_bytes || encoding->is_scaled ||
                                 encoding->is_masked;
  const topk_segment segment = {description->shape[0], *encoding,
                                elements->is_text && H5Tis_variable_str(elements->memory_type) > 0};
  if (count > 0 && are_alike(&description->segments[count - 1], &segment))
    return true;
  if (!topk_grow((void *)&description->segments, count, sizeof segment))
    return TOPK_COMPLAIN(error, "out of host memory to open %s", elements->name);
  description->segments[description->segment_count++] = segment;
  return true;
}

static void take_attributes(topk_dataset *dataset, const topk_elements *elements) {
  topk_description *description = &dataset->description;
  topk_message difference, *warning = &description->warnings[TOPK_WARNING_OTHER_UNITS];
  if (description->segment_count == 0) {
    description->declared = elements->declared;
    description->is_text = elements->is_text;
    topk_read_labels(elements->dataset, description->labels);
    topk_read_quantity(elements->dataset, &description->quantity);
  } else if (!*warning->text &&
             !topk_has_same_units(elements->dataset, &description->quantity, &difference)) {
    topk_message_set(warning, "%s has %s as in the first input; its numbers are not converted",
                     elements->name, difference.text);
    description->quantity.attributes[TOPK_UNITS].text[0] = '\0';
    description->quantity.attributes[TOPK_CALENDAR].text[0] = '\0';
  }
}

/* Opens what one file has of the dataset. */
static bool open_storage(topk_dataset *dataset, const topk_file *file, const char *path,
                         topk_storage **made, topk_message *error) {
  /* The file before is more likely to be read long after than soon. */
  if (dataset->latest)
    topk_storage_close(dataset->latest);
  if (!topk_sources_open(&dataset->sources, file, path, made, error))
    return false;
  topk_storage *storage = dataset->latest = *made;
  topk_box shown = whole_of(storage);
  topk_elements elements = {.dataset = storage->id,
                            .name = storage->name,
                            .request = &dataset->request,
                            .is_padded = topk_extend_to_unlimited(storage->id, shown.count),
                            .warnings = dataset->description.warnings};
  bool is_described = topk_describe_elements(&elements, error);
  if (is_described) {
    topk_storage_set_type(storage, elements.memory_type);
    take_attributes(dataset, &elements);
    is_described = add_segment(dataset, &elements, error);
  }
  topk_close_id(elements.memory_type);
  if (!is_described ||
      (H5Aexists(storage->id, "MATLAB_empty") > 0 && !read_empty_matlab_shape(storage, error)))
    return false;
  if (dataset->request.role == TOPK_ROLE_LOGITS && storage->dimensions == 0)
    return TOPK_COMPLAIN_OF(error, storage->name,
                            " is a single number: choose an array with --dataset");
  /* Text is left to H5Dread. */
  if (!elements.is_text && !topk_sources_inspect(&dataset->sources, storage, error))
    return false;
  return !elements.is_padded || pad(dataset, shown.count, &elements, made, error);
}

/* A dataset that is made of others is cut as its first chunked source is. */
static void describe_source(topk_dataset *dataset, const topk_storage *source) {
  topk_description *description = &dataset->description;
  const topk_storage *storage = dataset->storage;
  const bool uses_pread =
      source->layout == TOPK_LAYOUT_CONTIGUOUS || (source->addresses && !source->is_cached);
  if (source->layout == TOPK_LAYOUT_CHUNKED && !description->is_chunked) {
    description->is_sampled_by_chunks = source != storage || !uses_pread;
    description->is_chunked = source->dimensions <= storage->dimensions;
    if (description->is_chunked)
      memcpy(description->chunk + storage->dimensions - source->dimensions, source->chunk,
             (size_t)source->dimensions * sizeof *source->chunk);
  }
  dataset->uses_pread |= uses_pread;
  dataset->undoes_filters |= source->reads_raw_chunks && source->filters.count > 0;
  dataset->uses_raw_chunks |= source->reads_raw_chunks;
  dataset->uses_h5dread |=
      !uses_pread && !source->reads_raw_chunks && source->layout != TOPK_LAYOUT_MAPPED;
  for (int64_t m = 0; m < source->mapping_count; m++)
    dataset->uses_h5dread |= source->mappings[m].selection != 0;
  if (source->is_cached)
    description->chunk_bytes = topk_max(description->chunk_bytes, topk_chunk_bytes(source));
}

/* Brings the description up to date with the sources. */
static bool describe(topk_dataset *dataset, topk_message *error) {
  topk_description *description = &dataset->description;
  const topk_storage *storage = dataset->storage;
  const int64_t cached_bytes = description->chunk_bytes;
  description->path = storage->path;
  description->dimensions = storage->dimensions;
  memcpy(description->shape, storage->shape, sizeof storage->shape);
  if (!description->is_chunked)
    memcpy(description->chunk, storage->chunk, sizeof storage->chunk);
  while (dataset->described < dataset->sources.count)
    describe_source(dataset, dataset->sources.items[dataset->described++]);
  const bool uses_h5dread = dataset->uses_h5dread;
  const int64_t entry_bytes =
      description->chunk_bytes ? topk_filter_buffer_bytes(description->chunk_bytes) : 0;
  description->method_name = uses_h5dread               ? "H5Dread"
                             : dataset->uses_raw_chunks ? "raw chunks"
                                                        : "pread";
  description->reads_in_parallel = !uses_h5dread;
  description->reader_bytes =
      (dataset->uses_pread ? TOPK_STAGING_BYTES : 0) + (1 + dataset->undoes_filters) * entry_bytes;
  /* While HDF5 undoes a filter, it holds a chunk in both forms, and may overshoot the second. */
  description->shared_bytes = dataset->sources.table_bytes +
                              (uses_h5dread ? H5DREAD_BYTES + 3 * description->chunk_bytes : 0);
  description->warnings[TOPK_WARNING_UNWRITTEN] = dataset->sources.warning;
  if (description->chunk_bytes == cached_bytes)
    return true;
  topk_cache_destroy(dataset->cache);
  dataset->cache = topk_cache_create(entry_bytes);
  return dataset->cache || topk_lacks_memory(storage, error);
}

static bool open_in_file(topk_dataset *dataset, const topk_file *file, const char *path,
                         topk_storage **storage, topk_message *error) {
  char *found = NULL;
  topk_hdf5_lock();
  topk_hdf5_take_unreadable();
  bool is_open = (path || topk_default_path(file, &dataset->request, &found, error)) &&
                 open_storage(dataset, file, path ? path : found, storage, error);
  const topk_message cause = topk_hdf5_take_unreadable();
  if (cause.text[0] && (is_open || !strstr(error->text, cause.text))) {
    topk_message_set(error, "%s", file->path);
    topk_add_metadata_cause(error, &cause);
    is_open = false;
  }
  topk_hdf5_unlock();
  free(found);
  return is_open;
}

bool topk_dataset_open(topk_dataset **made, const topk_file *file, const topk_request *request,
                       topk_message *error) {
  topk_dataset *dataset = *made = calloc(1, sizeof *dataset);
  if (!dataset)
    return TOPK_COMPLAIN(error, "out of host memory to open %s", file->path);
  dataset->request = *request;
  if (open_in_file(dataset, file, request->path, &dataset->storage, error) &&
      describe(dataset, error))
    return true;
  topk_dataset_close(dataset);
  *made = NULL;
  return false;
}

static bool start_join(topk_dataset *dataset, int dimensions, const int64_t *shape,
                       topk_message *error) {
  topk_storage *first = dataset->storage;
  if (!create_storage(dataset, first, dimensions, shape, &dataset->storage, error))
    return false;
  dataset->is_joined = true;
  const topk_box box = whole_of(dataset->storage);
  return topk_sources_map(dataset->storage, first, &box, error);
}

bool topk_dataset_reshape(topk_dataset *dataset, int dimensions, const int64_t *shape,
                          topk_message *error) {
  topk_description *description = &dataset->description;
  if (dimensions == description->dimensions &&
      memcmp(shape, description->shape, (size_t)dimensions * sizeof *shape) == 0)
    return true;
  description->is_chunked = description->is_sampled_by_chunks = false;
  return start_join(dataset, dimensions, shape, error) && describe(dataset, error);
}

bool topk_dataset_append(topk_dataset *dataset, const topk_file *file, const char *path,
                         int64_t length, topk_message *error) {
  const topk_description *description = &dataset->description;
  const int dimensions = description->dimensions;
  topk_storage *source = NULL;
  if ((!dataset->is_joined && !start_join(dataset, dimensions, description->shape, error)) ||
      !open_in_file(dataset, file, path, &source, error))
    return false;
  topk_storage *storage = dataset->storage;
  topk_box box = whole_of(storage);
  box.start[0] = storage->shape[0];
  box.count[0] = length < 0 ? source->shape[0] : length;
  const bool is_like_first =
      source->dimensions == dimensions &&
      memcmp(source->shape, box.count, (size_t)dimensions * sizeof *box.count) == 0;
  if (length < 0 && !is_like_first)
    return TOPK_COMPLAIN_OF(error, source->name,
                            " is %s, but the inputs before it are %s, and only the first "
                            "dimension may differ; leave the file out",
                            topk_describe_shape(source->dimensions, source->shape).text,
                            topk_describe_shape(dimensions, storage->shape).text);
  if (!topk_differ_only_by_ones(source->dimensions, source->shape, dimensions, box.count))
    return TOPK_COMPLAIN_OF(error, source->name,
                            " is %s, but must be %s to match that file's logits",
                            topk_describe_shape(source->dimensions, source->shape).text,
                            topk_describe_shape(dimensions, box.count).text);
  hsize_t shape[TOPK_MAX_DIMENSIONS] = {0};
  topk_to_sizes(dimensions, storage->shape, shape);
  shape[0] += (hsize_t)box.count[0];
  return topk_storage_set_shape(storage, dimensions, shape, error) &&
         topk_sources_map(storage, source, &box, error) && describe(dataset, error);
}

void topk_dataset_close(topk_dataset *dataset) {
  if (!dataset)
    return;
  topk_hdf5_lock();
  topk_sources_free(&dataset->sources);
  topk_hdf5_unlock();
  topk_cache_destroy(dataset->cache);
  free(dataset->description.segments);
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
