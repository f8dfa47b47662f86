/* This module draws the sample's numbers. Each depends on the seed and its position alone, so that
 * the layout and the number of threads change nothing. */
#ifndef TOPK_SAMPLE_VALUES_H
#define TOPK_SAMPLE_VALUES_H

#include "hdf5/formats.h"

enum { SAMPLE_CELLS = 1 << 16 };

typedef struct sample_values {
  const topk_format *format;
  uint64_t key;
  int64_t columns;
  bool has_labels;
  /* These edges cut the distribution into equally likely cells. */
  double edges[SAMPLE_CELLS + 1];
  uint16_t narrow_bits[SAMPLE_CELLS]; /* These are the cells' middles, in 1 or 2 bytes. */
} sample_values;

void sample_prepare(sample_values *values, const topk_format *format, uint64_t seed,
                    int64_t columns, bool has_labels);

int64_t sample_label(const sample_values *values, int64_t row);

/* This makes `count` stored elements in C order, from number `first` on. */
void sample_fill(const sample_values *values, int64_t first, int64_t count, void *to);

#endif
