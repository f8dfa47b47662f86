/* topk_decode_element over an array. It is slow while the encoding is a variable, so narrow
 * elements go through a table of its results, and wide floats through copies made for them. */
#include "context.h"
#include "encoding.h"
#include "operations.h"

enum { LEAST_USES_OF_AN_ENTRY = 2 };

static inline void look_up(int from_size, size_t to_size, const char *table, int64_t count,
                           const void *stored, char *decoded) {
  const topk_encoding raw = {.size = from_size};
  for (int64_t at = 0; at < count; at++)
    memcpy(decoded + (size_t)at * to_size, table + topk_stored_bits(&raw, stored, at) * to_size,
           to_size);
}

static topk_status decode_by_table(topk_context *context, const topk_encoding *encoding,
                                   int64_t count, const void *stored, void *decoded) {
  const int64_t codes = 1 << 8 * encoding->size, size = topk_type_size(encoding->decoded_type);
  void *table;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_BACKEND, codes * size, &table));
  for (int64_t code = 0; code < codes; code++) {
    const bool swaps = encoding->swaps_bytes && encoding->size == 2;
    const uint16_t bits = (uint16_t)(swaps ? code << 8 | code >> 8 : code);
    topk_store(table, encoding->decoded_type, code, topk_decoded_value(encoding, bits));
  }
  if (size == 2)
    look_up(encoding->size, 2, table, count, stored, decoded);
  else if (size == 4)
    look_up(encoding->size, 4, table, count, stored, decoded);
  else
    look_up(encoding->size, 8, table, count, stored, decoded);
  return TOPK_OK;
}

/* Most of netCDF is f32 with a fill value and no more. Returns how many elements it has decoded. */
static int64_t mask_fill_value(const topk_encoding *encoding, int64_t count, const float *stored,
                               float *decoded) {
  typedef float floats __attribute__((vector_size(16)));
  typedef int32_t words __attribute__((vector_size(16)));
  const float fill = (float)encoding->missing[0];
  if (encoding->swaps_bytes || !encoding->is_masked || encoding->valid_min > -(double)INFINITY ||
      encoding->valid_max < (double)INFINITY || islessgreater((double)fill, encoding->missing[0]))
    return 0;
  const words masked = (words)((float)encoding->masked_value - (floats){0});
  const words masks_nans = (words){0} - (isnan(fill) != 0);
  for (int64_t at = 0; at + 4 <= count; at += 4) {
    floats x;
    memcpy(&x, stored + at, sizeof x);
    const words is_missing = (x == fill) | (masks_nans & ~(x <= INFINITY));
    const words result = (is_missing & masked) | (~is_missing & (words)x);
    memcpy(decoded + at, &result, sizeof result);
  }
  return count - count % 4;
}

/* For f32 and f64 with the other byte order, or with one fill value. */
static inline void decode_floats(topk_type type, const topk_encoding *encoding, int64_t count,
                                 const void *stored, void *decoded) {
  const topk_encoding known = {.kind = TOPK_KIND_IEEE,
                               .size = (int)topk_type_size(type),
                               .swaps_bytes = encoding->swaps_bytes,
                               .decoded_type = type,
                               .is_masked = encoding->is_masked,
                               .missing_count = 1,
                               .missing = {encoding->missing[0]},
                               .valid_min = encoding->valid_min,
                               .valid_max = encoding->valid_max,
                               .masked_value = encoding->masked_value};
  for (int64_t at = type == TOPK_F32 ? mask_fill_value(encoding, count, stored, decoded) : 0;
       at < count; at++)
    topk_decode_element(&known, stored, decoded, at);
}

__attribute__((flatten)) topk_status topk_cpu_decode(topk_context *context,
                                                     const topk_encoding *encoding, int64_t count,
                                                     const void *stored, void *decoded) {
  const int size = encoding->size;
  if (size <= 2 && count >= LEAST_USES_OF_AN_ENTRY << 8 * size)
    return decode_by_table(context, encoding, count, stored, decoded);
  const bool is_plain_float = encoding->kind == TOPK_KIND_IEEE && !encoding->is_scaled &&
                              size == topk_type_size(encoding->decoded_type) &&
                              (!encoding->is_masked || encoding->missing_count == 1);
  if (is_plain_float && size == 4)
    decode_floats(TOPK_F32, encoding, count, stored, decoded);
  else if (is_plain_float && size == 8)
    decode_floats(TOPK_F64, encoding, count, stored, decoded);
  else
    for (int64_t at = 0; at < count; at++)
      topk_decode_element(encoding, stored, decoded, at);
  return TOPK_OK;
}
