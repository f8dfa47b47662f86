// Sums holds the running softmax sums, and the count of columns ahead of the target.
#ifndef TOPK_WARP_SUMS_CUH
#define TOPK_WARP_SUMS_CUH

#include <cmath>

#include "base/selection.cuh"
#include "warp/reduce.cuh"

namespace topk {

// A Scale turns a difference of scores into a base-2 exponent. An ordinary temperature needs only
// `first`.
template <class Real>
struct Scale {
  Real shrink; // applied before subtracting, so that the difference cannot overflow
  Real first;
  Real second;

  template <bool General = true>
  __device__ __forceinline__ Real exponent(Real score, Real reference) const {
    if constexpr (General)
      return fma(score, shrink, -(reference * shrink)) * first * second;
    else
      return (score - reference) * first;
  }
};

template <topk_type Type>
Scale<RealOf<Type>> scale_of(const topk_query &query) {
  using Real = RealOf<Type>;
  if (is_ordinary(query.temperature))
    return {1, static_cast<Real>(M_LOG2E / query.temperature), 1};
  const double shrink = query.temperature > 1 ? 0.5 : 1;
  double root = std::sqrt(M_LOG2E / shrink) / std::sqrt(query.temperature);
  // Beyond these limits, every float difference gives 0 or underflows anyway.
  if (Type != TOPK_F64)
    root = std::fmin(std::fmax(root, 1e-30), 1e30);
  return {static_cast<Real>(shrink), static_cast<Real>(root), static_cast<Real>(root)};
}

__device__ __forceinline__ float power_of_2(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

template <int Degree = 1>
__device__ __forceinline__ double taylor_series_of_exp2(double x, double coefficient = 1) {
  if constexpr (Degree > 11)
    return coefficient;
  else
    return fma(taylor_series_of_exp2<Degree + 1>(x, coefficient * M_LN2 / Degree), x, coefficient);
}

// This is within 1e-14 of exp2, in half its time. A result that would underflow is about 2^-1020,
// which no sum notices. Exponents that are not finite give nonsense, but such a row does not use
// its sums.
__device__ __forceinline__ double power_of_2(double exponent) {
  constexpr unsigned lowest = 0xc08fe000; // the high word of -1020
  constexpr double rounder = 0x1.8p52;    // leaves the nearest integer in a sum's low word
  exponent = __hiloint2double(static_cast<int>(min(lowest, __double2hiint(exponent))),
                              __double2loint(exponent));
  const double rounded = exponent + rounder;
  const double power = taylor_series_of_exp2(exponent - (rounded - rounder));
  return __hiloint2double(__double2hiint(power) + __double2loint(rounded) * (1 << 20),
                          __double2loint(power));
}

// Sums are in Real, so a thread may add only some hundred batches before they lose digits.
template <topk_type Type>
struct Sums {
  using Real = RealOf<Type>;
  // Any exponent below this gives 0. Clamping to it keeps 0 * -inf out of the weighted sum.
  static constexpr Real vanishing = -1100;
  // A score may rise this far above the reference. Moving the reference rarely keeps rounding
  // errors from adding up.
  static constexpr Real headroom = 4;

  Real reference; // finite, even while every score is -inf
  Real sum;
  Real weighted;
  unsigned ahead;

  static __device__ __forceinline__ Sums empty() {
    return {static_cast<Real>(Type == TOPK_F64 ? -DBL_MAX : -FLT_MAX), 0, 0, 0};
  }

  template <bool Weighs = true, bool General = true>
  __device__ __forceinline__ void move_to(Real score, const Scale<Real> &scale) {
    const Real shift = fmax(scale.template exponent<General>(reference, score), vanishing);
    const Real factor = power_of_2(shift);
    if constexpr (Weighs)
      weighted = factor * fma(sum, shift, weighted);
    sum *= factor;
    reference = score;
  }

  // Adds scores(0) to scores(N - 1), of which `peak` is the largest, as far as the query needs.
  template <int N, class Scores>
  __device__ __forceinline__ void add(const Scores &scores, Real peak, const topk_query &query,
                                      const Scale<Real> &scale) {
    if (!topk_needs_sum(&query))
      return;
    if (!is_ordinary(query.temperature))
      add_terms<true, true, N>(scores, peak, scale);
    else if (query.wanted & TOPK_WANT_ENTROPY)
      add_terms<true, false, N>(scores, peak, scale);
    else
      add_terms<false, false, N>(scores, peak, scale);
  }

  template <bool Weighs, bool General, int N, class Scores>
  __device__ __forceinline__ void add_terms(const Scores &scores, Real peak,
                                            const Scale<Real> &scale) {
    if (scale.template exponent<General>(peak, reference) > headroom)
      move_to<Weighs, General>(peak, scale);
    if constexpr (!General && N >= 16) {
      // One fma for each element is enough where this product's rounding error is small. That error
      // is the same for all elements, and is taken out of their sum.
      const Real scaled = __fmul_rn(reference, scale.first);
      if (fabs(scaled) < 0x1p16F) {
        Sums batch =
            of_exponents<Weighs, N>([&](int i) { return fma(scores(i), scale.first, -scaled); });
        const Real error = fma(-reference, scale.first, scaled);
        const Real factor = power_of_2(error);
        sum = fma(batch.sum, factor, sum);
        if constexpr (Weighs)
          weighted = fma(fma(batch.sum, error, batch.weighted), factor, weighted);
        return;
      }
      if (peak == -INFINITY)
        return;
    }
    const Sums batch = of_exponents<Weighs, N>(
        [&](int i) { return scale.template exponent<General>(scores(i), reference); });
    sum += batch.sum;
    if constexpr (Weighs)
      weighted += batch.weighted;
  }

  template <bool Weighs, int N, class ExponentAt>
  static __device__ __forceinline__ Sums of_exponents(ExponentAt exponent_at) {
    Real terms[2] = {};
    Real weights = 0;
#pragma unroll
    for (int i = 0; i < N; i++) {
      const Real exponent = exponent_at(i);
      const Real term = power_of_2(exponent);
      terms[i % 2] = i < 2 ? term : terms[i % 2] + term;
      if constexpr (Weighs)
        weights = fma(term, fmax(exponent, vanishing), weights);
    }
    return {0, terms[0] + terms[1], weights, 0};
  }

  __device__ __forceinline__ void absorb(Sums other, const Scale<Real> &scale) {
    const Real higher = fmax(reference, other.reference);
    move_to(higher, scale);
    other.move_to(higher, scale);
    sum += other.sum;
    weighted += other.weighted;
    ahead += other.ahead;
  }

  // Every lane gets its group's sums, relative to a score that none of their references is above.
  __device__ __forceinline__ Sums over_lanes(Real score, const topk_query &query,
                                             const Scale<Real> &scale, int lanes = 32) const {
    Sums total = *this;
    total.move_to(score, scale);
    total.sum = warp::reduce(total.sum, warp::Sum{}, lanes);
    if (query.wanted & TOPK_WANT_ENTROPY)
      total.weighted = warp::reduce(total.weighted, warp::Sum{}, lanes);
    if (query.wanted & TOPK_WANT_TARGET_RANK)
      total.ahead = warp::reduce(total.ahead, warp::Sum{}, lanes);
    return total;
  }

  // Every lane gets the warp's sums, relative to the highest of its references.
  __device__ __forceinline__ Sums over_warp(const topk_query &query,
                                            const Scale<Real> &scale) const {
    const Real highest = score_of(warp::reduce(key_of(reference), warp::Max{}));
    return topk_needs_sum(&query) || (query.wanted & TOPK_WANT_TARGET_RANK)
               ? over_lanes(highest, query, scale)
               : *this;
  }

  // The reference must be the selection's peak.
  __device__ __forceinline__ topk_summary summary(const Selection<Type> &selection,
                                                  int64_t count) const {
    topk_summary result = {count, sum, weighted * M_LN2, 0, 0, ahead, 0, 0};
    const topk_target target = selection.target();
    topk_note_options(&result, &selection.task, selection.at.place(selection.task).selection,
                      &target);
    return result;
  }
};

// Returns the reference for sums whose largest score has this key.
template <topk_type Type>
__device__ __forceinline__ RealOf<Type> reference_of(KeyOf<Type> key) {
  return fmax(score_of(key), Sums<Type>::empty().reference);
}

} // namespace topk

#endif
