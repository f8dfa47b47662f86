// Narrows a set of items down to a short list that holds its best k.
//
// A source is a function source(key, take) that calls take(item) for at least those of the set's
// items that reach the key, each in one thread. It may be called several times.
#ifndef TOPK_BLOCK_SHORTLIST_CUH
#define TOPK_BLOCK_SHORTLIST_CUH

#include "block/sort.cuh"
#include "keys.cuh"

namespace topk::block {

// As many as have the registers that they need, on one multiprocessor.
__host__ __device__ constexpr int max_threads(topk_type type) {
  return type == TOPK_F64 ? 512 : 1024;
}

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
    return sizeof(uint4) * threads +
           sizeof(Item) * 2 * shortlist_capacity(static_cast<unsigned>(k));
  }

  // A barrier must follow before the first use.
  __device__ __forceinline__ Shortlist(uint4 *shared, int64_t k)
      : items(reinterpret_cast<Item *>(shared + blockDim.x)), bins_(shared),
        spare_(items + shortlist_capacity(static_cast<unsigned>(k))), k_(static_cast<unsigned>(k)) {
    if (threadIdx.x < MAX_COLLECTIONS)
      counters()[threadIdx.x] = 0;
  }

  // Whether so many items are sooner sorted than narrowed.
  __device__ __forceinline__ bool is_few(unsigned number) const { return number <= k_ + slack(); }

  // Replaces the list, which the source may read meanwhile, and raises the floor. No item has a key
  // above `top`. If few items are likely to reach the floor, they are first simply collected.
  template <class Source>
  __device__ __forceinline__ void narrow(Source source, Key top, bool few_are_likely) {
#pragma unroll 1
    for (int raised = 0;; raised = 1) {
      if (raised || few_are_likely) {
        count = collect(source, counters() + 2 * level_ + raised);
        if (count <= capacity())
          break;
      }
      raise_floor(source, top);
    }
    level_++;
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
  static constexpr Item FIRST_WINDOW =
      Item{4} << (32 + (Type == TOPK_F64 ? 52 : 23) - Element<Type>::idle_key_bits);

  uint4 *bins_;
  Item *spare_;
  unsigned k_;
  int level_ = 0;

  __device__ __forceinline__ unsigned capacity() const { return shortlist_capacity(k_); }
  __device__ __forceinline__ unsigned slack() const { return k_ / 16 + 16; }

  static __device__ __forceinline__ unsigned *counters() {
    __shared__ unsigned storage[MAX_COLLECTIONS];
    return storage;
  }

  template <class Source>
  __device__ __forceinline__ unsigned collect(Source source, unsigned *counter) {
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
      if (crossing.count <= missing + slack())
        return;
    }
  }
};

} // namespace topk::block

#endif
