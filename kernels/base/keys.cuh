// A score is a value after `magnitude` and `smallest` are applied, which kernels do as they load
// it. A key is a score as an unsigned integer, and an item is a key with its position. Among
// scores, keys and items, the larger always comes first.
#ifndef TOPK_BASE_KEYS_CUH
#define TOPK_BASE_KEYS_CUH

#include <cfloat>
#include <type_traits>

#include "common/element.h"

namespace topk {

template <topk_type Type>
struct Element {
  static constexpr bool wide = Type == TOPK_F64;
  static constexpr int size = wide ? 8 : Type == TOPK_F32 ? 4 : 2;
  static constexpr int per_vector = 16 / size;
  // This many low bits of a key never tell two values of this type apart.
  static constexpr int unused_key_bits = Type == TOPK_BF16 ? 16 : Type == TOPK_F16 ? 13 : 0;
  using Stored = std::conditional_t<size == 2, uint16_t, std::conditional_t<wide, double, float>>;
  using Real = std::conditional_t<wide, double, float>;
  using Key = std::conditional_t<wide, unsigned long long, unsigned>;
  using Item = std::conditional_t<wide, unsigned __int128, unsigned long long>;

  static __device__ __forceinline__ Real widen(Stored stored) {
    if constexpr (Type == TOPK_BF16)
      return topk_widen_bf16(stored);
    else if constexpr (Type == TOPK_F16)
      return topk_widen_f16(stored);
    else
      return stored;
  }
};

template <topk_type Type>
using StoredOf = typename Element<Type>::Stored;
template <topk_type Type>
using RealOf = typename Element<Type>::Real;
template <topk_type Type>
using KeyOf = typename Element<Type>::Key;
template <topk_type Type>
using ItemOf = typename Element<Type>::Item;

// No value has the key 0, which therefore marks a column that is absent or skipped. This function
// needs the result of an addition, which is never -0, and whose NaN is the positive one.
__device__ __forceinline__ unsigned key_of_sum(float score) {
  const int bits = __float_as_int(score);
  return bits ^ (bits >> 31 | 0x80000000U);
}

__device__ __forceinline__ unsigned long long key_of_sum(double score) {
  const long long bits = __double_as_longlong(score);
  return isnan(score) ? ~0ULL : bits ^ (bits >> 63 | 1ULL << 63);
}

__device__ __forceinline__ unsigned key_of(float score) {
  return key_of_sum(__fadd_rn(score, 0.0F));
}

__device__ __forceinline__ unsigned long long key_of(double score) {
  return key_of_sum(__dadd_rn(score, 0.0));
}

template <topk_type Type>
constexpr KeyOf<Type> INFINITY_KEY = Type == TOPK_F64 ? KeyOf<Type>(0xfff0000000000000)
                                                      : 0xff800000U;
template <topk_type Type>
constexpr KeyOf<Type> MASKED_KEY = ~INFINITY_KEY<Type>;

// Keys below that of -inf give a NaN.
__device__ __forceinline__ float score_of(unsigned key) {
  return __uint_as_float(key >> 31 ? key ^ 0x80000000U : ~key);
}

__device__ __forceinline__ double score_of(unsigned long long key) {
  return __longlong_as_double(static_cast<long long>(key >> 63 ? key ^ 1ULL << 63 : ~key));
}

// Returns the short key, which lacks the unused bits that a radix select would waste passes on.
template <topk_type Type>
__device__ __forceinline__ KeyOf<Type> shorten(KeyOf<Type> key) {
  return key >> Element<Type>::unused_key_bits;
}

// Undoes `shorten`. The unused bits are ones for a negative value, and zeros otherwise.
template <topk_type Type>
__device__ __forceinline__ KeyOf<Type> restore(KeyOf<Type> short_key) {
  constexpr int unused = Element<Type>::unused_key_bits;
  const KeyOf<Type> key = short_key << unused;
  return unused && static_cast<int>(key) > 0 ? key | ((1U << unused) - 1) : key;
}

template <class Real>
__device__ __forceinline__ Real max_or_nan(Real a, Real b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Real) == 4) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a > b || isnan(a) ? a : b;
}

// An item has the short key above 32 bits that fall as the position rises, so that all items
// differ. Positions sit at the top of those bits, where a radix digit reaches them sooner.
template <topk_type Type>
struct Items {
  using Item = ItemOf<Type>;
  int spare_bits;

  static __device__ __forceinline__ Items below(unsigned bound) {
    return {__clz((max(bound, 2U) - 1))};
  }

  __device__ __forceinline__ Item make(KeyOf<Type> key, unsigned position) const {
    return lowest_with(key) | ~position << spare_bits;
  }
  __device__ __forceinline__ unsigned position(Item item) const {
    return ~static_cast<unsigned>(item) >> spare_bits;
  }
  static __device__ __forceinline__ KeyOf<Type> key(Item item) {
    return restore<Type>(static_cast<KeyOf<Type>>(item >> 32));
  }
  static __device__ __forceinline__ Item lowest_with(KeyOf<Type> key) {
    return Item{shorten<Type>(key)} << 32;
  }
  static __device__ __forceinline__ Item highest_with(KeyOf<Type> key) {
    return lowest_with(key) | ~0U;
  }
};

constexpr int64_t MAX_SHORT_ROW_COLUMNS = 8191;

// Short rows use these items. A 16-bit type's column fits in the unused bits of its key, which
// halves the cost of sorting.
template <topk_type Type>
struct ShortItems {
  static constexpr bool packs = Element<Type>::unused_key_bits > 0;
  static constexpr unsigned unused = (1U << Element<Type>::unused_key_bits) - 1;
  static_assert(!packs || MAX_SHORT_ROW_COLUMNS <= unused);
  using Item = std::conditional_t<packs, unsigned, ItemOf<Type>>;

  static __device__ __forceinline__ Item make(KeyOf<Type> key, unsigned column) {
    if constexpr (packs)
      return (key & ~unused) | (unused - column);
    else
      return Items<Type>{0}.make(key, column);
  }

  static __device__ __forceinline__ KeyOf<Type> key(Item item) {
    if constexpr (packs)
      return restore<Type>(shorten<Type>(item));
    else
      return Items<Type>::key(item);
  }

  static __device__ __forceinline__ unsigned column(Item item) {
    if constexpr (packs)
      return ~item & unused;
    else
      return Items<Type>{0}.position(item);
  }
};

} // namespace topk

#endif
