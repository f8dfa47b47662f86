// A threshold is a place in the order, with a test of which elements come before it. Selecting
// keeps those elements, and a target's rank counts them.
#ifndef TOPK_WARP_THRESHOLD_CUH
#define TOPK_WARP_THRESHOLD_CUH

#include "warp/row.cuh"

namespace topk {

template <topk_type Type>
struct Threshold {
  using Key = KeyOf<Type>;
  static constexpr int length = Vector<Type>::length;
  static constexpr unsigned NO_END = ~0U;
  Key key = 0;      // at least that of -inf, or 0 for no threshold at all
  unsigned end = 0; // elements with this very key pass before this position

  // Returns the target's threshold if its rank is wanted, and otherwise none.
  static __device__ __forceinline__ Threshold of_target(const Selection<Type> &selection,
                                                        unsigned head) {
    if (!(selection.task.query.wanted & TOPK_WANT_TARGET_RANK))
      return {};
    const topk_target target = selection.target();
    if (!target.state)
      return {};
    return {key_of(selection.sign() * static_cast<RealOf<Type>>(target.value)),
            static_cast<unsigned>(target.column) + head};
  }

  // Returns the threshold that an item and all higher ones pass.
  static __device__ __forceinline__ Threshold of_item(Items<Type> format, ItemOf<Type> item) {
    // A NaN's key is the only one whose unused bits `restore` does not bring back.
    const Key key = item >= format.lowest_with(~Key{0}) ? ~Key{0} : format.key(item);
    return {key, static_cast<unsigned>(item) ? format.position(item) + 1 : NO_END};
  }

  __device__ __forceinline__ bool admits(Key other, unsigned position) const {
    return other > (position < end ? key - 1 : key);
  }

  // A key is ordinary if no absent element reaches it, and values other than NaN can.
  static __device__ __forceinline__ bool is_ordinary(Key key) {
    return key > MASKED_KEY<Type> && key <= INFINITY_KEY<Type>;
  }

  // Returns the mask of a lane's elements, absent or not, that reach a score.
  static __device__ __forceinline__ unsigned reaching(const Tile<Type> &tile, RealOf<Type> least) {
    unsigned mask = 0;
#pragma unroll
    for (int v = 0; v < TILE_DEPTH; v++)
      mask |= reaching(tile.vectors[v], v, bound_of(least));
    return mask;
  }

  // Returns the mask of a lane's elements that pass. vector_at(i) is the place of its vector i in
  // the row.
  template <class VectorAt>
  __device__ __forceinline__ unsigned admitted(const Tile<Type> &tile, VectorAt vector_at) const {
    if (end == NO_END && is_ordinary(key))
      return reaching(tile, score_of(key));
    unsigned mask = 0;
    if (key >= INFINITY_KEY<Type>) {
      // No comparison of scores tells NaNs from infinities.
#pragma unroll 1
      for (unsigned i = 0; i < TILE_DEPTH * length; i++) {
        const unsigned bit = tile.bit_of(i / length, i % length);
        mask |= admits(key_of(tile[bit]), vector_at(i / length) * length + i % length) << bit;
      }
      return mask & tile.present;
    }
    // One comparison serves for a vector, unless ties stop passing within it.
    const unsigned edge = end / length;
    const auto reached = bound_of(score_of(key));
    const auto exceeded = bound_of(score_of(key + 1));
    unsigned on_edge = 0;
#pragma unroll
    for (int v = 0; v < TILE_DEPTH; v++) {
      mask |= reaching(tile.vectors[v], v, vector_at(v) < edge ? reached : exceeded);
      on_edge |= vector_at(v) == edge ? 1U << tile.bit_of(v, 0) : 0;
    }
    if (on_edge)
      mask |= reaching(tile, score_of(key)) & on_edge * tile.mask_of_first_elements(end % length);
    return mask & tile.present;
  }

private:
#if __CUDA_ARCH__ >= 900
  static constexpr bool compares_pairs = length == 8;
#else
  static constexpr bool compares_pairs = false;
#endif

  // Where pairs are compared, the bound is the least 16-bit value that reaches the score, in both
  // halves of a word.
  static __device__ __forceinline__ auto bound_of(RealOf<Type> least) {
    if constexpr (!compares_pairs)
      return least;
    else if constexpr (Type == TOPK_F16)
      return __half_as_ushort(__float2half_ru(least)) * 0x10001U;
    else
      return ((__float_as_uint(least) + (least > 0 ? 0xffff : 0)) >> 16) * 0x10001U;
  }

  // NaNs reach every bound.
  template <class Bound>
  static __device__ __forceinline__ unsigned reaching(const Vector<Type> &vector, int v,
                                                      Bound bound) {
    unsigned mask = 0;
#pragma unroll
    for (int i = 0; i < length; i += compares_pairs ? 2 : 1) {
      const unsigned bit = 1U << Tile<Type>::bit_of(v, i);
      if constexpr (compares_pairs) {
        unsigned halves = vector.word(i / 2);
        if constexpr (Type == TOPK_F16)
          asm("set.geu.u32.f16x2 %0, %0, %1;" : "+r"(halves) : "r"(bound));
        else
          asm("set.geu.u32.bf16x2 %0, %0, %1;" : "+r"(halves) : "r"(bound));
        mask |= halves & bit * 0x10001U;
      } else {
        mask |= vector[i] < bound ? 0 : bit;
      }
    }
    return mask;
  }
};

} // namespace topk

#endif
