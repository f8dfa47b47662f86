/* Reading a box chunk by chunk. Only fetching a chunk's bytes takes the lock. */
#include "methods.h"

enum { MOST_PUT_OFF = 64 };

typedef struct order {
  topk_reader *reader;
  const topk_box *box;
  char *to;
  const int64_t *extent;
  const topk_box *grid; /* the chunks that the box touches */
  topk_message *error;
} order;

/* A chunk, and the part of it that is wanted. */
typedef struct piece {
  int64_t number; /* of the chunk, in C order */
  topk_box chunk; /* cut at the dataset's edges */
  topk_box wanted;
  topk_runs runs;
  int64_t offset; /* of the first run, in the chunk */
  char *to;
} piece;

static void find_piece(const order *work, int64_t nth, piece *found) {
  const topk_description *description = &work->reader->dataset->description;
  const topk_box *box = work->box;
  const int rank = description->rank, size = description->encoding.size;
  int64_t in_chunk[TOPK_MAX_RANK], in_box[TOPK_MAX_RANK], chunks_below = 1;
  found->number = 0;
  for (int d = rank; d-- > 0; nth /= work->grid->count[d]) {
    const int64_t place = work->grid->start[d] + nth % work->grid->count[d];
    const int64_t start = place * description->chunk[d];
    const int64_t end = topk_min(start + description->chunk[d], description->shape[d]);
    const int64_t first = topk_max(start, box->start[d]);
    found->chunk.start[d] = start;
    found->chunk.count[d] = end - start;
    in_chunk[d] = first - start;
    in_box[d] = first - box->start[d];
    found->wanted.start[d] = first;
    found->wanted.count[d] = topk_min(end, box->start[d] + box->count[d]) - first;
    found->number += place * chunks_below;
    chunks_below *= topk_ceil_div(description->shape[d], description->chunk[d]);
  }
  found->runs = topk_plan_runs(rank, size, found->wanted.count, description->chunk, work->extent);
  found->offset = topk_flat_index(rank, description->chunk, in_chunk) * size;
  found->to = work->to + topk_flat_index(rank, work->extent, in_box) * size;
}

/* Fails for a chunk that is unwritten, oversized or unreadable, which H5Dread then deals with. */
static bool fetch_raw(const topk_dataset *dataset, const topk_box *chunk, topk_raw_chunk *raw) {
  hsize_t start[TOPK_MAX_RANK], size = 0;
  topk_to_sizes(dataset->description.rank, chunk->start, start);
  topk_hdf5_lock();
  bool is_fetched = H5Dget_chunk_storage_size(dataset->id, start, &size) >= 0 && size > 0 &&
                    size <= (hsize_t)raw->capacity;
#if H5_VERSION_GE(2, 0, 0)
  size_t room = (size_t)raw->capacity;
  is_fetched = is_fetched && H5Dread_chunk2(dataset->id, H5P_DEFAULT, start, &raw->skipped,
                                            raw->data, &room) >= 0;
#else
  is_fetched =
      is_fetched && H5Dread_chunk(dataset->id, H5P_DEFAULT, start, &raw->skipped, raw->data) >= 0;
#endif
  topk_hdf5_unlock();
  raw->bytes = (int64_t)size;
  return is_fetched;
}

static const char wrong_size[] = "it has the wrong size";

static bool blame_chunk(const topk_dataset *dataset, const topk_box *chunk, const char *fault,
                        topk_message *error) {
  topk_name_box(dataset, chunk, error);
  topk_message_add(error, "the chunk is damaged (%s); copy or write the file again", fault);
  return false;
}

/* Undoing filters may leave the chunk in the reader's scratch buffer, so the two may swap. */
static bool load(topk_reader *reader, const topk_box *chunk, void **data, topk_message *error) {
  topk_dataset *dataset = reader->dataset;
  const topk_description *description = &dataset->description;
  topk_raw_chunk raw = {.data = *data,
                        .spare = reader->scratch,
                        .capacity = topk_filter_buffer_bytes(description->chunk_bytes)};
  if (!dataset->reads_raw_chunks || !fetch_raw(dataset, chunk, &raw))
    return topk_h5dread(dataset, chunk, *data, description->chunk, error);
  if (dataset->has_unfiltered_edges && topk_product(description->rank, chunk->count) <
                                           topk_product(description->rank, description->chunk))
    raw.skipped = UINT32_MAX;
  const char *fault = topk_undo_filters(&dataset->filters, reader->inflater, &raw);
  *data = raw.data;
  reader->scratch = raw.spare;
  if (!fault && raw.bytes != description->chunk_bytes)
    fault = wrong_size;
  return !fault || blame_chunk(dataset, chunk, fault, error);
}

/* Reads from an unfiltered chunk where it lies in the file. */
static bool read_in_place(const order *work, const piece *part) {
  topk_dataset *dataset = work->reader->dataset;
  int64_t address = dataset->addresses[part->number];
  if (address == 0) {
    hsize_t start[TOPK_MAX_RANK], size = 0;
    haddr_t found = HADDR_UNDEF;
    unsigned skipped;
    topk_to_sizes(dataset->description.rank, part->chunk.start, start);
    topk_hdf5_lock();
    const herr_t status = H5Dget_chunk_info_by_coord(dataset->id, start, &skipped, &found, &size);
    topk_hdf5_unlock();
    address = topk_chunk_address(&dataset->description, found, status < 0 ? 0 : size);
    dataset->addresses[part->number] = address;
  }
  if (address == TOPK_WRONG_SIZE)
    return blame_chunk(dataset, &part->chunk, wrong_size, work->error);
  return address == TOPK_NO_ADDRESS
             ? topk_h5dread(dataset, &part->wanted, part->to, work->extent, work->error)
             : topk_pread_runs(work->reader, &part->runs, address + part->offset, part->to,
                               work->error);
}

typedef enum outcome { DONE, BUSY, FAILED } outcome;

static outcome read_piece(const order *work, int64_t nth, bool waits) {
  topk_dataset *dataset = work->reader->dataset;
  piece part;
  find_piece(work, nth, &part);
  if (dataset->addresses)
    return read_in_place(work, &part) ? DONE : FAILED;
  topk_cached *entry;
  switch (topk_cache_take(dataset->cache, part.number, waits, &entry)) {
  case TOPK_CACHE_BUSY:
    return BUSY;
  case TOPK_CACHE_NO_MEMORY:
    topk_name_box(dataset, &part.chunk, work->error);
    topk_message_add(work->error, "out of host memory for a chunk");
    return FAILED;
  case TOPK_CACHE_MISS:
    if (!load(work->reader, &part.chunk, &entry->data, work->error)) {
      topk_cache_abandon(dataset->cache, entry);
      return FAILED;
    }
    topk_cache_publish(dataset->cache, entry,
                       topk_product(dataset->description.rank, part.chunk.count));
    break;
  case TOPK_CACHE_HIT:
    break;
  }
  topk_copy_runs(&part.runs, part.runs.levels, (const char *)entry->data + part.offset, part.to);
  topk_cache_give_back(dataset->cache, entry,
                       topk_product(dataset->description.rank, part.wanted.count));
  return DONE;
}

bool topk_read_chunks(topk_reader *reader, const topk_box *box, char *to, const int64_t *extent,
                      topk_message *error) {
  const topk_description *description = &reader->dataset->description;
  topk_box grid;
  const order work = {reader, box, to, extent, &grid, error};
  for (int d = 0; d < description->rank; d++) {
    grid.start[d] = box->start[d] / description->chunk[d];
    grid.count[d] =
        topk_ceil_div(box->start[d] + box->count[d], description->chunk[d]) - grid.start[d];
  }
  /* A chunk that another thread is decoding is put off, so that threads in the same band of chunks
   * share the work instead of queueing behind each one. */
  const int64_t chunks = topk_product(description->rank, grid.count);
  int64_t put_off[MOST_PUT_OFF], first = 0, end = 0;
  for (int64_t nth = 0; nth < chunks || first < end;) {
    const bool waits = nth == chunks || end - first == MOST_PUT_OFF;
    const int64_t next = waits ? put_off[first++ % MOST_PUT_OFF] : nth++;
    const outcome result = read_piece(&work, next, waits);
    if (result == FAILED)
      return false;
    if (result == BUSY)
      put_off[end++ % MOST_PUT_OFF] = next;
  }
  return true;
}
