/* This header has the vector types, and the few operations that differ between instruction sets. */
#ifndef TOPK_VECTOR_SIMD_H
#define TOPK_VECTOR_SIMD_H

#define UNROLLED _Pragma("GCC unroll 16")

#if REAL_BYTES == 4
typedef float real;
typedef int32_t key;
typedef uint32_t word;
#define BY_REAL(for_float, for_double) for_float
#else
typedef double real;
typedef int64_t key;
typedef uint64_t word;
#define BY_REAL(for_float, for_double) for_double
#endif

enum { LANES = VECTOR_BYTES / REAL_BYTES, REAL_BITS = 8 * REAL_BYTES };

/* A comparison gives `keys` that are -1 where it holds and 0 elsewhere. */
typedef real reals __attribute__((vector_size(VECTOR_BYTES)));
typedef key keys __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef word words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(2 * LANES)));

#if VECTOR_BYTES == 64
typedef __m512i x86_keys;
typedef __m256i x86_halves;
#define X86(name) _mm512_##name
#elif VECTOR_BYTES == 32
typedef __m256i x86_keys;
typedef __m128i x86_halves;
#define X86(name) _mm256_##name
#endif

/* Calls a function with the type as a constant, so that it is compiled once for each. */
#if REAL_BYTES == 4
#define WITH_TYPE(type, function, ...)                                                             \
  ((type) == TOPK_F32    ? function(TOPK_F32, __VA_ARGS__)                                         \
   : (type) == TOPK_BF16 ? function(TOPK_BF16, __VA_ARGS__)                                        \
                         : function(TOPK_F16, __VA_ARGS__))
#else
#define WITH_TYPE(type, function, ...) function(TOPK_F64, __VA_ARGS__)
#endif

INLINE reals all_reals(real value) { return value - (reals){0}; }
INLINE keys all_keys(key value) { return value - (keys){0}; }
INLINE keys choose(keys mask, keys yes, keys no) { return (mask & yes) | (~mask & no); }

INLINE keys lane_numbers(void) {
  static const key numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  keys lanes;
  memcpy(&lanes, numbers, sizeof lanes);
  return lanes;
}

/* Returns the lanes of `low` from the first on, followed by the leading lanes of `high`. */
INLINE reals lanes_from(int64_t first, reals low, reals high) {
#ifdef __clang__
  const reals both[] = {low, high};
  memcpy(&low, (const real *)both + first, sizeof low);
  return low;
#else
  return __builtin_shuffle(low, high, lane_numbers() + (key)first);
#endif
}

/* Returns a bit for each lane in which a > b. */
INLINE unsigned above(keys a, keys b) {
#if VECTOR_BYTES == 64
  return BY_REAL(_mm512_cmpgt_epi32_mask, _mm512_cmpgt_epi64_mask)((x86_keys)a, (x86_keys)b);
#elif VECTOR_BYTES == 32
  return (unsigned)BY_REAL(_mm256_movemask_ps, _mm256_movemask_pd)((reals)(a > b));
#else
  const keys weighted = (a > b) & all_keys(1) << lane_numbers();
  key bits = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) bits |= weighted[lane];
  return (unsigned)bits;
#endif
}

/* Tells whether in some lane a >= b, or either is NaN. */
INLINE bool may_reach(reals a, reals b) {
#if VECTOR_BYTES == 64
  return BY_REAL(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, _CMP_NLT_UQ);
#else
  return above((keys){0}, a < b) != (1U << LANES) - 1;
#endif
}

INLINE bool has_nan(reals x) {
#if VECTOR_BYTES == 64
  return BY_REAL(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(x, x, _CMP_UNORD_Q);
#else
  return above((keys){0}, ~(x <= all_reals(INFINITY)));
#endif
}

/* Gives b where either is NaN. */
INLINE reals max_reals(reals a, reals b) {
#if VECTOR_BYTES > 16
  return BY_REAL(X86(max_ps), X86(max_pd))(a, b);
#else
  return (reals)choose(a > b, (keys)a, (keys)b);
#endif
}

INLINE keys max_keys(keys a, keys b) {
#if VECTOR_BYTES == 64 || (VECTOR_BYTES == 32 && REAL_BYTES == 4)
  return (keys)BY_REAL(X86(max_epi32), X86(max_epi64))((x86_keys)a, (x86_keys)b);
#else
  return choose(a > b, a, b);
#endif
}

/* Returns a * b + c, rounded once. */
INLINE reals fused(reals a, reals b, reals c) {
#if VECTOR_BYTES > 16
  return BY_REAL(X86(fmadd_ps), X86(fmadd_pd))(a, b, c);
#else
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    c[lane] = BY_REAL(fmaf, fma)(a[lane], b[lane], c[lane]);
  }
  return c;
#endif
}

/* Returns a * b + c, fused only where that is faster. */
INLINE reals multiply_add(reals a, reals b, reals c) {
#if VECTOR_BYTES > 16 || defined FP_FAST_FMA || defined __ARM_FEATURE_FMA
  return fused(a, b, c);
#else
  return a * b + c;
#endif
}

#if REAL_BYTES == 4
INLINE reals widen(topk_type type, halves bits) {
#if VECTOR_BYTES > 16
  if (type == TOPK_F16)
    return X86(cvtph_ps)((x86_halves)bits);
  return (reals)((words)X86(cvtepu16_epi32)((x86_halves)bits) << 16);
#else
  const words high = __builtin_convertvector(bits, words) << 16;
  if (type == TOPK_BF16)
    return (reals)high;
  const keys magnitude = (keys)(high << 1 >> 4);
  const keys normal = magnitude + 0x38000000 + ((magnitude >= 0x0f800000) & 0x38000000);
  const reals subnormal = (reals)(magnitude + 0x38800000) - 0x1p-14F;
  return (reals)((words)choose(magnitude < 0x00800000, (keys)subnormal, normal) | high >> 31 << 31);
#endif
}
#endif

INLINE reals load(topk_type type, const void *data, int64_t at) {
  reals x;
  if (type == BY_REAL(TOPK_F32, TOPK_F64)) {
    memcpy(&x, (const real *)data + at, sizeof x);
    return x;
  }
#if REAL_BYTES == 4
  halves bits;
  memcpy(&bits, (const uint16_t *)data + at, sizeof bits);
  return widen(type, bits);
#else
  x = (reals){0};
  for (int lane = 0; lane < LANES; lane++)
    x[lane] = topk_load(data, type, at + lane);
  return x;
#endif
}

/* Rounds as topk_store does, except that a NaN of the reals' own type loses its sign and payload.
 */
INLINE void store(topk_type type, void *data, int64_t at, reals x) {
  const keys is_number = x <= all_reals(INFINITY);
  if (type == BY_REAL(TOPK_F32, TOPK_F64)) {
    const keys bits = choose(is_number, (keys)x, (keys)all_reals(NAN));
    memcpy((real *)data + at, &bits, sizeof bits);
    return;
  }
#if REAL_BYTES == 4
  const words bits = (words)choose(is_number, (keys)x, all_keys(0x7fff0000));
  halves narrow = __builtin_convertvector((bits + 0x7fff + (bits >> 16 & 1)) >> 16, halves);
#if VECTOR_BYTES > 16
  if (type == TOPK_F16)
    narrow = (halves)X86(cvtps_ph)((reals)choose(is_number, (keys)x, all_keys(INT32_MAX)), 0);
#endif
  if (type == TOPK_BF16 || VECTOR_BYTES > 16) {
    memcpy((uint16_t *)data + at, &narrow, sizeof narrow);
    return;
  }
#endif
  for (int lane = 0; lane < LANES; lane++)
    topk_store(data, type, at + lane, x[lane]);
}

#endif
