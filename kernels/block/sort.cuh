// Sorts distinct items in shared memory. Each function returns whichever of the two arrays ends up
// with the best k in front, largest first.
#ifndef TOPK_BLOCK_SORT_CUH
#define TOPK_BLOCK_SORT_CUH

#include "block/histogram.cuh"

namespace topk::block {

template <class Item>
__device__ __forceinline__ unsigned count_larger(const Item *items, unsigned start, unsigned end,
                                                 Item item, unsigned step = 1) {
  unsigned larger = 0;
#pragma unroll 4
  for (unsigned other = start; other < end; other += step)
    larger += items[other] > item;
  return larger;
}

// For no more items than threads. Spare threads share an item's comparisons.
template <class Item>
__device__ __forceinline__ Item *sort_by_counting(const Item *items, Item *spare, unsigned count) {
  const int lane_bits = 8 * count <= blockDim.x   ? 3
                        : 4 * count <= blockDim.x ? 2
                                                  : 2 * count <= blockDim.x;
  const unsigned lanes = 1U << lane_bits;
  const unsigned i = threadIdx.x >> lane_bits;
  const unsigned lane = threadIdx.x & (lanes - 1);
  if (warp_index() * 32U < count << lane_bits) {
    const Item item = items[min(i, count - 1)];
    const unsigned place =
        warp::reduce(count_larger(items, lane, count, item, lanes), warp::Sum{}, lanes);
    if (lane == 0 && i < count)
      spare[place] = item;
  }
  __syncthreads();
  return spare;
}

// Takes a time that does not depend on the values.
template <class Item>
__device__ __forceinline__ Item *sort_by_merging(Item *items, Item *spare, unsigned count,
                                                 unsigned k) {
  constexpr unsigned first_run = 32;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const unsigned start = i - i % first_run;
    spare[start + count_larger(items, start, min(start + first_run, count), items[i])] = items[i];
  }
  __syncthreads();

  // Each item finds its place in the neighbouring run. Only a run's first k items matter.
  for (unsigned run = first_run; run < count; run *= 2) {
    Item *const from = spare;
    spare = items;
    items = from;
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      const unsigned own = i & (run - 1);
      if (own >= k)
        continue;
      const unsigned neighbour = (i - own) ^ run;
      const unsigned length = neighbour < count ? min(min(run, count - neighbour), k) : 0;
      const Item item = items[i];
      unsigned larger = 0;
      for (unsigned step = 1U << 31 >> __clz(length | 1); step > 0; step /= 2)
        if (larger + step <= length && items[neighbour + larger + step - 1] > item)
          larger += step;
      spare[(i & ~(2 * run - 1)) + own + larger] = item;
    }
    __syncthreads();
  }
  return spare;
}

// Deals the items into the histogram's bins and sorts each bin, unless one is crowded.
template <class Item>
__device__ __forceinline__ Item *sort_by_bins(Item *items, Item *spare, unsigned count, unsigned k,
                                              const Histogram<Item> &histogram) {
  constexpr unsigned crowd = 96;
  histogram.clear();
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
    histogram.add(items[i]);
  __syncthreads();
  const uint4 own = histogram.own();
  const unsigned start = prefix_sum(own.x + own.y + own.z + own.w).before;
  histogram.own() = {start, start + own.x, start + own.x + own.y, start + own.x + own.y + own.z};
  if (__syncthreads_or(max(max(own.x, own.y), max(own.z, own.w)) > crowd))
    return sort_by_merging(items, spare, count, k);

  // This moves each bin's counter from its start to its end.
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
    spare[histogram.add(items[i])] = items[i];
  __syncthreads();
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const Item item = spare[i];
    const unsigned bin = histogram.bin_of(item);
    const unsigned first = bin ? histogram[bin - 1] : 0;
    if (first < k)
      items[first + count_larger(spare, first, histogram[bin], item)] = item;
  }
  __syncthreads();
  return items;
}

// The items lie from `low` to `high`.
template <class Item>
__device__ __forceinline__ Item *sort(Item *items, Item *spare, unsigned count, unsigned k,
                                      uint4 *bins, Item low, Item high) {
  if (count <= blockDim.x && count * count <= 56 * blockDim.x)
    return sort_by_counting(items, spare, count);
  return sort_by_bins(items, spare, count, k, Histogram<Item>(bins, low, high));
}

} // namespace topk::block

#endif
