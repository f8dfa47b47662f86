/* Keys are integers that compare as their values do in the order. Both zeros share one key, as do
 * all NaNs. Kernels apply `magnitude` and `smallest` as they load x, so the larger key always comes
 * first. */
#ifndef TOPK_VECTOR_KEYS_H
#define TOPK_VECTOR_KEYS_H

#include "simd.h"

#define KEY_MAX BY_REAL(INT32_MAX, INT64_MAX)
#define KEY_INFINITY BY_REAL(0x7f800000, 0x7ff0000000000000)
#define KEY_NAN BY_REAL(0x7fc00000, 0x7ff8000000000000)
#define KEY_MASKED (-KEY_INFINITY)
#define KEY_NONE (-KEY_MAX) /* below that of any value */

/* Returns how many low bits are 0 in every key of a type. */
INLINE int unused_key_bits(topk_type type) {
  return type == TOPK_BF16 ? 16 : type == TOPK_F16 ? 13 : 0;
}

/* These masks clear each value's sign for `magnitude`, and then negate it for `smallest`. */
typedef struct signs {
  keys cleared;
  keys negated;
} signs;

INLINE signs flip_of(const topk_query *query) {
  return (signs){all_keys(query->magnitude ? ~KEY_MAX : 0),
                 all_keys(query->smallest ? ~KEY_MAX : 0)};
}

INLINE reals flipped(reals x, signs flip) {
  return (reals)(((keys)x & ~flip.cleared) ^ flip.negated);
}

/* Repeats a mask's high half in its low half, so that it applies to pairs of 16-bit elements. */
INLINE keys in_both_halves(keys high) { return high | (keys)((words)high >> 16); }

INLINE keys keys_of_numbers(reals x) {
  const keys is_negative = (keys)x < 0;
  return (((keys)x & KEY_MAX) ^ is_negative) - is_negative;
}

INLINE keys keys_of(reals x) {
  return choose(((keys)x & KEY_MAX) > KEY_INFINITY, all_keys(KEY_NAN), keys_of_numbers(x));
}

INLINE reals values_of(keys of) {
  const keys is_negative = of < 0;
  return (reals)(((of ^ is_negative) - is_negative) | (is_negative & ~KEY_MAX));
}

INLINE key highest_lane(keys of) {
  key highest = of[0];
  UNROLLED for (int lane = 1; lane < LANES; lane++) {
    highest = of[lane] > highest ? of[lane] : highest;
  }
  return highest;
}

INLINE int64_t sum_of_lanes(keys counts) {
  key sum = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) sum += counts[lane];
  return sum;
}

/* Gives -1 in each lane where the first key and position precede the other key and position. */
INLINE keys precedes(keys one, keys position, keys other, keys other_position) {
  return one > other + (position < other_position);
}

#endif
