/* Top-k lists in registers, for use in your own kernels. Needs C++17.
 *
 * A list is an array of K items, sorted with the best first. An item is a number (__half and
 * __nv_bfloat16 too), an Indexed number, or a Vector of either. Pad a short list with items that
 * lose to every real one.
 *
 * A group is `Lanes` consecutive lanes that start at a multiple of `Lanes`. All lanes of a group
 * call together; other groups of the warp may call too, or not. Powers of two are fastest. */
#ifndef TOPK_WARP_CUH
#define TOPK_WARP_CUH

#include <cstring>

namespace topk::warp {

template <class Value, class Index = int>
struct Indexed {
  Value value;
  Index index;
};

/* N independent selections side by side. */
template <class Item, int N>
struct Vector {
  Item components[N];
};

/* The library's order: NaN first, then by value, then the lower index. Your own order may take its
 * place: a functor that says whether one item comes before another. */
template <bool Ascending>
struct Order {
  template <class Value>
  __device__ bool operator()(Value a, Value b) const {
    return (Ascending ? a < b : b < a) || (is_nan(a) && !is_nan(b));
  }

  template <class Value, class Index>
  __device__ bool operator()(Indexed<Value, Index> a, Indexed<Value, Index> b) const {
    return (*this)(a.value, b.value) || (a.index < b.index && !(*this)(b.value, a.value));
  }

private:
  template <class Value>
  static __device__ bool is_nan(Value value) {
    return !(value == value); // NOLINT(misc-redundant-expression): works for every number type
  }
};

using Largest = Order<false>;
using Smallest = Order<true>;

namespace detail {

__device__ __forceinline__ int lane() {
  int id;
  asm("mov.u32 %0, %%laneid;" : "=r"(id));
  return id;
}

template <int Lanes>
__device__ __forceinline__ unsigned group_mask() {
  static_assert(Lanes >= 2 && Lanes <= 32, "a group has 2 to 32 lanes");
  return ~0U >> (32 - Lanes) << (Lanes == 32 ? 0 : lane() / Lanes * Lanes);
}

template <class Item, class Shuffle>
__device__ __forceinline__ Item by_words(Item item, Shuffle shuffle) {
  unsigned words[(sizeof(Item) + 3) / 4] = {};
  memcpy(words, &item, sizeof item);
#pragma unroll
  for (unsigned &word : words)
    word = shuffle(word);
  memcpy(&item, words, sizeof item);
  return item;
}

template <class Item>
__device__ __forceinline__ Item from_lane(Item item, int source, unsigned mask = ~0U) {
  return by_words(item, [=](unsigned word) { return __shfl_sync(mask, word, source); });
}

template <class Item>
__device__ __forceinline__ Item from_partner(Item item, int distance, unsigned mask = ~0U) {
  return by_words(item, [=](unsigned word) { return __shfl_xor_sync(mask, word, distance); });
}

template <class Item, class Before>
__device__ __forceinline__ void order_pair(Item &first, Item &second, Before before) {
  const bool swaps = before(second, first);
  const Item better = swaps ? second : first;
  second = swaps ? first : second;
  first = better;
}

template <class Item, int N, class Before>
__device__ __forceinline__ void order_pair(Vector<Item, N> &first, Vector<Item, N> &second,
                                           Before before) {
#pragma unroll
  for (int i = 0; i < N; i++)
    order_pair(first.components[i], second.components[i], before);
}

__host__ __device__ constexpr int ceil_log2(int n) {
  return n > 1 ? 1 + ceil_log2((n + 1) / 2) : 0;
}

/* Keeps the best K of two sorted lists that one lane holds. */
template <class Item, int K, class Before>
__device__ __forceinline__ void merge_lists(Item (&list)[K], Item (&other)[K], Before before) {
#pragma unroll
  for (int i = 0; i < K; i++)
    order_pair(list[i], other[K - 1 - i], before);
  // The list is now bitonic, and stays so with unbeatable items in front up to a power of two.
  constexpr int levels = ceil_log2(K);
  constexpr int padding = (1 << levels) - K;
#pragma unroll
  for (int level = levels - 1; level >= 0; level--) {
#pragma unroll
    for (int i = 0; i < K; i++)
      if (((i + padding) >> level & 1) == 0)
        order_pair(list[i], list[(i + (1 << level)) % K], before);
  }
}

/* Merges with the list of the lane whose number differs by this bit. */
template <class Item, int K, class Before>
__device__ __forceinline__ void merge_with_partner(Item (&list)[K], int distance, Before before,
                                                   unsigned mask = ~0U) {
  Item other[K];
#pragma unroll
  for (int i = 0; i < K; i++)
    other[i] = from_partner(list[i], distance, mask);
  merge_lists(list, other, before);
}

} // namespace detail

/* Every lane holds a sorted list; afterwards every lane holds the group's best K. */
template <int Lanes = 32, class Item, int K, class Before = Largest>
__device__ __forceinline__ void merge(Item (&list)[K], Before before = {}) {
  const unsigned mask = detail::group_mask<Lanes>();
  if constexpr ((Lanes & (Lanes - 1)) == 0) {
#pragma unroll
    for (int distance = 1; distance < Lanes; distance *= 2)
      detail::merge_with_partner(list, distance, before, mask);
  } else {
    const int lane = detail::lane();
    Item own[K];
    memcpy(own, list, sizeof own);
    for (int step = 1; step < Lanes; step++) {
      Item other[K];
#pragma unroll
      for (int i = 0; i < K; i++)
        other[i] = detail::from_lane(own[i], lane / Lanes * Lanes + (lane + step) % Lanes, mask);
      detail::merge_lists(list, other, before);
    }
  }
}

/* Every lane offers one item; each lane's list becomes the best K of its own and all those. */
template <int Lanes = 32, class Item, int K, class Before = Largest>
__device__ __forceinline__ void insert(Item (&list)[K], Item offered, Before before = {}) {
  const unsigned mask = detail::group_mask<Lanes>();
  const int first_lane = detail::lane() / Lanes * Lanes;
  for (int source = 0; source < Lanes; source++) {
    Item carried = detail::from_lane(offered, first_lane + source, mask);
#pragma unroll
    for (int i = 0; i < K; i++)
      detail::order_pair(list[i], carried, before);
  }
}

} // namespace topk::warp

#endif
