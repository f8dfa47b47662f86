#include "boxes.h"

#include "chunks.h"
#include "h5dread.h"
#include "pread.h"

/* This is the state of reading the part of a box that one mapping supplies. */
typedef struct mapped_read {
  topk_buffers *buffers;
  const topk_storage *storage;
  const topk_mapping *mapping;
  const topk_box *box;
  const int64_t *strides;
  topk_box source_box;
  int64_t source_strides[TOPK_MAX_DIMENSIONS];
  topk_message *error;
} mapped_read;

/* This cuts dimension d and those after it into ranges that have no gap in either dataset. */
static bool read_ranges(mapped_read *read, int d, char *to) {
  const topk_mapping *mapping = read->mapping;
  if (d == read->storage->dimensions)
    return topk_read_box(read->buffers, mapping->source, &read->source_box,
                         (topk_box_destination){to, read->source_strides}, read->error);
  const topk_slice *slice = &mapping->slices[d];
  const int e = slice->source_dimension;
  const int64_t start = read->box->start[d],
                step = read->strides[d] * mapping->source->element_size;
  const int64_t end = topk_slice_count_before(slice, start + read->box->count[d]);
  for (int64_t nth = topk_slice_count_before(slice, start), length = 1; nth < end; nth += length) {
    if (e >= 0) {
      const topk_slice *source = &mapping->source_slices[e];
      length = topk_min(end - nth, topk_min(slice->block - nth % slice->block,
                                            source->block - nth % source->block));
      read->source_box.start[e] = topk_slice_index(source, nth);
      read->source_box.count[e] = length;
      read->source_strides[e] = read->strides[d];
    }
    if (!read_ranges(read, d + 1, to + (topk_slice_index(slice, nth) - start) * step))
      return false;
  }
  return true;
}

static bool read_mapping(mapped_read *read, char *to) {
  const topk_mapping *mapping = read->mapping;
  const topk_box *box = read->box;
  for (int d = 0; d < read->storage->dimensions; d++)
    if (topk_slice_count_before(&mapping->slices[d], box->start[d]) ==
        topk_slice_count_before(&mapping->slices[d], box->start[d] + box->count[d]))
      return true;
  if (mapping->selection)
    return topk_h5dread_mapping(read->storage, mapping, box, read->buffers->marks_gaps,
                                (topk_box_destination){to, read->strides}, read->error);
  for (int e = 0; e < mapping->source->dimensions; e++) {
    read->source_box.start[e] = mapping->source_slices[e].start;
    read->source_box.count[e] = read->source_strides[e] = 1;
  }
  return read_ranges(read, 0, to);
}

/* This counts the sorted mappings that begin at the index or before it. */
static int64_t count_begun(const topk_storage *storage, int64_t index) {
  int64_t low = 0, high = storage->mapping_count;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (storage->mappings[middle].slices[storage->sorted_dimension].start <= index)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool read_mapped(topk_buffers *buffers, const topk_storage *storage, const topk_box *box,
                        topk_box_destination to, topk_message *error) {
  const int d = storage->sorted_dimension;
  /* Where H5Dread meets a gap in a source with no fill value, it leaves the buffer as it was. */
  if (storage->reaches_gaps || d < 0)
    topk_fill_box(storage->dimensions, box->count,
                  buffers->marks_gaps ? &TOPK_GAP_MARK : &storage->fill, storage->element_size,
                  to.data, to.strides);
  const int64_t first = d < 0 ? 0 : topk_max(count_begun(storage, box->start[d]) - 1, 0);
  const int64_t end =
      d < 0 ? storage->mapping_count : count_begun(storage, box->start[d] + box->count[d] - 1);
  mapped_read read = {
      .buffers = buffers, .storage = storage, .box = box, .strides = to.strides, .error = error};
  /* Threads that need the same compressed sources begin at different ones, so that they share the
   * decoding. The golden ratio spreads any number of them. Unsorted mappings must keep their order.
   */
  const int64_t count = end - first;
  const int64_t skipped = d < 0 ? 0 : buffers->number * 618 % 1000 * count / 1000;
  for (int64_t i = 0; i < count; i++) {
    read.mapping = &storage->mappings[first + (skipped + i) % count];
    if (!read_mapping(&read, to.data))
      return false;
  }
  return true;
}

bool topk_read_box(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                   topk_box_destination to, topk_message *error) {
  if (storage->layout == TOPK_LAYOUT_MAPPED)
    return read_mapped(buffers, storage, box, to, error);
  if (buffers->marks_gaps) {
    topk_fill_box(storage->dimensions, box->count, &(uint64_t){0}, storage->element_size, to.data,
                  to.strides);
    if (!storage->has_gaps)
      return true;
  }
  if (storage->layout == TOPK_LAYOUT_CHUNKED)
    return topk_read_chunks(buffers, storage, box, to, error);
  if (storage->layout == TOPK_LAYOUT_OTHER)
    return topk_h5dread(storage, box, to, error);
  const int dimensions = storage->dimensions, size = storage->element_size;
  const topk_runs runs =
      topk_plan_strided_runs(dimensions, size, box->count, storage->shape, to.strides);
  const int64_t first = topk_flat_index(dimensions, storage->shape, box->start);
  if (storage->layout == TOPK_LAYOUT_CONTIGUOUS)
    return topk_pread_runs(buffers, storage, &runs, storage->offset + first * size, to.data, error);
  topk_copy_runs(&runs, runs.levels, storage->elements + first * size, to.data);
  return true;
}
