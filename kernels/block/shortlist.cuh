// Narrows a set of items down to a short list that holds its best k.
//
// A source is a function source(key, take) that calls take(item) for at least those of the set's
// items that reach the key, each in one thread. It may be called several times.
#ifndef TOPK_BLOCK_SHORTLIST_CUH
#define TOPK_BLOCK_SHORTLIST_CUH

#include "block/sort.cuh"
#include "keys.cuh"

namespace topk::block {

constexpr int MAX_SHORTLIST_THREADS = 512;

// Room for the items that pass a first guess, which is looser when k is small.
__host__ __device__ inline unsigned shortlist_capacity(unsigned k) {
  return (k + static_cast<unsigned>(topk_max(k / 2 + k / 8, topk_min(2 * k, 256))) + 64) & ~1U;
}

template <topk_type Type>
class Shortlist {
public:
  using Item = ItemOf<Type>;
  using Key = KeyOf<Type>;

  Item *items;
  unsigned count = 0;
  Item floor = 0; // none of the best k is below it

  static __host__ __device__ int64_t shared_bytes(int64_t k, int threads) {
    return sizeof(uint4) * threads + sizeof(Item) * 2 * shortlist_capacity(static_cast<unsigned>(k));
  }

  // A barrier must follow before the first use.
  __device__ __forceinline__ Shortlist(uint4 *shared, int64_t k)
      : items(reinterpret_cast<Item *>(shared + blockDim.x)), bins_(shared),
        spare_(items + shortlist_capacity(static_cast<unsigned>(k))), k_(static_cast<unsigned>(k)) {
    if (threadIdx.x < MAX_COLLECTIONS)
      counters()[threadIdx.x] = 0;
  }

  __device__ __forceinline__ unsigned capacity() const { return shortlist_capacity(k_); }

  // Replaces the list, which the source may read meanwhile, and raises the floor. No item has a key
  // above `top`. If few items are likely to reach the floor, they are first simply collected.
  template <class Source>
  __device__ __forceinline__ void narrow(Source source, Key top, bool few_are_likely) {
#pragma unroll 1
    for (bool collects = few_are_likely;; collects = true) {
      if (collects) {
        const unsigned collected = collect(source);
        if (collected <= capacity()) {
          count = collected;
          break;
        }
      }
      raise_floor(source, top);
    }
    Item *const previous = items;
    items = spare_;
    spare_ = previous;
  }

  // Leaves the best k, in order.
  __device__ __forceinline__ void sort(Key top) {
    items = block::sort(items, spare_, count, k_, bins_, floor, Items<Type>::highest_with(top));
    count = min(count, k_);
  }

private:
  // Two for each of at most three levels. Using each once spares the barriers of a reset.
  static constexpr int MAX_COLLECTIONS = 6;
  // Most rows have their best k within four octaves of the peak, so the search begins there.
  static constexpr Item FIRST_WINDOW = Item{4} << (32 + (Type == TOPK_F64 ? 52 : 23) - Element<Type>::idle_key_bits);

  uint4 *bins_;
  Item *spare_;
  unsigned k_;
  int collections_ = 0;

  static __device__ __forceinline__ unsigned *counters() {
    __shared__ unsigned storage[MAX_COLLECTIONS];
    return storage;
  }

  template <class Source>
  __device__ __forceinline__ unsigned collect(Source source) {
    unsigned *const counter = counters() + collections_++;
    source(Items<Type>::key(floor), [&](Item item) {
      if (item >= floor) {
        const unsigned at = atomicAdd(counter, 1);
        if (at < capacity())
          spare_[at] = item;
      }
    });
    __syncthreads();
    return *counter;
  }

  // A radix select that stops once little more than k items reach the floor.
  template <class Source>
  __device__ __forceinline__ void raise_floor(Source source, Key top) {
    const unsigned slack = k_ / 16 + 16;
    unsigned missing = k_;
    Item high = Items<Type>::highest_with(top);
    Item low = high - floor >= FIRST_WINDOW ? high - (FIRST_WINDOW - 1) : floor;
#pragma unroll 1
    for (;;) {
      const Histogram<Item> histogram(bins_, low, high);
      const int shift = histogram.shift;
      histogram.clear();
      source(Items<Type>::key(low), [&](Item item) {
        if (item >= low && item <= high)
          histogram.add(item);
      });
      __syncthreads();
      const Crossing crossing = find_crossing(histogram.own(), missing);
      missing -= crossing.before;
      if (crossing.count == 0) {
        if (low == floor)
          return;
        high = low - 1;
        low = floor;
        continue;
      }
      high -= Item{crossing.bin} << shift;
      if ((high - low) >> shift)
        low = high - ((Item{1} << shift) - 1);
      floor = low;
      if (crossing.count <= missing + slack)
        return;
    }
  }
};

} // namespace topk::block

#endif
