/* This file has the functions of input.h that read decoded values: reals, whole numbers and
 * text. */
#include <stdlib.h>

#include "base/text.h"
#include "dataset.h"
#include "input.h"
#include "input/elements/decode.h"
#include "input/inspect/gaps.h"

/* Elements are decoded in place, through a copy of so many that stays in the first-level cache. */
enum { BLOCK = 2048 };

static topk_message name_in(const topk_reader *reader, const topk_overlap *overlap, int64_t at) {
  int64_t point[TOPK_MAX_DIMENSIONS] = {0};
  topk_point_in(reader->dataset->description.dimensions, &overlap->box, at, point);
  return topk_name_element(reader->dataset, point);
}

static bool refuse_masked(const topk_reader *reader, const topk_overlap *overlap, int64_t at,
                          topk_message *error) {
  return TOPK_COMPLAIN(error,
                       "%s is masked, but a linear layer needs all of its inputs and weights; "
                       "store a number there",
                       name_in(reader, overlap, at).text);
}

/* This puts `masked`, which has `size` bytes, in the place of each element that the file lacks. */
static bool mask_gaps(topk_reader *reader, const topk_overlap *overlap, const void *masked,
                      size_t size, char *to, topk_message *error) {
  const topk_segment *segment = overlap->segment;
  if (segment->gaps == TOPK_GAPS_READ)
    return true;
  char *marks = malloc((size_t)(overlap->count * segment->encoding.size));
  bool ok =
      marks ? topk_mark_gaps(reader, &overlap->box, marks, error)
            : TOPK_COMPLAIN(error, "out of host memory to read %s", reader->dataset->storage->name);
  for (int64_t at = 0; ok && at < overlap->count; at++) {
    if (!marks[at * segment->encoding.size])
      continue;
    if (segment->gaps == TOPK_GAPS_REFUSED)
      ok = TOPK_COMPLAIN(error, "%s has no source: %s", name_in(reader, overlap, at).text,
                         TOPK_UNWRITTEN_ADVICE);
    else if (reader->dataset->request.refuses_masked)
      ok = refuse_masked(reader, overlap, at, error);
    memcpy(to + (size_t)at * size, masked, size);
  }
  free(marks);
  return ok;
}

static bool is_refused(const topk_request *request, topk_findings found) {
  return (found.has_masked && request->refuses_masked) ||
         (found.has_inexact && request->refuses_inexact);
}

/* This names the first element of a block that is refused. The block starts at the overlap's
 * `first`. */
static bool refuse_block(const topk_reader *reader, const topk_overlap *overlap, int64_t first,
                         const topk_decoding *how, const char *block, topk_message *error) {
  for (int64_t at = 0;; at++) {
    double unused;
    const topk_findings found = topk_decode(how, 1, block + at * how->encoding->size, &unused);
    if (is_refused(&reader->dataset->request, found))
      return found.has_masked ? refuse_masked(reader, overlap, first + at, error)
                              : TOPK_COMPLAIN(error, "%s is " TOPK_INEXACT_ADVICE,
                                              name_in(reader, overlap, first + at).text);
  }
}

/* A table is worth making once as many elements as it has entries have come in one encoding. */
static bool wants_table(topk_reader *reader, const topk_decoding *how, int64_t count) {
  const topk_encoding *encoding = how->encoding;
  reader->streak = count + (reader->latest == encoding ? reader->streak : 0);
  reader->latest = encoding;
  return encoding->size <= 2 && reader->streak >= topk_table_entries(encoding) &&
         topk_needs_decoding(encoding) && !encoding->counts_nans &&
         !(encoding->is_masked && reader->dataset->request.refuses_masked);
}

static bool make_table(topk_reader *reader, const topk_decoding *how, topk_message *error) {
  if (reader->tabled.encoding == how->encoding && reader->tabled.type == how->type)
    return true;
  free(reader->table);
  reader->table = malloc((size_t)(topk_table_entries(how->encoding) * topk_type_size(how->type)));
  reader->tabled = reader->table ? *how : (topk_decoding){0};
  if (!reader->table)
    return topk_lacks_memory(reader->dataset->storage, error);
  topk_fill_table(how, reader->table);
  return true;
}

/* Elements that grow are read into the end of their room, so that decoding never overtakes them. */
static bool read_and_decode(topk_reader *reader, const topk_overlap *overlap,
                            const topk_decoding *how, char *to, topk_message *error) {
  const topk_encoding *encoding = how->encoding;
  const int64_t size = topk_type_size(how->type);
  char *stored = to + overlap->count * topk_max(size - encoding->size, 0);
  if (!topk_read_stored(reader, &overlap->box, stored, error))
    return false;
  if (!topk_needs_decoding(encoding) && how->type == encoding->decoded_type)
    return true;
  const bool uses_table = wants_table(reader, how, overlap->count);
  if (uses_table && !make_table(reader, how, error))
    return false;
  for (int64_t done = 0; done < overlap->count; done += BLOCK) {
    const int64_t count = topk_min(overlap->count - done, BLOCK);
    _Alignas(16) char block[BLOCK * sizeof(double)];
    memcpy(block, stored + done * encoding->size, (size_t)(count * encoding->size));
    if (uses_table) {
      topk_decode_by_table(how, reader->table, count, block, to + done * size);
      continue;
    }
    const topk_findings found = topk_decode(how, count, block, to + done * size);
    if (is_refused(&reader->dataset->request, found))
      return refuse_block(reader, overlap, done, how, block, error);
    reader->masked_nans += encoding->counts_nans * found.masked_nans;
  }
  return true;
}

bool topk_read_reals(topk_reader *reader, const topk_box *box, topk_type type, void *to,
                     topk_message *error) {
  const topk_request *request = &reader->dataset->request;
  const double masked_value = request->role == TOPK_ROLE_COORDINATE ? NAN
                              : request->smallest                   ? INFINITY
                                                                    : -INFINITY;
  union {
    uint16_t two;
    float four;
    double eight;
  } masked;
  topk_store(&masked, type, 0, masked_value);
  const int64_t size = topk_type_size(type);
  for (topk_overlap it = {0}; topk_next_overlap(&reader->dataset->description, box, &it);) {
    const topk_decoding how = {&it.segment->encoding, type, masked_value};
    char *first = (char *)to + it.first * size;
    if (!read_and_decode(reader, &it, &how, first, error) ||
        !mask_gaps(reader, &it, &masked, (size_t)size, first, error))
      return false;
  }
  return true;
}

int64_t topk_take_masked_nans(topk_reader *reader) {
  const int64_t count = reader->masked_nans;
  reader->masked_nans = 0;
  return count;
}

/* Elements grow in place, so they go from the end. */
static bool decode_integers(const topk_reader *reader, const topk_overlap *overlap, int64_t masked,
                            int64_t *to, topk_message *error) {
  const topk_encoding *encoding = &overlap->segment->encoding;
  const bool clips = reader->dataset->request.role == TOPK_ROLE_TARGETS;
  for (int64_t at = overlap->count - 1; at >= 0; at--) {
    const long double stored = topk_stored_value(encoding, topk_stored_bits(encoding, to, at));
    const long double value = encoding->is_scaled ? topk_unpacked(encoding, stored) : stored;
    if (encoding->is_masked && topk_is_missing(encoding, stored))
      to[at] = masked;
    else if (!isfinite(value) || value != floorl(value))
      return TOPK_COMPLAIN(error,
                           "%s is %.9Lg, but targets must be whole numbers; a negative one is "
                           "ignored, and so is a _FillValue",
                           name_in(reader, overlap, at).text, value);
    else if (value > INT64_MAX)
      to[at] = clips ? INT64_MAX : (int64_t)(uint64_t)value;
    else
      to[at] = value < INT64_MIN ? INT64_MIN : (int64_t)value;
  }
  return true;
}

bool topk_read_integers(topk_reader *reader, const topk_box *box, int64_t masked, int64_t *to,
                        topk_message *error) {
  for (topk_overlap it = {0}; topk_next_overlap(&reader->dataset->description, box, &it);)
    if (!topk_read_stored(reader, &it.box, to + it.first, error) ||
        !decode_integers(reader, &it, masked, to + it.first, error) ||
        !mask_gaps(reader, &it, &masked, sizeof masked, (char *)(to + it.first), error))
      return false;
  return true;
}

static bool read_overlap_texts(topk_reader *reader, const topk_overlap *overlap, char **to,
                               topk_message *error) {
  const size_t size = (size_t)overlap->segment->encoding.size;
  void *stored = calloc((size_t)overlap->count, size);
  const bool is_read = stored && topk_read_stored(reader, &overlap->box, stored, error);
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
