/* An estimate samples a row at these places. The test that misleads it compiles this as C. */
#ifndef TOPK_BASE_SAMPLE_PLACES_H
#define TOPK_BASE_SAMPLE_PLACES_H

#include "common/element.h"

/* A sample has from 2^12 to 2^15 places. A larger one takes longer than it saves. */
enum { TOPK_LEAST_SAMPLE_BITS = 12, TOPK_MOST_SAMPLE_BITS = 15 };

/* Returns a pseudo-random place in one of 2^bits equal parts of the places. */
TOPK_SHARED uint32_t topk_sample_place(uint32_t part, int bits, uint32_t places) {
  const uint32_t fraction = part << (32 - bits) | part * part * 0x9e3779b9U >> bits;
  return (uint32_t)((uint64_t)fraction * places >> 32);
}

#endif
