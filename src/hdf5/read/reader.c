/* The reading half of input.h. */
#include <stdlib.h>

#include "boxes.h"
#include "dataset.h"
#include "hdf5/text.h"
#include "input.h"
#include "pread.h"

struct topk_reader {
  topk_dataset *dataset;
  topk_buffers buffers;
};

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

void topk_reader_allow_mmap(topk_reader *reader) { reader->buffers.may_mmap = true; }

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

/* In place, so from the end when elements grow. */
static void decode_reals(const topk_encoding *encoding, topk_type type, int64_t count, char *to) {
  const int64_t size = topk_type_size(type);
  for (int64_t i = 0; i < count; i++) {
    const int64_t at = size > encoding->size ? count - 1 - i : i;
    double wide = topk_decoded_value(encoding, topk_copy_stored_bits(encoding, to, at));
    const float narrow = (float)wide;
    if (encoding->decoded_type != TOPK_F64)
      wide = (double)narrow;
    if (size == 2)
      memcpy(to + at * size, &(uint16_t){topk_narrow(wide, type)}, (size_t)size);
    else
      memcpy(to + at * size, type == TOPK_F64 ? (const void *)&wide : &narrow, (size_t)size);
  }
}

bool topk_read_reals(topk_reader *reader, const topk_box *box, topk_type type, void *to,
                     topk_message *error) {
  const topk_description *description = &reader->dataset->description;
  for (topk_overlap overlap = {0}; topk_next_overlap(description, box, &overlap);) {
    const topk_encoding *encoding = &overlap.segment->encoding;
    char *first = (char *)to + overlap.first * topk_type_size(type);
    if (!topk_read_stored(reader, &overlap.box, first, NULL, error))
      return false;
    if (description->needs_decoding || type != encoding->decoded_type)
      decode_reals(encoding, type, overlap.count, first);
  }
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

static bool decode_integers(const topk_dataset *dataset, const topk_overlap *overlap,
                            int64_t masked, int64_t *to, topk_message *error) {
  const topk_encoding *encoding = &overlap->segment->encoding;
  const bool clips = dataset->request.role == TOPK_ROLE_TARGETS;
  for (int64_t at = overlap->count - 1; at >= 0; at--) {
    const uint64_t bits = topk_copy_stored_bits(encoding, to, at);
    if (encoding->is_masked && topk_is_missing(encoding, topk_stored_value(encoding, bits))) {
      to[at] = masked;
    } else if (topk_is_integer(encoding) && !encoding->is_scaled) {
      to[at] = encoding->kind == TOPK_KIND_SIGNED ? topk_signed_value(encoding, bits)
               : clips && bits > INT64_MAX        ? INT64_MAX
                                                  : (int64_t)bits;
    } else {
      const double value = topk_decoded_value(encoding, bits);
      if (!isfinite(value) || value != floor(value)) {
        int64_t point[TOPK_MAX_DIMENSIONS] = {0};
        topk_point_in(dataset->description.dimensions, &overlap->box, at, point);
        return TOPK_COMPLAIN(error,
                             "%s is %.9g, but targets must be whole numbers; a negative one is "
                             "ignored, and so is a _FillValue",
                             topk_name_element(dataset, point).text, value);
      }
      to[at] = value >= 0x1p63 ? INT64_MAX : (int64_t)fmax(value, -0x1p63);
    }
  }
  return true;
}

bool topk_read_integers(topk_reader *reader, const topk_box *box, int64_t masked, int64_t *to,
                        topk_message *error) {
  const topk_dataset *dataset = reader->dataset;
  for (topk_overlap overlap = {0}; topk_next_overlap(&dataset->description, box, &overlap);)
    if (!topk_read_stored(reader, &overlap.box, to + overlap.first, NULL, error) ||
        !decode_integers(dataset, &overlap, masked, to + overlap.first, error))
      return false;
  return true;
}

static bool read_overlap_texts(topk_reader *reader, const topk_overlap *overlap, char **to,
                               topk_message *error) {
  const size_t size = (size_t)overlap->segment->encoding.size;
  void *stored = calloc((size_t)overlap->count, size);
  const bool is_read = stored && topk_read_stored(reader, &overlap->box, stored, NULL, error);
  bool has_memory = stored != NULL;
  topk_hdf5_lock();
  for (int64_t at = 0; stored && at < overlap->count; at++) {
    char *pointer = overlap->segment->holds_pointers ? ((char **)stored)[at] : NULL;
    const char *text = !overlap->segment->holds_pointers ? (char *)stored + (size_t)at * size
                       : pointer                         ? pointer
                                                         : "";
    const size_t room = 2 * strlen(text) + 1;
    if ((to[at] = malloc(room)))
      topk_copy_as_utf8(to[at], room, text);
    has_memory &= to[at] != NULL;
    H5free_memory(pointer);
  }
  topk_hdf5_unlock();
  free(stored);
  return has_memory ? is_read
                    : TOPK_COMPLAIN(error, "out of host memory to read %s",
                                    reader->dataset->storage->name);
}

bool topk_read_texts(topk_reader *reader, const topk_box *box, char **to, topk_message *error) {
  const topk_description *description = &reader->dataset->description;
  for (topk_overlap overlap = {0}; topk_next_overlap(description, box, &overlap);)
    if (!read_overlap_texts(reader, &overlap, to + overlap.first, error))
      return false;
  return true;
}
