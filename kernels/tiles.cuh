// The tiles of a row that one warp reads, with the next one's loads always in flight.
#ifndef TOPK_TILES_CUH
#define TOPK_TILES_CUH

#include "row.cuh"

namespace topk {

template <topk_type Type, bool Gathers = false>
class Tiles {
public:
  // Those from `first` below `end`, `step` apart. It skips so many, and comes back to them last.
  __device__ __forceinline__ Tiles(const Row<Type> &row, unsigned first, unsigned end,
                                   unsigned step, unsigned skipped = 0)
      : row_(row), first_(first), end_(min(end, row.tiles())), step_(step),
        start_(first + skipped * step < end_ ? first + skipped * step : first), index_(start_) {
    current_ = start_ < end_ ? load(start_) : absent();
    next_ = after(start_) != start_ ? load(after(start_)) : absent();
    current_ = current_.scores(row.task.query);
  }

  // The scores of the first two, before for_each.
  __device__ __forceinline__ Tile<Type> leading(int i) const {
    return i == 0 ? current_ : next_.scores(row_.task.query);
  }

  // Calls function(scores, index) on each.
  template <class Function>
  __device__ __forceinline__ void for_each(Function function) {
    if (start_ >= end_)
      return;
#pragma unroll 1
    for (;;) {
      function(current_, index_);
      index_ = after(index_);
      if (index_ == start_)
        return;
      current_ = next_.scores(row_.task.query);
      if (after(index_) != start_)
        next_ = load(after(index_));
    }
  }

private:
  const Row<Type> &row_;
  unsigned first_, end_, step_, start_, index_;
  Tile<Type> current_, next_;

  __device__ __forceinline__ Tile<Type> load(unsigned tile) const {
    if constexpr (Gathers)
      return row_.gather_tile(tile);
    else
      return row_.load_tile(tile);
  }

  __device__ __forceinline__ unsigned after(unsigned tile) const {
    return tile + step_ < end_ ? tile + step_ : first_;
  }

  __device__ __forceinline__ Tile<Type> absent() const {
    return {{row_.absent(), row_.absent(), row_.absent(), row_.absent()}, 0};
  }
};

} // namespace topk

#endif
