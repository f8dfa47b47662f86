/* An encoding says how a file stores its numbers: their kind and byte order, their packing, and
 * what is masked. */
#ifndef TOPK_HDF5_ENCODING_H
#define TOPK_HDF5_ENCODING_H

#include "common/element.h"

/* Fingerprints hold these numbers. */
typedef enum topk_kind {
  TOPK_KIND_IEEE, /* The size tells f16, f32 and f64 apart. */
  TOPK_KIND_BF16,
  TOPK_KIND_E4M3,
  TOPK_KIND_E5M2,
  TOPK_KIND_SIGNED,
  TOPK_KIND_UNSIGNED
} topk_kind;

enum { TOPK_MAX_MISSING_VALUES = 32 };

/* Both ends are included. A long double holds every 64-bit integer exactly. */
typedef struct topk_interval {
  long double low;
  long double high;
} topk_interval;

typedef struct topk_encoding {
  topk_kind kind;
  int size; /* A stored element has so many bytes. */
  bool swaps_bytes;
  topk_type decoded_type;

  bool is_scaled;
  double scale;
  double offset;

  /* Masks test the stored value, before scaling. A missing value is an interval, because its
   * attribute may be less precise than the data. */
  bool is_masked;
  bool masks_nans;
  bool counts_nans; /* They are masked although no attribute declares them. */
  int missing_count;
  topk_interval missing[TOPK_MAX_MISSING_VALUES];
  topk_interval valid;
} topk_encoding;

static inline bool topk_is_integer(const topk_encoding *encoding) {
  return encoding->kind == TOPK_KIND_SIGNED || encoding->kind == TOPK_KIND_UNSIGNED;
}

/* This tells whether float64 may be too narrow for an element. */
static inline bool topk_is_wide_integer(const topk_encoding *encoding) {
  return topk_is_integer(encoding) && encoding->size == 8;
}

/* This returns the narrowest type that holds every value of both exactly. */
static inline topk_type topk_type_that_holds(topk_type a, topk_type b) {
  return a == b || a == TOPK_F64 ? a : topk_real_type(b);
}

/* An element that needs no decoding is already stored as its decoded type. */
static inline bool topk_needs_decoding(const topk_encoding *encoding) {
  return topk_is_integer(encoding) || encoding->size == 1 || encoding->swaps_bytes ||
         encoding->is_scaled || encoding->is_masked;
}

/* This returns an element's bits, in the host's byte order. */
static inline uint64_t topk_stored_bits(const topk_encoding *encoding, const void *stored,
                                        int64_t at) {
  union {
    uint8_t one;
    uint16_t two;
    uint32_t four;
    uint64_t eight;
  } element;
  const int size = encoding->size;
  const char *from = (const char *)stored + at * size;
  const uint64_t bits = size == 1   ? (memcpy(&element, from, 1), element.one)
                        : size == 2 ? (memcpy(&element, from, 2), element.two)
                        : size == 4 ? (memcpy(&element, from, 4), element.four)
                                    : (memcpy(&element, from, 8), element.eight);
  return encoding->swaps_bytes ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

/* This returns the exact value of an element's bits, before scaling. */
static inline long double topk_stored_value(const topk_encoding *encoding, uint64_t bits) {
  const uint64_t sign = (uint64_t)1 << (8 * encoding->size - 1);
  double wide;
  switch (encoding->kind) {
  case TOPK_KIND_SIGNED:
    return (int64_t)((bits ^ sign) - sign);
  case TOPK_KIND_UNSIGNED:
    return bits;
  case TOPK_KIND_BF16:
    return topk_widen_bf16((uint16_t)bits);
  case TOPK_KIND_E5M2:
    return topk_widen_f16((uint16_t)(bits << 8));
  case TOPK_KIND_E4M3:
    /* In f16's fields the bias is 8 too large. There is no infinity, and one NaN of each sign. */
    return (bits & 0x7f) == 0x7f
               ? NAN
               : 256 * topk_widen_f16((uint16_t)((bits & 0x80) << 8 | (bits & 0x7f) << 7));
  default:
    memcpy(&wide, &bits, sizeof wide);
    return encoding->size == 2   ? topk_widen_f16((uint16_t)bits)
           : encoding->size == 4 ? topk_float_of_bits((uint32_t)bits)
                                 : wide;
  }
}

static inline bool topk_is_missing(const topk_encoding *encoding, long double stored) {
  if (isnan(stored))
    return encoding->masks_nans;
  bool is_missing = stored < encoding->valid.low || stored > encoding->valid.high;
  for (int i = 0; i < encoding->missing_count; i++)
    is_missing |= stored >= encoding->missing[i].low && stored <= encoding->missing[i].high;
  return is_missing;
}

static inline double topk_unpacked(const topk_encoding *encoding, long double stored) {
  return encoding->is_scaled ? fma((double)stored, encoding->scale, encoding->offset)
                             : (double)stored;
}

#endif
