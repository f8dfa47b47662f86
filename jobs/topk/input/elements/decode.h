/* This module turns stored elements into the reals that the library selects from. */
#ifndef TOPK_INPUT_ELEMENTS_DECODE_H
#define TOPK_INPUT_ELEMENTS_DECODE_H

#include "hdf5/encoding.h"

typedef struct topk_decoding {
  const topk_encoding *encoding;
  topk_type type;
  double masked_value;
} topk_decoding;

/* Findings say what decoding has met among the elements. */
typedef struct topk_findings {
  bool has_masked;
  bool has_inexact; /* Some integer that is not masked had to be rounded. */
  int64_t masked_nans;
} topk_findings;

/* The two arrays must not overlap. */
topk_findings topk_decode(const topk_decoding *how, int64_t count, const void *stored, void *to);

/* Elements of one or two bytes decode several times faster through a table of all their values,
 * which finds nothing. */
static inline int64_t topk_table_entries(const topk_encoding *encoding) {
  return encoding->size == 1 ? 1 << 8 : 1 << 16;
}
void topk_fill_table(const topk_decoding *how, void *table);
void topk_decode_by_table(const topk_decoding *how, const void *table, int64_t count,
                          const void *stored, void *to);

#endif
