/* Inspecting a chunked dataset: its filters, its unwritten chunks, and how to reach a chunk. */
#include <inttypes.h>
#include <stdlib.h>

#include "methods.h"
#include "storage.h"

enum { MOST_ADDRESSES = 1 << 20 };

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
                     "%s needs HDF5 filter %d (%s), which is missing or does not load: install its "
                     "plug-in, and name the plug-in's folder in HDF5_PLUGIN_PATH",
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
  const int64_t expected =
      topk_chunk_count(description->rank, description->shape, description->chunk);
  hsize_t written = 0;
  const hid_t space = H5Dget_space(dataset->id);
  const bool is_counted = H5Dget_num_chunks(dataset->id, space, &written) >= 0;
  const topk_message cause = topk_hdf5_cause();
  topk_close_id(space);
  if (!is_counted)
    return TOPK_BLAME(error, dataset, " has a damaged chunk index (%s): copy or write it again",
                      cause.text);
  if (written == 0)
    return topk_refuse_never_written(dataset, error);
  dataset->has_gaps = (int64_t)written < expected;
  if (dataset->has_gaps)
    topk_message_set(&description->warning,
                     "%s has %" PRId64 " unwritten chunks of %" PRId64
                     ", which read as its fill value (0 unless set)",
                     dataset->name.text, expected - (int64_t)written, expected);
  return true;
}

/* HDF5's addresses are unreliable behind a user block, and where a later dimension can grow. */
static bool can_locate_chunks(const topk_dataset *dataset) {
  const topk_description *description = &dataset->description;
  hsize_t user_block = 1, largest[TOPK_MAX_RANK] = {0};
  const hid_t file = H5Iget_file_id(dataset->id), space = H5Dget_space(dataset->id);
  const hid_t file_creation = H5Fget_create_plist(file);
  H5Pget_userblock(file_creation, &user_block);
  H5Sget_simple_extent_dims(space, NULL, largest);
  topk_close_id(file_creation);
  topk_close_id(space);
  topk_close_id(file);
  for (int d = 1; d < description->rank; d++)
    if (largest[d] != (hsize_t)description->shape[d])
      return false;
  return user_block == 0;
}

#if H5_VERSION_GE(1, 12, 3) || (H5_VERSION_GE(1, 10, 10) && !H5_VERSION_GE(1, 11, 0))
static int note_address(const hsize_t *start, unsigned skipped, haddr_t address, hsize_t size,
                        void *state) {
  (void)skipped;
  topk_dataset *dataset = state;
  const topk_description *description = &dataset->description;
  int64_t number = 0;
  for (int d = 0; d < description->rank; d++) {
    const int64_t chunk = description->chunk[d];
    if (start[d] >= (hsize_t)description->shape[d] || (int64_t)start[d] % chunk != 0)
      return H5_ITER_ERROR;
    number = number * topk_ceil_div(description->shape[d], chunk) + (int64_t)start[d] / chunk;
  }
  dataset->addresses[number] = topk_chunk_address(description, address, size);
  return H5_ITER_CONT;
}

static bool list_addresses(topk_dataset *dataset, int64_t chunks) {
  for (int64_t i = 0; i < chunks; i++)
    dataset->addresses[i] = TOPK_NO_ADDRESS;
  return H5Dchunk_iter(dataset->id, H5P_DEFAULT, note_address, dataset) >= 0;
}
#else
/* Readers will ask for each address. HDF5 then walks its index from the start, which pays only
 * while a step costs less than reading 64 bytes. */
static bool list_addresses(topk_dataset *dataset, int64_t chunks) {
  return chunks <= dataset->description.chunk_bytes / 64;
}
#endif

/* Unfiltered chunks whose addresses are known can be read with no lock and no cache. */
static bool prepare_to_read_in_place(topk_dataset *dataset) {
  topk_description *description = &dataset->description;
  const int64_t chunks =
      topk_chunk_count(description->rank, description->shape, description->chunk);
  if (!dataset->reads_raw_chunks || dataset->filters.count > 0 || chunks > MOST_ADDRESSES ||
      !can_locate_chunks(dataset))
    return false;
  dataset->addresses = calloc((size_t)chunks, sizeof *dataset->addresses);
  if (dataset->addresses && list_addresses(dataset, chunks) && topk_borrow_descriptor(dataset)) {
    description->chunk_bytes = 0;
    description->shared_bytes = chunks * (int64_t)sizeof *dataset->addresses;
    return true;
  }
  free((void *)dataset->addresses);
  dataset->addresses = NULL;
  return false;
}

bool topk_inspect_chunked(topk_dataset *dataset, hid_t creation, bool is_source,
                          topk_message *error) {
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
  dataset->method = TOPK_READ_BY_CHUNKS;
  if (!count_chunks(dataset, error) || !inspect_filters(dataset, creation, error))
    return false;
  if (!is_source && prepare_to_read_in_place(dataset))
    return true;
  dataset->cache = topk_cache_create(topk_filter_buffer_bytes(description->chunk_bytes));
  return dataset->cache || TOPK_BLAME(error, dataset, " does not open: out of host memory");
}
