// These readers take rows on a grid, and rows with column_ids. They load the usual tiles with few
// more instructions than dense ones need, and gather any other tile as Row does.
#ifndef TOPK_WARP_MAPPED_ROWS_CUH
#define TOPK_WARP_MAPPED_ROWS_CUH

#include "base/tuning.cuh"
#include "warp/row.cuh"

namespace topk {

// Loads a value that will be the first to leave the caches.
template <class T>
__device__ __forceinline__ T load_once(const T *from) {
#ifdef __CUDA_ARCH__
  return __ldcs(from);
#else
  return *from;
#endif
}

// Returns how many columns a lane's element i lies after its first element in the same tile.
template <topk_type Type>
__device__ constexpr int step_to(int i) {
  return i / Vector<Type>::length * 32 * Vector<Type>::length + i % Vector<Type>::length;
}

template <topk_type Type>
struct RowWithIds : Row<Type> {
  using Row<Type>::Row;
  static constexpr int count = TILE_DEPTH * Vector<Type>::length;

  __device__ __forceinline__ Tile<Type> load_tile(unsigned tile) const {
    const topk_task &task = this->task;
    if (task.lengths || (tile + 1) * 32 * count > this->columns)
      return Row<Type>::load_tile(tile);
    const unsigned first = tile * 32 * count + warp::lane() * this->length;
    const auto is_skipped = [&](unsigned column, int later) {
      return load_once(reinterpret_cast<const int *>(task.column_ids + column + later) + 1) < 0;
    };
    // Most tiles skip nothing, which their ids show in whatever order is quickest to read.
    StoredOf<Type> elements[count];
    bool skips = false;
#pragma unroll
    for (int i = 0; i < count; i++) {
      elements[i] = load_once(this->data + first + step_to<Type>(i));
      skips |= is_skipped(tile * 32 * count + warp::lane(), 32 * i);
    }
    unsigned absent = 0;
    if (__any_sync(~0U, skips)) {
#pragma unroll
      for (int i = 0; i < count; i++)
        if (is_skipped(first, step_to<Type>(i)))
          absent |= 1U << Tile<Type>::bit_of(i / this->length, i % this->length);
    }
    return Tile<Type>::scores_of(elements, absent, task.query);
  }
};

// A tile is usual if it is whole and lies in one plane, and its offsets fit in 32 bits.
template <topk_type Type>
class RowOnGrid : public Row<Type> {
public:
  using Row<Type>::Row;

  // The whole block calls this for a segment's tiles. Each thread finds where one tile starts,
  // which would take a warp longer than the rest of its work on that tile.
  __device__ __forceinline__ void locate_tiles(unsigned first_tile, unsigned tiles) {
    first_tile_ = first_tile;
    if (threadIdx.x < tiles)
      starts()[threadIdx.x] = start_of(first_tile + threadIdx.x);
    __syncthreads();
  }

  __device__ __forceinline__ Tile<Type> load_tile(unsigned tile) const {
    const Start start = starts()[tile - first_tile_];
    if (!start.cells)
      return Row<Type>::load_tile(tile);
    // Cells side by side need fewer instructions.
    return start.stride == 1 ? load_usual(start, 1) : load_usual(start, start.stride);
  }

private:
  static constexpr int count = TILE_DEPTH * Vector<Type>::length;
  static constexpr int tile_cells = 32 * count;
  static constexpr int POINT = 22; // with so many bits of fraction, a tile's lines count exactly
  static constexpr int64_t MAX_STEP = INT32_MAX / (2 * tile_cells);

  struct alignas(16) Start {
    const StoredOf<Type> *cells; // null unless the tile is usual
    unsigned lines;              // the fraction of its first line that comes before it
    unsigned lines_per_cell;
    int stride;
    int gap; // between lines
  };

  unsigned first_tile_;

  static __device__ __forceinline__ Start *starts() {
    __shared__ Start storage[1 << tuning::MAX_SEGMENT_TILES_SHIFT];
    return storage;
  }

  __device__ __forceinline__ Tile<Type> load_usual(const Start &start, int stride) const {
    const int first = warp::lane() * this->length;
    const unsigned before = start.lines + first * start.lines_per_cell;
    StoredOf<Type> elements[count];
#pragma unroll
    for (int i = 0; i < count; i++) {
      const int lines = (before + step_to<Type>(i) * start.lines_per_cell) >> POINT;
      elements[i] =
          load_once(start.cells + (first * stride + lines * start.gap) + step_to<Type>(i) * stride);
    }
    return Tile<Type>::scores_of(elements, 0, this->task.query);
  }

  __device__ __forceinline__ Start start_of(unsigned tile) const {
    const topk_grid_map *map = this->task.offsets;
    if (!map || (tile + 1) * tile_cells > this->columns)
      return {};
    int64_t cell = this->task.first_cell + tile * tile_cells;
    const topk_line line = topk_line_from(map, cell);
    const topk_grid_step *along = map->along;
    // A line that is longer than a tile can count as one tile long, since it ends at most once in
    // it.
    const auto extent = static_cast<unsigned>(topk_min(along->extent, tile_cells));
    const auto before = static_cast<unsigned>(topk_max(extent - line.length, 0));
    int64_t gap = 0;
    if (const unsigned ends = (before + tile_cells - 1) / extent) {
      topk_divide_by_extent(along, &cell);
      if (topk_divide_by_extent(along + 1, &cell) + ends >= along[1].extent)
        return {};
      gap = along[1].stride - along->extent * along->stride;
    }
    if (llabs(gap) > MAX_STEP || llabs(along->stride) > MAX_STEP)
      return {};
    const unsigned lines_per_cell = (1U << POINT) / extent + 1;
    return {this->data + line.start, before * lines_per_cell, lines_per_cell,
            static_cast<int>(along->stride), static_cast<int>(gap)};
  }
};

} // namespace topk

#endif
