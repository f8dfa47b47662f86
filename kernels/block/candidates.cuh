// Candidates are the items that pass a threshold, and include the best k. Whenever they fill their
// buffer, the threshold is raised to about the k-th of them, so any row needs bounded memory and
// one pass.
#ifndef TOPK_BLOCK_CANDIDATES_CUH
#define TOPK_BLOCK_CANDIDATES_CUH

#include "block/sort.cuh"
#include "warp/threshold.cuh"

namespace topk::block {

// Most rows have their best k within this many short keys of the maximum.
template <topk_type Type>
constexpr KeyOf<Type> LIKELY_RANGE =
    KeyOf<Type>{tuning::LIKELY_OCTAVES}
    << ((Type == TOPK_F64 ? 52 : 23) - Element<Type>::unused_key_bits);

// Adds item_at(bit) to an array for the bits of a mask. Returns the bits that found no room.
template <class Item, class ItemAt>
__device__ __forceinline__ unsigned append(Item *items, unsigned *count, unsigned capacity,
                                           unsigned mask, ItemAt item_at) {
  unsigned at = atomicAdd(count, __popc(mask));
#pragma unroll 1
  for (; mask && at < capacity; at++) {
    const unsigned bit = 31 - __clz(static_cast<int>(mask));
    items[at] = item_at(bit);
    mask ^= 1U << bit;
  }
  return mask;
}

// Returns the item_at for a tile's elements. vector_at(i) is the place of the lane's vector i in
// the row.
template <topk_type Type, class VectorAt>
__device__ __forceinline__ auto items_of(const Tile<Type> &tile, Items<Type> format,
                                         VectorAt vector_at) {
  return [&tile, format, vector_at](unsigned bit) {
    return format.make(key_of(tile[bit]),
                       vector_at(tile.vector_of(bit)) * tile.length + tile.element_of(bit));
  };
}

// Returns an item that `rank` of the given items reach, and at most `slack` more. If too few reach
// `floor`, it returns that.
template <topk_type Type, class ForEach>
__device__ __forceinline__ ItemOf<Type>
select_item(ForEach for_each, Histogram histogram, Items<Type> format, ItemOf<Type> floor,
            KeyOf<Type> top, unsigned rank, unsigned slack) {
  const auto found =
      radix_select<ItemOf<Type>>(for_each, histogram, floor, format.highest_with(top),
                                 ItemOf<Type>{LIKELY_RANGE<Type>} << 32, rank, slack);
  return format.make(format.key(found), format.position(found));
}

template <topk_type Type>
class Candidates {
public:
  using Item = ItemOf<Type>;
  using Key = KeyOf<Type>;

  Items<Type> format;
  Item *items; // room for twice the capacity
  uint4 *bins; // room for two histograms
  unsigned k;
  unsigned capacity;
  Key top = 0;     // the row's maximum
  Item floor = 0;  // none of the best k is below it
  Item lowest = 0; // no item in the buffer is below it
  unsigned count = 0;

  // A barrier must follow, before the first item is added.
  static __device__ __forceinline__ void clear() {
    if (threadIdx.x == 0)
      counter() = 0;
  }

  __device__ __forceinline__ Threshold<Type> threshold() const {
    return Threshold<Type>::of_item(format, floor);
  }

  template <class ItemAt>
  __device__ __forceinline__ unsigned add(unsigned mask, ItemAt item_at) const {
    return append(items, &counter(), capacity, mask, item_at);
  }

  // Returns how many items have been offered, and needs a barrier first. Items past the capacity
  // are lost.
  static __device__ __forceinline__ unsigned offered() { return counter(); }

  // Calls the function until it has added all its items. The function returns true if its warp
  // found no room. All threads then narrow the candidates and call it again, even those that had
  // finished.
  template <class Function>
  __device__ __forceinline__ void collect(Function add_items) {
#pragma unroll 1
    for (;;) {
      const bool is_full = __syncthreads_or(add_items());
      count = is_full ? capacity : counter();
      if (!is_full)
        return;
      narrow();
    }
  }

  // Leaves the best k, in order.
  __device__ __forceinline__ void sort() {
    items = block::sort(items, items + capacity, count, k, bins, lowest, format.highest_with(top));
    count = min(count, k);
  }

private:
  static __device__ __forceinline__ unsigned &counter() {
    __shared__ unsigned storage;
    return storage;
  }

  __device__ __forceinline__ void narrow() {
    lowest = floor = select_item(
        [&](auto take) {
#pragma unroll 1
          for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
            take(items[i]);
        },
        {bins}, format, floor, top, k, (capacity - k) / 8);
    clear();
#pragma unroll 1
    for (unsigned first = 0; first < count; first += blockDim.x) {
      const Item item = first + threadIdx.x < count ? items[first + threadIdx.x] : 0;
      __syncthreads();
      if (item >= floor)
        items[atomicAdd(&counter(), 1)] = item;
    }
    __syncthreads();
  }
};

} // namespace topk::block

#endif
