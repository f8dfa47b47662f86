// Sorts distinct items in shared memory, in a time that does not depend on their values.
#ifndef TOPK_BLOCK_SORT_CUH
#define TOPK_BLOCK_SORT_CUH

namespace topk::block {

// Returns whichever of the two arrays ends up with the best k in front, largest first.
template <class Item>
__device__ __forceinline__ Item *sort(Item *items, Item *spare, unsigned count, unsigned k) {
  constexpr unsigned first_run = 32;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const unsigned start = i - i % first_run;
    const unsigned end = min(start + first_run, count);
    const Item item = items[i];
    unsigned place = start;
#pragma unroll 4
    for (unsigned other = start; other < end; other++)
      place += items[other] > item;
    spare[place] = item;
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

} // namespace topk::block

#endif
