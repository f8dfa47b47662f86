/* This file has the functions of input.h that read stored elements. */
#include <stdlib.h>

#include "dataset.h"
#include "input.h"
#include "input/storage/boxes.h"
#include "input/storage/pread.h"

bool topk_reader_open(topk_reader **made, topk_dataset *dataset, topk_message *error) {
  topk_reader *reader = *made = calloc(1, sizeof *reader);
  if (reader) {
    topk_buffers *buffers = &reader->buffers;
    reader->dataset = dataset;
    buffers->cache = dataset->cache;
    if (dataset->cache)
      buffers->number = topk_cache_add_readers(dataset->cache, 1);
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
  topk_pread_finish(buffers);
  if (buffers->cache)
    topk_cache_add_readers(buffers->cache, -1);
  if (buffers->inflater)
    topk_inflater_destroy(buffers->inflater);
  free(buffers->spare);
  free(buffers->staging);
  free(reader->table);
  free(reader);
}

bool topk_read_stored(topk_reader *reader, const topk_box *box, void *to, topk_message *error) {
  topk_storage *storage = reader->dataset->storage;
  for (int d = 0; d < storage->dimensions; d++)
    if (box->start[d] < 0 || box->count[d] < 0 ||
        box->count[d] > storage->shape[d] - box->start[d]) {
      topk_name_box(storage, box, error);
      topk_message_add(error, "that is out of range");
      return false;
    }
  if (topk_product(storage->dimensions, box->count) == 0)
    return true;
  int64_t strides[TOPK_MAX_DIMENSIONS];
  topk_strides_of(storage->dimensions, box->count, strides);
  return topk_read_box(&reader->buffers, storage, box, (topk_box_destination){to, strides}, error);
}

bool topk_mark_gaps(topk_reader *reader, const topk_box *box, void *to, topk_message *error) {
  reader->buffers.marks_gaps = true;
  const bool is_marked = topk_read_stored(reader, box, to, error);
  reader->buffers.marks_gaps = false;
  return is_marked;
}

static const topk_segment *segment_at(const topk_description *description, int64_t index) {
  int64_t low = 0, high = description->segment_count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    *(description->segments[middle].start <= index ? &low : &high) = middle;
  }
  return &description->segments[low];
}

bool topk_next_overlap(const topk_description *description, const topk_box *box,
                       topk_overlap *overlap) {
  const int64_t total = topk_product(description->dimensions, box->count);
  overlap->first += overlap->count;
  if (overlap->first == total)
    return false;
  overlap->box = *box;
  overlap->segment = description->segments;
  overlap->count = total;
  if (description->segment_count == 1)
    return true;
  const int64_t step = total / box->count[0], start = box->start[0] + overlap->first / step;
  int64_t end = box->start[0] + box->count[0];
  overlap->segment = segment_at(description, start);
  if (overlap->segment + 1 < description->segments + description->segment_count)
    end = topk_min(end, overlap->segment[1].start);
  overlap->box.start[0] = start;
  overlap->box.count[0] = end - start;
  overlap->count = (end - start) * step;
  return true;
}

topk_message topk_name_element(const topk_dataset *dataset, const int64_t *point) {
  const topk_storage *storage = dataset->storage;
  int64_t own[TOPK_MAX_DIMENSIONS] = {0};
  memcpy(own, point, (size_t)storage->dimensions * sizeof *own);
  if (dataset->is_joined && storage->mapping_count > 0) {
    const topk_mapping *mapping = &storage->mappings[storage->mapping_count - 1];
    while (mapping > storage->mappings && mapping->slices[0].start > point[0])
      mapping--;
    memset(own, 0, sizeof own);
    for (int d = 0; d < storage->dimensions; d++)
      if (mapping->slices[d].source_dimension >= 0)
        own[mapping->slices[d].source_dimension] = point[d] - mapping->slices[d].start;
    storage = mapping->source;
  }
  topk_message name;
  topk_message_set(&name, "%s[%s]%s", storage->path,
                   topk_describe_point(storage->dimensions, own).text,
                   storage->name + strlen(storage->path));
  return name;
}
