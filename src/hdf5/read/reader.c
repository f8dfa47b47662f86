/* Readers: checking a box, passing it to the dataset's method, and decoding on the host. */
#include <inttypes.h>
#include <stdlib.h>

#include "methods.h"

static bool undoes_filters(const topk_dataset *dataset) {
  return dataset->reads_raw_chunks && dataset->filters.count > 0;
}

int64_t topk_scratch_bytes(const topk_dataset *dataset) {
  if (dataset->descriptor >= 0)
    return TOPK_STAGING_BYTES;
  return undoes_filters(dataset) ? topk_filter_buffer_bytes(dataset->description.chunk_bytes) : 0;
}

bool topk_reader_open(topk_reader **reader, topk_dataset *dataset, topk_message *error) {
  topk_reader *made = *reader = calloc(1, sizeof *made);
  if (made) {
    made->dataset = dataset;
    if (dataset->cache)
      topk_cache_add_readers(dataset->cache, 1);
    made->scratch = malloc((size_t)topk_max(topk_scratch_bytes(dataset), 1));
    made->inflater = undoes_filters(dataset) ? topk_inflater_create() : NULL;
    if (made->scratch && (made->inflater || !undoes_filters(dataset)))
      return true;
  }
  topk_reader_close(made);
  *reader = NULL;
  return TOPK_COMPLAIN(error, "out of host memory to read %s", dataset->name.text);
}

void topk_reader_close(topk_reader *reader) {
  if (!reader)
    return;
  if (reader->dataset->cache)
    topk_cache_add_readers(reader->dataset->cache, -1);
  if (reader->inflater)
    topk_inflater_destroy(reader->inflater);
  free(reader->scratch);
  free(reader);
}

void topk_name_box(const topk_dataset *dataset, const topk_box *box, topk_message *error) {
  topk_message_set(error, "%s cannot be read at [", dataset->name.text);
  for (int d = 0; d < dataset->description.rank; d++)
    topk_message_add(error, "%s%" PRId64 ":%" PRId64, d ? ", " : "", box->start[d],
                     box->start[d] + box->count[d]);
  topk_message_add(error, "]: ");
}

bool topk_read_stored(topk_reader *reader, const topk_box *box, void *to, const int64_t *extent,
                      topk_message *error) {
  topk_dataset *dataset = reader->dataset;
  const topk_description *description = &dataset->description;
  const int rank = description->rank, size = description->encoding.size;
  extent = extent ? extent : box->count;
  for (int d = 0; d < rank; d++)
    if (box->start[d] < 0 || box->count[d] < 0 || box->count[d] > extent[d] ||
        box->count[d] > description->shape[d] - box->start[d]) {
      topk_name_box(dataset, box, error);
      topk_message_add(error, "that is out of range");
      return false;
    }
  if (topk_product(rank, box->count) == 0)
    return true;
  if (dataset->method == TOPK_READ_BY_CHUNKS)
    return topk_read_chunks(reader, box, to, extent, error);
  if (dataset->method == TOPK_READ_BY_H5DREAD)
    return topk_h5dread(dataset, box, to, extent, error);
  const topk_runs runs = topk_plan_runs(rank, size, box->count, description->shape, extent);
  const int64_t first = topk_flat_index(rank, description->shape, box->start);
  return topk_pread_runs(reader, &runs, dataset->offset + first * size, to, error);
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
  const int64_t count = topk_product(description->rank, box->count);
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
  for (int64_t at = topk_product(description->rank, box->count) - 1; at >= 0; at--) {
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
