/* Where an estimate samples a row. Compiled as C too, for the test that misleads it. */
#ifndef TOPK_SAMPLE_PLACES_H
#define TOPK_SAMPLE_PLACES_H

#include "element.h"

/* A sample has from 2^12 to 2^15 places. A larger one takes longer than it saves. */
enum { TOPK_LEAST_SAMPLE_BITS = 12, TOPK_MOST_SAMPLE_BITS = 15 };

/* A place, as if at random, in one of 2^bits equal parts of so many. */
TOPK_SHARED uint32_t topk_sample_place(uint32_t part, int bits, uint32_t places) {
  const uint32_t fraction = part << (32 - bits) | part * part * 0x9e3779b9U >> bits;
  return (uint32_t)((uint64_t)fraction * places >> 32);
}

#endif
