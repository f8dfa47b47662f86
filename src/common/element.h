/* These functions read and write elements of the four types. They compile as C and as CUDA. */
#ifndef TOPK_ELEMENT_H
#define TOPK_ELEMENT_H

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "topk.h"

#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__ ||               \
    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__
#error "libtopk needs exact arithmetic: build it without -ffast-math, -Ofast or any part of them"
#endif

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define TOPK_SHARED static __host__ __device__ __forceinline__
#else
#define TOPK_SHARED static inline
#endif

/* This goes before a loop that a kernel has no room to unroll. */
#ifdef __CUDA_ARCH__
#define TOPK_ROLLED _Pragma("unroll 1")
#else
#define TOPK_ROLLED
#endif

TOPK_SHARED int64_t topk_min(int64_t a, int64_t b) { return a < b ? a : b; }
TOPK_SHARED int64_t topk_max(int64_t a, int64_t b) { return a > b ? a : b; }
TOPK_SHARED int64_t topk_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }

TOPK_SHARED int64_t topk_type_size(topk_type type) {
  return type == TOPK_F64 ? 8 : type == TOPK_F32 ? 4 : 2;
}

/* Returns the type of real outputs, which is also that of the split-K accumulator. */
TOPK_SHARED topk_type topk_real_type(topk_type type) {
  return type == TOPK_F64 ? TOPK_F64 : TOPK_F32;
}

TOPK_SHARED float topk_float_of_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

TOPK_SHARED float topk_widen_bf16(uint16_t bits) {
  return topk_float_of_bits((uint32_t)bits << 16);
}

TOPK_SHARED float topk_widen_f16(uint16_t bits) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(bits));
#else
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t rebias = magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U;
  const float value = magnitude < 0x400U ? (float)magnitude * 0x1p-24F
                                         : topk_float_of_bits((magnitude << 13) + rebias);
  /* A branch on the sign would be mispredicted half of the time. */
  return copysignf(value, topk_widen_bf16(bits));
#endif
}

/* Rounds once, to nearest even, to f16 or bf16. Every NaN becomes 0x7fff, as on the GPU. */
TOPK_SHARED uint16_t topk_narrow(double value, topk_type type) {
  const int fraction_bits = type == TOPK_F16 ? 10 : 7;
  const int bias = type == TOPK_F16 ? 15 : 127;
  if (isnan(value))
    return 0x7fff;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  const int64_t exponent = (int64_t)(bits >> 52 & 0x7ff) - 1023 + bias;
  const int64_t dropped = topk_min(52 - fraction_bits + topk_max(1 - exponent, 0), 54);
  const uint64_t significand = (bits & 0xfffffffffffffU) | (uint64_t)1 << 52;
  const uint64_t nudge = ((uint64_t)1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
  /* The leading bit, and any carry from rounding, add into the exponent. */
  const int64_t magnitude =
      (topk_max(exponent - 1, 0) << fraction_bits) + (int64_t)((significand + nudge) >> dropped);
  const int64_t infinity = (int64_t)(2 * bias + 1) << fraction_bits;
  return (uint16_t)((bits >> 48 & 0x8000) | (uint64_t)topk_min(magnitude, infinity));
}

TOPK_SHARED double topk_load(const void *data, topk_type type, int64_t at) {
  switch (type) {
  case TOPK_F64:
    return ((const double *)data)[at];
  case TOPK_F32:
    return (double)((const float *)data)[at];
  case TOPK_F16:
    return (double)topk_widen_f16(((const uint16_t *)data)[at]);
  default:
    return (double)topk_widen_bf16(((const uint16_t *)data)[at]);
  }
}

TOPK_SHARED void topk_store(void *data, topk_type type, int64_t at, double value) {
  if (type == TOPK_F64)
    ((double *)data)[at] = value;
  else if (type == TOPK_F32)
    ((float *)data)[at] = (float)value;
  else
    ((uint16_t *)data)[at] = topk_narrow(value, type);
}

#endif
