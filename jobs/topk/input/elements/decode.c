#include "decode.h"

static void decode_each(const topk_decoding *how, int64_t first, int64_t end, const void *stored,
                        void *to, topk_findings *found) {
  const topk_encoding *encoding = how->encoding;
  for (int64_t at = first; at < end; at++) {
    const long double value = topk_stored_value(encoding, topk_stored_bits(encoding, stored, at));
    const bool is_masked = encoding->is_masked && topk_is_missing(encoding, value);
    const double real = is_masked ? how->masked_value : topk_unpacked(encoding, value);
    found->has_masked |= is_masked;
    found->masked_nans += is_masked && isnan(value);
    found->has_inexact |= !is_masked && islessgreater(value, (double)value);
    /* An element keeps its own precision when it is read as a wider type. */
    topk_store(to, how->type, at, encoding->decoded_type == TOPK_F64 ? real : (float)real);
  }
}

/* Most netCDF variables are native floats that need only their masks, which vectors apply at the
 * speed of reading. The function returns how many elements it has done. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define DEFINE_MASKING(name, real, integer)                                                        \
  static int64_t name(const topk_decoding *how, int64_t count, const real *stored, real *to,       \
                      topk_findings *found) {                                                      \
    typedef real reals __attribute__((vector_size(16)));                                           \
    typedef integer flags __attribute__((vector_size(16)));                                        \
    enum { LANES = sizeof(reals) / sizeof(real) };                                                 \
    const topk_encoding *encoding = how->encoding;                                                 \
    const int intervals = encoding->missing_count;                                                 \
    const reals zero = {0}, least = (real)encoding->valid.low - zero,                              \
                most = (real)encoding->valid.high - zero;                                          \
    reals low[TOPK_MAX_MISSING_VALUES], high[TOPK_MAX_MISSING_VALUES];                             \
    for (int i = 0; i < intervals; i++) {                                                          \
      low[i] = (real)encoding->missing[i].low - zero;                                              \
      high[i] = (real)encoding->missing[i].high - zero;                                            \
    }                                                                                              \
    const flags masked = (flags)((real)how->masked_value - zero);                                  \
    const flags masks_nans = (flags){0} - (integer)encoding->masks_nans;                           \
    flags any = {0}, nans = {0};                                                                   \
    for (int64_t at = 0; at + LANES <= count; at += LANES) {                                       \
      reals x;                                                                                     \
      memcpy(&x, stored + at, sizeof x);                                                           \
      const flags is_nan = masks_nans & ~(x <= INFINITY);                                          \
      flags is_masked = is_nan | (x < least) | (x > most);                                         \
      for (int i = 0; i < intervals; i++)                                                          \
        is_masked |= (x >= low[i]) & (x <= high[i]);                                               \
      const flags result = (is_masked & masked) | (~is_masked & (flags)x);                         \
      memcpy(to + at, &result, sizeof result);                                                     \
      any |= is_masked;                                                                            \
      nans -= is_nan;                                                                              \
    }                                                                                              \
    for (int lane = 0; lane < LANES; lane++) {                                                     \
      found->has_masked |= any[lane] != 0;                                                         \
      found->masked_nans += nans[lane];                                                            \
    }                                                                                              \
    return count - count % LANES;                                                                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_MASKING(mask_floats, float, int32_t)
DEFINE_MASKING(mask_doubles, double, int64_t)

topk_findings topk_decode(const topk_decoding *how, int64_t count, const void *stored, void *to) {
  const topk_encoding *encoding = how->encoding;
  topk_findings found = {0};
  int64_t done = 0;
  if (encoding->kind == TOPK_KIND_IEEE && !encoding->is_scaled && !encoding->swaps_bytes) {
    if (encoding->size == 4 && how->type == TOPK_F32)
      done = mask_floats(how, count, stored, to, &found);
    if (encoding->size == 8 && how->type == TOPK_F64)
      done = mask_doubles(how, count, stored, to, &found);
  }
  decode_each(how, done, count, stored, to, &found);
  return found;
}

void topk_fill_table(const topk_decoding *how, void *table) {
  const int size = how->encoding->size;
  for (int64_t code = 0; code < topk_table_entries(how->encoding); code++) {
    const uint16_t two = (uint16_t)code;
    const uint8_t one = (uint8_t)code;
    topk_decode(how, 1, size == 1 ? (const void *)&one : &two,
                (char *)table + code * topk_type_size(how->type));
  }
}

/* The sizes are constants wherever this is inlined. */
static inline void look_up(int from_size, size_t to_size, const char *table, int64_t count,
                           const void *stored, char *to) {
  for (int64_t at = 0; at < count; at++) {
    const size_t code =
        from_size == 1 ? ((const uint8_t *)stored)[at] : ((const uint16_t *)stored)[at];
    memcpy(to + (size_t)at * to_size, table + code * to_size, to_size);
  }
}

void topk_decode_by_table(const topk_decoding *how, const void *table, int64_t count,
                          const void *stored, void *to) {
  const int size = how->encoding->size;
  if (how->type == TOPK_F64)
    look_up(size, 8, table, count, stored, to);
  else if (how->type == TOPK_F32)
    look_up(size, 4, table, count, stored, to);
  else
    look_up(size, 2, table, count, stored, to);
}
