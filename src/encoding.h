/* How stored elements become values: byte order, fp8, integers, packing and masks. Compiled as C
 * and as CUDA. */
#ifndef TOPK_ENCODING_H
#define TOPK_ENCODING_H

#include "element.h"

typedef enum topk_kind {
  TOPK_KIND_IEEE, /* f16, f32 or f64, by size */
  TOPK_KIND_BF16,
  TOPK_KIND_E4M3,
  TOPK_KIND_E5M2,
  TOPK_KIND_SIGNED,
  TOPK_KIND_UNSIGNED
} topk_kind;

enum { TOPK_MAX_MISSING_VALUES = 32 };

typedef struct topk_encoding {
  topk_kind kind;
  int size; /* of a stored element, in bytes */
  bool swaps_bytes;
  topk_type decoded_type;

  bool is_scaled;
  double scale;
  double offset;

  /* Masks test the stored value, before scaling. A NaN among the missing values matches NaNs. */
  bool is_masked;
  int missing_count;
  double missing[TOPK_MAX_MISSING_VALUES];
  double valid_min;
  double valid_max;
  double masked_value;
} topk_encoding;

/* An element's bits, in the host's byte order. */
TOPK_SHARED uint64_t topk_stored_bits(const topk_encoding *encoding, const void *stored,
                                      int64_t at) {
  const int size = encoding->size;
  const uint64_t bits = size == 1   ? ((const uint8_t *)stored)[at]
                        : size == 2 ? ((const uint16_t *)stored)[at]
                        : size == 4 ? ((const uint32_t *)stored)[at]
                                    : ((const uint64_t *)stored)[at];
  if (!encoding->swaps_bytes)
    return bits;
  uint64_t swapped = (bits & 0x00ff00ff00ff00ffU) << 8 | (bits >> 8 & 0x00ff00ff00ff00ffU);
  swapped = (swapped & 0x0000ffff0000ffffU) << 16 | (swapped >> 16 & 0x0000ffff0000ffffU);
  return (swapped << 32 | swapped >> 32) >> (64 - 8 * size);
}

TOPK_SHARED int64_t topk_signed_value(const topk_encoding *encoding, uint64_t bits) {
  const uint64_t sign = (uint64_t)1 << (8 * encoding->size - 1);
  return (int64_t)((bits ^ sign) - sign);
}

TOPK_SHARED double topk_stored_value(const topk_encoding *encoding, uint64_t bits) {
  switch (encoding->kind) {
  case TOPK_KIND_SIGNED:
    return (double)topk_signed_value(encoding, bits);
  case TOPK_KIND_UNSIGNED:
    return (double)bits;
  case TOPK_KIND_BF16:
    return (double)topk_widen_bf16((uint16_t)bits);
  case TOPK_KIND_E5M2:
    return (double)topk_widen_f16((uint16_t)(bits << 8));
  case TOPK_KIND_E4M3:
    /* In f16's fields the bias is 8 too large. There is no infinity, and one NaN of each sign. */
    if ((bits & 0x7f) == 0x7f)
      return (double)NAN;
    return 256 * (double)topk_widen_f16((uint16_t)((bits & 0x80) << 8 | (bits & 0x7f) << 7));
  default:
    break;
  }
  if (encoding->size == 2)
    return (double)topk_widen_f16((uint16_t)bits);
  if (encoding->size == 4)
    return (double)topk_float_of_bits((uint32_t)bits);
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

TOPK_SHARED bool topk_is_missing(const topk_encoding *encoding, double value) {
  bool missing = value < encoding->valid_min || value > encoding->valid_max;
  for (int i = 0; i < encoding->missing_count; i++)
    missing |= value == encoding->missing[i] || (isnan(value) && isnan(encoding->missing[i]));
  return missing;
}

TOPK_SHARED double topk_decoded_value(const topk_encoding *encoding, uint64_t bits) {
  const double value = topk_stored_value(encoding, bits);
  if (encoding->is_masked && topk_is_missing(encoding, value))
    return encoding->masked_value;
  return encoding->is_scaled ? fma(value, encoding->scale, encoding->offset) : value;
}

TOPK_SHARED void topk_decode_element(const topk_encoding *encoding, const void *stored,
                                     void *decoded, int64_t at) {
  topk_store(decoded, encoding->decoded_type, at,
             topk_decoded_value(encoding, topk_stored_bits(encoding, stored, at)));
}

#endif
