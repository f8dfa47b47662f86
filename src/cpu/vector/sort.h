/* These functions sort columns stably by falling key. */
#ifndef TOPK_VECTOR_SORT_H
#define TOPK_VECTOR_SORT_H

#include "keys.h"

enum { MAX_COUNTED = BY_REAL(12, 24) * LANES, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* Both arrays are aligned, with room for a vector past their end. */
typedef struct shortlist {
  key *keys;
  uint32_t *columns;
} shortlist;

/* Puts some lanes of a vector of consecutive columns in a list, from `at` on. */
INLINE void append_lanes(shortlist list, int64_t at, unsigned lanes, keys of, uint32_t first) {
#if VECTOR_BYTES == 64 && REAL_BYTES == 4
  const x86_keys columns = (x86_keys)((words)lane_numbers() + first);
  _mm512_storeu_si512(list.keys + at, _mm512_maskz_compress_epi32((__mmask16)lanes, (x86_keys)of));
  _mm512_storeu_si512(list.columns + at, _mm512_maskz_compress_epi32((__mmask16)lanes, columns));
#else
  for (; lanes; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    list.keys[at] = of[lane];
    list.columns[at++] = first + (uint32_t)lane;
  }
#endif
}

/* Places each column by counting those that precede it. That is quadratic, but has no branch to
 * mispredict. */
INLINE void sort_by_counting(shortlist from, uint32_t *sorted, int64_t count) {
  for (int64_t first = 0; first < count; first += LANES) {
    const int64_t end = topk_min(first + LANES, count);
    const keys own =
        choose(lane_numbers() < (key)(end - first), *(keys *)&from.keys[first], (keys){0});
    keys places = {0};
    for (int64_t at = 0; at < first; at++)
      places -= from.keys[at] > own - 1;
    for (int64_t at = first; at < end; at++)
      places -= precedes(all_keys(from.keys[at]), all_keys((key)(at - first)), own, lane_numbers());
    for (int64_t at = end; at < count; at++)
      places -= from.keys[at] > own;
    for (int64_t at = first; at < end; at++)
      sorted[places[at - first]] = from.columns[at];
  }
}

INLINE void sort_by_digit(shortlist from, shortlist to, int64_t count, key peak, int shift) {
  uint32_t starts[DIGITS] = {0};
  for (int64_t at = 0; at < count; at++)
    starts[((word)peak - (word)from.keys[at]) >> shift & (DIGITS - 1)]++;
  for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
    const uint32_t these = starts[digit];
    starts[digit] = total;
    total += these;
  }
  for (int64_t at = 0; at < count; at++) {
    const uint32_t place = starts[((word)peak - (word)from.keys[at]) >> shift & (DIGITS - 1)]++;
    to.keys[place] = from.keys[at];
    to.columns[place] = from.columns[at];
  }
}

/* Sorts columns whose keys lie from the threshold to the peak, and returns whichever list holds the
 * result. */
static shortlist sort_shortlist(shortlist list, shortlist spare, int64_t count, key threshold,
                                key peak, int unused_bits) {
  if (count <= MAX_COUNTED) {
    sort_by_counting(list, spare.columns, count);
    return spare;
  }
  const word range = (word)peak - (word)threshold;
  for (int shift = unused_bits; shift < REAL_BITS && range >> shift; shift += DIGIT_BITS) {
    const shortlist sorted = spare;
    sort_by_digit(list, sorted, count, peak, shift);
    spare = list;
    list = sorted;
  }
  return list;
}

#endif
