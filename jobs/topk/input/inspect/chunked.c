#include "chunked.h"

#include <stdlib.h>

#include "hdf5/library.h"
#include "input/storage/h5dread.h"

enum {
  MOST_TABLE_BYTES = 8 << 20,
  MOST_COUNTED_AT_ONCE = 1 << 20,
  SAMPLED_CHUNKS = 1024,
  /* An HDF5 with no iterator walks its index from the start for each chunk's address. */
  MOST_LOOKED_UP = 1024,
  /* HDF5 reads an unfiltered chunk of up to this size faster whole than in parts. */
  SMALL_CHUNK_BYTES = 1 << 20
};

static bool can_read_first_element(topk_storage *storage, topk_message *error) {
  topk_box first = {0};
  for (int d = 0; d < storage->dimensions; d++)
    first.count[d] = 1;
  uint64_t element;
  return topk_h5dread(storage, &first, (topk_box_destination){(char *)&element, first.count},
                      error);
}

/* An optional filter that is missing may have been missing for the writer too, and so be unused. */
static bool inspect_filters(topk_storage *storage, hid_t creation, topk_message *error) {
  topk_filters *filters = &storage->filters;
  storage->reads_raw_chunks = !storage->is_converted;
  filters->count = (int)topk_min(H5Pget_nfilters(creation), TOPK_MAX_FILTERS);
  for (int i = 0; i < filters->count; i++) {
    char name[TOPK_LABEL_SIZE] = "";
    unsigned flags = 0, parameter = 0;
    size_t parameters = 1;
    const H5Z_filter_t id = H5Pget_filter2(creation, (unsigned)i, &flags, &parameters, &parameter,
                                           sizeof name - 1, name, NULL);
    filters->steps[i] = (topk_filter){id, parameter};
    storage->reads_raw_chunks &= topk_can_undo(id);
    if (H5Zfilter_avail(id) > 0)
      continue;
    topk_message_set(error, "%s needs HDF5 filter %d (%s), which is missing or does not load: %s",
                     storage->name, id, name[0] ? name : "unnamed",
                     id == TOPK_FILTER_LZF
                         ? "install liblzf, and configure and build topk again"
                         : "pip install hdf5plugin, which has the usual ones, and set "
                           "HDF5_PLUGIN_PATH to the folder that python3 -c 'import hdf5plugin; "
                           "print(hdf5plugin.PLUGIN_PATH)' prints");
    free(storage->missing_filter);
    storage->missing_filter = strdup(error->text);
    if (!storage->missing_filter)
      return topk_lacks_memory(storage, error);
    if (!(flags & H5Z_FLAG_OPTIONAL) || !can_read_first_element(storage, error))
      return false;
  }
  return true;
}

static void find_chunk_start(const topk_storage *storage, int64_t number, int64_t *start) {
  for (int d = storage->dimensions - 1; d >= 0; d--) {
    const int64_t across = topk_ceil_div(storage->shape[d], storage->chunk[d]);
    start[d] = number % across * storage->chunk[d];
    number /= across;
  }
}

static int count_unwritten_in_sample(const topk_storage *storage, int64_t chunks) {
  int unwritten = 0;
  for (int i = 0; i < SAMPLED_CHUNKS; i++) {
    int64_t start[TOPK_MAX_DIMENSIONS];
    hsize_t position[TOPK_MAX_DIMENSIONS], size = 0;
    find_chunk_start(storage, i ? chunks - 1 - (i - 1) * (chunks / SAMPLED_CHUNKS) : 0, start);
    topk_to_sizes(storage->dimensions, start, position);
    unwritten += H5Dget_chunk_storage_size(storage->id, position, &size) < 0 || size == 0;
  }
  return unwritten;
}

/* HDF5 makes the index when the first chunk is written. */
static bool has_chunk_index(const topk_storage *storage) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_native_info_t object;
  const herr_t status = H5Oget_native_info(storage->id, &object, H5O_NATIVE_INFO_META_SIZE);
#else
  H5O_info_t object;
  const herr_t status = H5Oget_info2(storage->id, &object, H5O_INFO_META_SIZE);
#endif
  return status < 0 || object.meta_size.obj.index_size > 0;
}

/* To count chunks, HDF5 may visit each one that is declared. Among very many, that is worth it only
 * when a sample finds them all written, since the job will then take longer still. */
static bool find_unwritten(topk_storage *storage, hid_t creation, topk_message *error) {
  const int64_t chunks = topk_chunk_count(storage->dimensions, storage->shape, storage->chunk);
  if (chunks > MOST_COUNTED_AT_ONCE) {
    const int unwritten = count_unwritten_in_sample(storage, chunks);
    if (unwritten == SAMPLED_CHUNKS && !has_chunk_index(storage))
      return topk_refuse_never_written(storage, error);
    storage->has_gaps = unwritten > 0;
    H5D_alloc_time_t allocation = H5D_ALLOC_TIME_DEFAULT;
    H5Pget_alloc_time(creation, &allocation);
    if (storage->has_gaps || allocation == H5D_ALLOC_TIME_EARLY)
      return true;
  }
  hsize_t written = 0;
  const hid_t space = H5Dget_space(storage->id);
  const bool is_counted = H5Dget_num_chunks(storage->id, space, &written) >= 0;
  const topk_message cause = topk_hdf5_cause();
  topk_close_id(space);
  if (!is_counted)
    return TOPK_COMPLAIN_OF(error, storage->name,
                            " has a damaged chunk index (%s): copy or write it again", cause.text);
  storage->has_gaps = (int64_t)written < chunks;
  return written > 0 || topk_refuse_never_written(storage, error);
}

/* The fill value of an array type is a whole array, and so is never taken for a masked one. */
static void take_fill(topk_storage *storage, hid_t creation) {
  H5D_fill_time_t when = H5D_FILL_TIME_NEVER;
  H5Pget_fill_time(creation, &when);
  if (when != H5D_FILL_TIME_NEVER && !storage->array_dimensions)
    H5Pget_fill_value(creation, storage->memory_type, &storage->fill);
  storage->reaches_gaps = true;
}

/* HDF5's addresses are unreliable behind a user block, and where a later dimension can grow. */
static bool can_locate_chunks(const topk_storage *storage) {
  hsize_t user_block = 1, largest[TOPK_MAX_DIMENSIONS] = {0};
  const hid_t file = H5Iget_file_id(storage->id), space = H5Dget_space(storage->id);
  const hid_t file_creation = H5Fget_create_plist(file);
  H5Pget_userblock(file_creation, &user_block);
  const int dimensions = H5Sget_simple_extent_dims(space, NULL, largest);
  topk_close_id(file_creation);
  topk_close_id(space);
  topk_close_id(file);
  for (int d = 1; d < dimensions; d++)
    if (largest[d] != (hsize_t)storage->shape[d])
      return false;
  return user_block == 0;
}

static void note_chunk(topk_storage *storage, int64_t number, haddr_t address, hsize_t size,
                       unsigned skipped) {
  if (size > 0 && size <= UINT32_MAX && address < INT64_MAX / 2)
    storage->chunks[number] = (topk_stored_chunk){(int64_t)address, (uint32_t)size, skipped};
}

#if H5_VERSION_GE(1, 12, 3) || (H5_VERSION_GE(1, 10, 10) && !H5_VERSION_GE(1, 11, 0))
enum { HAS_CHUNK_ITERATOR = true };

static int visit_chunk(const hsize_t *start, unsigned skipped, haddr_t address, hsize_t size,
                       void *state) {
  topk_storage *storage = state;
  int64_t number = 0;
  for (int d = 0; d < storage->dimensions - storage->array_dimensions; d++) {
    const int64_t chunk = storage->chunk[d];
    if (start[d] >= (hsize_t)storage->shape[d] || (int64_t)start[d] % chunk != 0)
      return H5_ITER_ERROR;
    number = number * topk_ceil_div(storage->shape[d], chunk) + (int64_t)start[d] / chunk;
  }
  note_chunk(storage, number, address, size, skipped);
  return H5_ITER_CONT;
}

static bool list_chunks(topk_storage *storage, int64_t chunks) {
  (void)chunks;
  return H5Dchunk_iter(storage->id, H5P_DEFAULT, visit_chunk, storage) >= 0;
}
#else
enum { HAS_CHUNK_ITERATOR = false };

static bool list_chunks(topk_storage *storage, int64_t chunks) {
  for (int64_t i = 0; i < chunks; i++) {
    int64_t start[TOPK_MAX_DIMENSIONS];
    hsize_t position[TOPK_MAX_DIMENSIONS], size = 0;
    haddr_t address = HADDR_UNDEF;
    unsigned skipped = 0;
    find_chunk_start(storage, i, start);
    topk_to_sizes(storage->dimensions, start, position);
    if (H5Dget_chunk_info_by_coord(storage->id, position, &skipped, &address, &size) >= 0)
      note_chunk(storage, i, address, size, skipped);
  }
  return true;
}
#endif

/* A table of the chunks' addresses lets them be read without HDF5, and so without its lock or
 * opening the file again. */
static bool locate_chunks(topk_storage *storage, int64_t *table_bytes, topk_message *error) {
  const int64_t chunks = topk_chunk_count(storage->dimensions, storage->shape, storage->chunk);
  const int64_t each = sizeof *storage->chunks;
  const bool can_locate = storage->reads_raw_chunks && can_locate_chunks(storage);
  /* This rule is part of the result format, since it chooses what a fingerprint samples. */
  storage->is_sampled_by_chunks = !can_locate || storage->filters.count > 0 || chunks > 1 << 20 ||
                                  (!HAS_CHUNK_ITERATOR && chunks > topk_chunk_bytes(storage) / 64);
  if (!can_locate || chunks > (MOST_TABLE_BYTES - *table_bytes) / each ||
      (!HAS_CHUNK_ITERATOR && chunks > MOST_LOOKED_UP))
    return true;
  storage->chunks = calloc((size_t)chunks, (size_t)each);
  if (!storage->chunks)
    return topk_lacks_memory(storage, error);
  if (list_chunks(storage, chunks)) {
    *table_bytes += chunks * each;
    return true;
  }
  free(storage->chunks);
  storage->chunks = NULL;
  storage->is_sampled_by_chunks = true;
  return true;
}

static void choose_caching(topk_storage *storage) {
  storage->is_cached = storage->filters.count > 0 ||
                       (!storage->chunks && topk_chunk_bytes(storage) <= SMALL_CHUNK_BYTES);
  storage->reads_raw_chunks &= storage->is_cached;
}

void topk_count_chunk_table(topk_storage *storage, int64_t *table_bytes) {
  if (!storage->chunks)
    return;
  const int64_t bytes = topk_chunk_count(storage->dimensions, storage->shape, storage->chunk) *
                        (int64_t)sizeof *storage->chunks;
  if (bytes <= MOST_TABLE_BYTES - *table_bytes) {
    *table_bytes += bytes;
    return;
  }
  free(storage->chunks);
  storage->chunks = NULL;
  storage->reads_raw_chunks = true; /* Only then had it a table. */
  choose_caching(storage);
}

bool topk_inspect_chunked(topk_storage *storage, hid_t creation, int64_t *table_bytes,
                          topk_message *error) {
  hsize_t chunk[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(storage->dimensions, storage->shape, chunk);
  if (H5Pget_chunk(creation, TOPK_MAX_DIMENSIONS, chunk) !=
      storage->dimensions - storage->array_dimensions)
    return TOPK_COMPLAIN_OF(error, storage->name, " is damaged: its chunks do not match its shape");
  for (int d = 0; d < storage->dimensions; d++)
    storage->chunk[d] = (int64_t)chunk[d];
  unsigned options = 0;
  H5Pget_chunk_opts(creation, &options);
  storage->has_unfiltered_edges = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
  storage->layout = TOPK_LAYOUT_CHUNKED;
  if (!find_unwritten(storage, creation, error) || !inspect_filters(storage, creation, error) ||
      !locate_chunks(storage, table_bytes, error))
    return false;
  if (storage->has_gaps)
    take_fill(storage, creation);
  choose_caching(storage);
  return true;
}
