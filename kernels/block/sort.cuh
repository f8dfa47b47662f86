// These functions sort distinct items within a block. Each returns whichever of the two arrays ends
// up with the best k in front, largest first.
#ifndef TOPK_BLOCK_SORT_CUH
#define TOPK_BLOCK_SORT_CUH

#include "base/tuning.cuh"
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

// This sort needs no more items than threads. Spare threads share an item's comparisons.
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

// The time of this merge sort does not depend on the values.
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

// Counts the items, and leaves in each bin the number of those in earlier ones. Returns whether any
// bin that holds one of the best k has more than `most`.
template <class Item, class BinOf>
__device__ __forceinline__ bool place_bins(const Item *items, unsigned count, unsigned k,
                                           Histogram histogram, BinOf bin_of, unsigned most) {
  histogram.clear();
#pragma unroll 2
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
    histogram.add(bin_of(items[i]));
  __syncthreads();
  const uint4 own = histogram.own();
  const unsigned start = prefix_sum(own.x + own.y + own.z + own.w).before;
  histogram.own() = {start, start + own.x, start + own.x + own.y, start + own.x + own.y + own.z};
  return __syncthreads_or(start < k && max(max(own.x, own.y), max(own.z, own.w)) > most);
}

// Deals the items into bins that have been placed, and sorts each bin.
template <class Item, class BinOf>
__device__ __forceinline__ Item *sort_by_bins(Item *items, Item *spare, unsigned count, unsigned k,
                                              Histogram histogram, BinOf bin_of) {
  // This moves each bin's counter from its start to its end.
#pragma unroll 2
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const Item item = items[i];
    spare[histogram.add(bin_of(item))] = item;
  }
  __syncthreads();
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const Item item = spare[i];
    const unsigned bin = bin_of(item);
    const unsigned first = bin ? histogram[bin - 1] : 0;
    if (first < k)
      items[first + count_larger(spare, first, histogram[bin], item)] = item;
  }
  __syncthreads();
  return items;
}

// This binning equalises the histogram. An item's bin follows from its likely rank, as if each of
// the equal bins were filled evenly. Ties with the lowest item, such as masked columns, fill the
// last bin by position.
template <class Item>
struct EqualisedBinning {
  Binning<Item> equal;
  Item low;
  Histogram starts;
  unsigned count;
  float bins_per_item;

  __device__ __forceinline__ unsigned operator()(Item item) const {
    const unsigned bin = equal(item);
    const unsigned start = starts[bin];
    const unsigned end = bin + 1 < bin_count() ? starts[bin + 1] : count;
    constexpr int bits = 8 * sizeof(Item);
    auto fraction =
        static_cast<unsigned>((equal.high - item) << (bits - 1 - equal.shift) >> (bits - 33));
    if (equal.shift >= 32 && static_cast<unsigned>(low) && bin == equal(low))
      fraction = item >> 32 == low >> 32
                     ? ~static_cast<unsigned>(item) << __clz(~static_cast<int>(low) | 1)
                     : 0;
    return static_cast<unsigned>(static_cast<float>(start + __umulhi(fraction, end - start)) *
                                 bins_per_item);
  }
};

// The items lie from `low` to `high`, and `bins` has room for two histograms.
template <class Item>
__device__ __forceinline__ Item *sort(Item *items, Item *spare, unsigned count, unsigned k,
                                      uint4 *bins, Item low, Item high) {
  if (count <= blockDim.x && count * count <= tuning::COMPARISONS_PER_THREAD * blockDim.x)
    return sort_by_counting(items, spare, count);
  const Histogram first = {bins};
  const Histogram second = {bins + blockDim.x};
  const Binning<Item> equal(low, high);
  if (!place_bins(items, count, k, first, equal, tuning::CROWDED_BIN))
    return sort_by_bins(items, spare, count, k, first, equal);
  const EqualisedBinning<Item> equalised = {
      equal, low, first, count,
      __fdividef(static_cast<float>(bin_count() - 1), static_cast<float>(count))};
  if (!place_bins(items, count, k, second, equalised, tuning::CROWDED_EQUALISED_BIN))
    return sort_by_bins(items, spare, count, k, second, equalised);
  return sort_by_merging(items, spare, count, k);
}

} // namespace topk::block

#endif
