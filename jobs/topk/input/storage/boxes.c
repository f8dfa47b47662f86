#include "boxes.h"

#include "chunks.h"
#include "h5dread.h"
#include "pread.h"

/* This reads the part of a box that one mapping supplies. */
static bool read_mapping(topk_buffers *buffers, const topk_storage *storage,
                         const topk_mapping *mapping, const topk_box *box, topk_destination to,
                         topk_message *error) {
  topk_box in_source;
  int64_t strides[TOPK_MAX_DIMENSIONS];
  for (int e = 0; e < mapping->source->dimensions; e++) {
    in_source.start[e] = mapping->source_ranges[e].start;
    in_source.count[e] = strides[e] = 1;
  }
  topk_destination part = {to.data, strides};
  for (int d = 0; d < storage->dimensions; d++) {
    const topk_range *range = &mapping->ranges[d];
    const int64_t first = topk_max(range->start, box->start[d]);
    const int64_t end = topk_min(range->start + range->length, box->start[d] + box->count[d]);
    if (first >= end)
      return true;
    part.data += (first - box->start[d]) * to.strides[d] * mapping->source->element_size;
    const int e = range->source_dimension;
    if (e >= 0) {
      in_source.start[e] += first - range->start;
      in_source.count[e] = end - first;
      strides[e] = to.strides[d];
    }
  }
  return mapping->selection
             ? topk_h5dread_mapping(storage, mapping, box, buffers->marks_gaps, to, error)
             : topk_read_box(buffers, mapping->source, &in_source, part, error);
}

/* This counts the sorted mappings that begin at the index or before it. */
static int64_t count_begun(const topk_storage *storage, int64_t index) {
  int64_t low = 0, high = storage->mapping_count;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (storage->mappings[middle].ranges[storage->sorted_dimension].start <= index)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool read_mapped(topk_buffers *buffers, const topk_storage *storage, const topk_box *box,
                        topk_destination to, topk_message *error) {
  const int d = storage->sorted_dimension;
  /* Where H5Dread meets a gap in a source with no fill value, it leaves the buffer as it was. */
  if (storage->reaches_gaps || d < 0)
    topk_fill_box(storage->dimensions, box->count,
                  buffers->marks_gaps ? &TOPK_GAP_MARK : &storage->fill, storage->element_size,
                  to.data, to.strides);
  const int64_t first = d < 0 ? 0 : topk_max(count_begun(storage, box->start[d]) - 1, 0);
  const int64_t end =
      d < 0 ? storage->mapping_count : count_begun(storage, box->start[d] + box->count[d] - 1);
  for (int64_t i = first; i < end; i++)
    if (!read_mapping(buffers, storage, &storage->mappings[i], box, to, error))
      return false;
  return true;
}

bool topk_read_box(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                   topk_destination to, topk_message *error) {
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
  return topk_pread_runs(buffers, storage, &runs, storage->offset + first * size, to.data, error);
}
