// A warp waits for each of its tiles while the other warps work. Holding the next tile too would
// take more registers than a kernel has.
#ifndef TOPK_WARP_TILES_CUH
#define TOPK_WARP_TILES_CUH

#include "warp/row.cuh"

namespace topk {

// A warp reads the tiles from `first` to below `end`, `step` apart. It may start with a later one,
// and then wraps round to the earlier ones.
struct Tiles {
  unsigned first;
  unsigned end;
  unsigned step;
  unsigned start = first;

  __device__ __forceinline__ void skip(unsigned count) {
    start = first + count * step < end ? first + count * step : first;
  }

  __device__ __forceinline__ unsigned after(unsigned tile) const {
    return tile + step < end ? tile + step : first;
  }

  template <class Reader, class... Options>
  __device__ __forceinline__ auto load_start(const Reader &row, Options... options) const {
    using Tile = decltype(row.load_tile(start));
    return start < end ? row.load_tile(start, options...) : Tile::absent();
  }

  // Calls function(tile, index) on each tile. The caller has loaded the one at `start`.
  template <class Reader, class Tile, class Function>
  __device__ __forceinline__ void for_each(const Reader &row, Tile tile, Function function) const {
    if (start >= end)
      return;
#pragma unroll 1
    for (unsigned index = start;; tile = row.load_tile(index)) {
      function(tile, index);
      index = after(index);
      if (index == start)
        return;
    }
  }
};

} // namespace topk

#endif
