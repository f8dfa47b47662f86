#include "chunks.h"

#include "h5dread.h"
#include "hdf5/library.h"
#include "pread.h"

enum { MOST_DEFERRED = 64 };

typedef struct chunked_read {
  topk_buffers *buffers;
  topk_storage *storage;
  const topk_box *box;
  topk_box_destination to;
  topk_box grid; /* The box touches these chunks. */
  topk_message *error;
} chunked_read;

/* This describes a chunk, and the part of it that is wanted. */
typedef struct chunk_part {
  int64_t number; /* Chunks are numbered in C order. */
  topk_box chunk; /* It is cut at the dataset's edges. */
  topk_box wanted;
  topk_runs runs;
  int64_t offset; /* The first run begins here in the chunk. */
  topk_box_destination to;
} chunk_part;

static void find_part(const chunked_read *read, int64_t nth, chunk_part *part) {
  const topk_storage *storage = read->storage;
  const topk_box *box = read->box;
  const int dimensions = storage->dimensions, size = storage->element_size;
  int64_t in_chunk[TOPK_MAX_DIMENSIONS], chunks_below = 1;
  part->number = 0;
  part->to = read->to;
  for (int d = dimensions; d-- > 0; nth /= read->grid.count[d]) {
    const int64_t place = read->grid.start[d] + nth % read->grid.count[d];
    const int64_t start = place * storage->chunk[d];
    const int64_t end = topk_min(start + storage->chunk[d], storage->shape[d]);
    const int64_t first = topk_max(start, box->start[d]);
    part->chunk.start[d] = start;
    part->chunk.count[d] = end - start;
    in_chunk[d] = first - start;
    part->to.data += (first - box->start[d]) * read->to.strides[d] * size;
    part->wanted.start[d] = first;
    part->wanted.count[d] = topk_min(end, box->start[d] + box->count[d]) - first;
    part->number += place * chunks_below;
    chunks_below *= topk_ceil_div(storage->shape[d], storage->chunk[d]);
  }
  part->runs = topk_plan_strided_runs(dimensions, size, part->wanted.count, storage->chunk,
                                      read->to.strides);
  part->offset = topk_flat_index(dimensions, storage->chunk, in_chunk) * size;
}

/* This fetches a chunk's stored bytes. It fails for one that is unwritten, oversized or unreadable,
 * which H5Dread then deals with. */
static bool fetch_raw(const chunked_read *read, const chunk_part *part, topk_raw_chunk *raw) {
  topk_storage *storage = read->storage;
  if (storage->chunks) {
    const topk_stored_chunk *stored = &storage->chunks[part->number];
    raw->bytes = stored->bytes;
    raw->skipped = stored->skipped;
    return stored->address && raw->bytes <= raw->capacity &&
           topk_pread_runs(read->buffers, storage, &(topk_runs){.bytes = raw->bytes},
                           stored->address, raw->data, read->error);
  }
  hsize_t start[TOPK_MAX_DIMENSIONS], size = 0;
  topk_to_sizes(storage->dimensions, part->chunk.start, start);
  topk_hdf5_lock();
  bool is_fetched = topk_storage_reopen(storage, read->error) &&
                    H5Dget_chunk_storage_size(storage->id, start, &size) >= 0 && size > 0 &&
                    size <= (hsize_t)raw->capacity;
#if H5_VERSION_GE(2, 0, 0)
  size_t room = (size_t)raw->capacity;
  is_fetched = is_fetched && H5Dread_chunk2(storage->id, H5P_DEFAULT, start, &raw->skipped,
                                            raw->data, &room) >= 0;
#else
  is_fetched =
      is_fetched && H5Dread_chunk(storage->id, H5P_DEFAULT, start, &raw->skipped, raw->data) >= 0;
#endif
  topk_hdf5_unlock();
  raw->bytes = (int64_t)size;
  return is_fetched;
}

static const char wrong_size[] = "it has the wrong size";

static bool refuse_chunk(const chunked_read *read, const topk_box *chunk, const char *damage) {
  topk_name_box(read->storage, chunk, read->error);
  topk_message_add(read->error, "the chunk is damaged (%s); copy or write the file again", damage);
  return false;
}

/* This decodes a whole chunk into `data`. Undoing filters may leave it in the spare buffer, so the
 * two may swap. */
static bool load(const chunked_read *read, const chunk_part *part, void **data) {
  const topk_box *chunk = &part->chunk;
  topk_storage *storage = read->storage;
  const int dimensions = storage->dimensions;
  topk_raw_chunk raw = {.data = *data,
                        .spare = read->buffers->spare,
                        .capacity = topk_filter_buffer_bytes(topk_chunk_bytes(storage))};
  if (!storage->reads_raw_chunks || !fetch_raw(read, part, &raw)) {
    int64_t strides[TOPK_MAX_DIMENSIONS];
    topk_strides_of(dimensions, storage->chunk, strides);
    return topk_h5dread(storage, chunk, (topk_box_destination){*data, strides}, read->error);
  }
  if (storage->has_unfiltered_edges &&
      topk_product(dimensions, chunk->count) < topk_product(dimensions, storage->chunk))
    raw.skipped = UINT32_MAX;
  const char *damage = topk_undo_filters(&storage->filters, read->buffers->inflater, &raw);
  *data = raw.data;
  read->buffers->spare = raw.spare;
  if (!damage && raw.bytes != topk_chunk_bytes(storage))
    damage = wrong_size;
  return !damage || refuse_chunk(read, chunk, damage);
}

/* This reads from an unfiltered chunk where it lies in the file. */
static bool read_in_place(const chunked_read *read, const chunk_part *part) {
  topk_storage *storage = read->storage;
  const topk_stored_chunk *stored = storage->chunks ? &storage->chunks[part->number] : NULL;
  if (!stored || !stored->address)
    return topk_h5dread(storage, &part->wanted, part->to, read->error);
  if (stored->bytes != topk_chunk_bytes(storage))
    return refuse_chunk(read, &part->chunk, wrong_size);
  return topk_pread_runs(read->buffers, storage, &part->runs, stored->address + part->offset,
                         part->to.data, read->error);
}

static bool mark_if_unwritten(const chunked_read *read, const chunk_part *part) {
  topk_storage *storage = read->storage;
  if (storage->chunks && storage->chunks[part->number].address)
    return true;
  hsize_t start[TOPK_MAX_DIMENSIONS], size = 0;
  topk_to_sizes(storage->dimensions, part->chunk.start, start);
  topk_hdf5_lock();
  const bool is_open = topk_storage_reopen(storage, read->error);
  if (is_open && (H5Dget_chunk_storage_size(storage->id, start, &size) < 0 || size == 0))
    topk_fill_box(storage->dimensions, part->wanted.count, &TOPK_GAP_MARK, storage->element_size,
                  part->to.data, part->to.strides);
  topk_hdf5_unlock();
  return is_open;
}

typedef enum outcome { DONE, BUSY, FAILED } outcome;

static outcome read_part(const chunked_read *read, int64_t nth, bool waits) {
  const topk_storage *storage = read->storage;
  topk_cache *cache = read->buffers->cache;
  chunk_part part = {0};
  find_part(read, nth, &part);
  if (read->buffers->marks_gaps)
    return mark_if_unwritten(read, &part) ? DONE : FAILED;
  if (!storage->is_cached)
    return read_in_place(read, &part) ? DONE : FAILED;
  topk_cached *entry;
  const topk_lookup found = topk_cache_take(cache, storage, part.number, waits, &entry);
  if (found == TOPK_CACHE_BUSY)
    return BUSY;
  if (found == TOPK_CACHE_NO_MEMORY) {
    topk_name_box(storage, &part.chunk, read->error);
    topk_message_add(read->error, "out of host memory for a chunk");
    return FAILED;
  }
  const bool ok = found == TOPK_CACHE_HIT || load(read, &part, &entry->data);
  if (found == TOPK_CACHE_MISS)
    topk_cache_publish(cache, entry, ok ? topk_product(storage->dimensions, part.chunk.count) : 0);
  if (ok)
    topk_copy_runs(&part.runs, part.runs.levels, (const char *)entry->data + part.offset,
                   part.to.data);
  topk_cache_give_back(cache, entry, topk_product(storage->dimensions, part.wanted.count));
  return ok ? DONE : FAILED;
}

bool topk_read_chunks(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                      topk_box_destination to, topk_message *error) {
  chunked_read read = {
      .buffers = buffers, .storage = storage, .box = box, .to = to, .error = error};
  for (int d = 0; d < storage->dimensions; d++) {
    read.grid.start[d] = box->start[d] / storage->chunk[d];
    read.grid.count[d] =
        topk_ceil_div(box->start[d] + box->count[d], storage->chunk[d]) - read.grid.start[d];
  }
  /* A chunk that another thread is decoding is deferred, so that threads that need the same chunks
   * share the work instead of queueing behind each one. */
  const int64_t chunks = topk_product(storage->dimensions, read.grid.count);
  int64_t deferred[MOST_DEFERRED], first = 0, end = 0;
  for (int64_t nth = 0; nth < chunks || first < end;) {
    const bool waits = nth == chunks || end - first == MOST_DEFERRED;
    const int64_t next = waits ? deferred[first++ % MOST_DEFERRED] : nth++;
    const outcome result = read_part(&read, next, waits);
    if (result == FAILED)
      return false;
    if (result == BUSY)
      deferred[end++ % MOST_DEFERRED] = next;
  }
  return true;
}
