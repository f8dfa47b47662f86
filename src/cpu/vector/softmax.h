/* These functions take the softmax's two sums, lane by lane. */
#ifndef TOPK_VECTOR_SOFTMAX_H
#define TOPK_VECTOR_SOFTMAX_H

#include "keys.h"

enum {
  /* A run of so many vectors is summed in their own type, and that sum is then added to a
   * double. */
  RUN = 64,
  EXPONENT_BIAS = BY_REAL(127, 1023),
  FRACTION_BITS = BY_REAL(23, 52)
};

typedef struct exponential {
  reals scale; /* turns x - peak into a power of two */
  reals floor; /* the x - peak at which that power is flushed to 0 */
} exponential;

/* These are the sums of e = exp((x - peak) / temperature), and of e * (x - peak). */
typedef struct lane_sums {
  double sum[LANES];
  double weighted[LANES];
} lane_sums;

INLINE exponential exponential_of(const topk_query *query) {
  return (exponential){all_reals((real)(M_LOG2E / query->temperature)),
                       all_reals((real)(-EXPONENT_BIAS * M_LN2 * query->temperature))};
}

/* Returns 2^f for |f| <= 1/2, interpolated at Chebyshev nodes. It is within 3e-7 in float and 1e-15
 * in double. */
INLINE reals power_of_two(reals f) {
#if REAL_BYTES == 4
  static const real terms[] = {0.00133813021F, 0.00966636837F, 0.0555038117F,
                               0.240223497F,   0.693147182F,   1};
#else
  static const real terms[] = {7.0709778709639567e-09,
                               1.0205905413768813e-07,
                               1.3215451633199157e-06,
                               1.5252672924850722e-05,
                               0.00015403530424776564,
                               0.0013333558200794592,
                               0.0096181291076186653,
                               0.05550410866465167,
                               0.24022650695910075,
                               0.69314718055994617,
                               1};
#endif
  reals power = all_reals(terms[0]);
  UNROLLED for (size_t i = 1; i < sizeof terms / sizeof *terms; i++) {
    power = multiply_add(power, f, all_reals(terms[i]));
  }
  return power;
}

INLINE void add_term(exponential by, reals x, reals peak, reals *sum, reals *weighted) {
  /* Adding this rounds to an integer, and leaves it in the low bits as a biased exponent. */
  const reals shifter = all_reals((real)((word)3 << (FRACTION_BITS - 1)) + EXPONENT_BIAS);
  const reals gap = max_reals(x - peak, by.floor);
  const reals shifted = multiply_add(gap, by.scale, shifter);
  const reals whole = (reals)((words)shifted << FRACTION_BITS);
  const reals fraction = power_of_two(multiply_add(gap, by.scale, shifter - shifted));
  *sum = multiply_add(whole, fraction, *sum);
  if (weighted)
    *weighted = multiply_add(whole * fraction, gap, *weighted);
}

INLINE void add_lanes(double *totals, reals terms) {
  for (int lane = 0; lane < LANES; lane++)
    totals[lane] += terms[lane];
}

/* This memory is prefetched during the sums, so that waiting for it overlaps the arithmetic. */
typedef struct upcoming {
  const char *data;
  int64_t step; /* in bytes, for each vector summed */
} upcoming;

INLINE void add_pairs(bool weighs, exponential by, const reals *x, int64_t count, reals peak,
                      upcoming next, lane_sums *sums) {
  reals sum[2] = {{0}};
  reals weighted[2] = {{0}};
  for (int64_t at = 0; at < count; at += 2) {
    UNROLLED for (int i = 0; i < 2; i++) {
      if (i == 0 || VECTOR_BYTES == TOPK_CACHE_LINE)
        __builtin_prefetch(next.data + (at + i) * next.step, 0, 2);
      add_term(by, x[at + i], peak, &sum[i], weighs ? &weighted[i] : NULL);
    }
  }
  add_lanes(sums->sum, sum[0] + sum[1]);
  if (weighs)
    add_lanes(sums->weighted, weighted[0] + weighted[1]);
}

/* Adds an even count of vectors, at most RUN. Lanes whose peak is not finite get any value. */
INLINE void add_run(const topk_query *query, exponential by, const reals *x, int64_t count,
                    reals peak, upcoming next, lane_sums *sums) {
  if (query->wanted & TOPK_WANT_ENTROPY)
    add_pairs(true, by, x, count, peak, next, sums);
  else
    add_pairs(false, by, x, count, peak, next, sums);
}

/* Moves the sums to a higher peak. */
INLINE void raise_peak(const topk_query *query, double from, double to, lane_sums *sums) {
  const double gap = from - to;
  const double factor = exp(gap / query->temperature);
  const double shift = factor > 0 ? gap : 0;
  for (int lane = 0; lane < LANES; lane++) {
    sums->weighted[lane] = factor * (sums->weighted[lane] + shift * sums->sum[lane]);
    sums->sum[lane] *= factor;
  }
}

#endif
