// This file does the pass of common/sift.h over device memory. Each warp works by itself, and its
// block shares only a histogram.
#include "common/sift.h"

#include "operations.cuh"
#include "warp/reduce.cuh"

namespace topk {
namespace {

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 2;
constexpr int DEPTH = 16; // loads that a lane has in flight
constexpr int TILE_CELLS = 32 * DEPTH;
// Every block adds a whole histogram, so a short list gets few blocks.
constexpr int CANDIDATES_PER_THREAD = 4;

__device__ unsigned long long *as_counter(int64_t *count) {
  return reinterpret_cast<unsigned long long *>(count);
}

// A sieve has what one warp has found, and has not yet added to the task's results. That keeps the
// warps from queueing at the same counters. The whole warp makes every call.
class Sieve {
public:
  __device__ explicit Sieve(const topk_sift_task &task) : task_(task) {
    for (unsigned bin = threadIdx.x; bin < TOPK_BINS; bin += THREADS)
      bins()[bin] = 0;
    if (threadIdx.x < TOPK_EXTREMES)
      extremes()[threadIdx.x] = 0;
    __syncthreads();
  }

  // Makes this the piece that `count_ahead` counts for.
  __device__ void turn_to_piece(int64_t piece) {
    if (piece != piece_)
      add_ahead();
    piece_ = piece;
  }

  __device__ void count_ahead(unsigned count) { ahead_ += count; }

  // A lane that has no candidate offers zeros.
  __device__ void offer(topk_candidate candidate) {
    const topk_item item = topk_item_of(candidate.high, candidate.low);
    const bool is_ahead = item > task_.window.ceiling;
    if (is_ahead && candidate.piece == piece_)
      ahead_++;
    else if (is_ahead)
      atomicAdd(as_counter(task_.ahead + candidate.piece), 1);
    const bool is_inside = !is_ahead && item > task_.window.floor;
    const unsigned lanes = __ballot_sync(~0U, is_inside);
    if (is_inside)
      held()[held_count_ + __popc(lanes & ((1U << warp::lane()) - 1))] = candidate;
    held_count_ += __popc(lanes);
    if (held_count_ >= 32)
      keep(32);
  }

  // The whole block calls this.
  __device__ void finish() {
    if (held_count_)
      keep(held_count_);
    add_ahead();
    __syncthreads();
    if (threadIdx.x < TOPK_EXTREMES && extremes()[threadIdx.x])
      atomicMax(reinterpret_cast<unsigned long long *>(task_.histogram->extremes + threadIdx.x),
                extremes()[threadIdx.x]);
    for (unsigned bin = threadIdx.x; bin < TOPK_BINS; bin += THREADS)
      if (bins()[bin])
        atomicAdd(as_counter(task_.histogram->bins + bin), bins()[bin]);
  }

private:
  static __device__ unsigned *bins() {
    __shared__ unsigned counts[TOPK_BINS];
    return counts;
  }

  static __device__ unsigned long long *extremes() {
    __shared__ unsigned long long greatest[TOPK_EXTREMES];
    return greatest;
  }

  static __device__ topk_candidate *held() {
    __shared__ topk_candidate of_warp[THREADS / 32][64];
    return of_warp[threadIdx.x / 32];
  }

  __device__ void add_ahead() {
    const unsigned sum = warp::reduce(ahead_, warp::Sum{});
    if (warp::lane() == 0 && sum)
      atomicAdd(as_counter(task_.ahead + piece_), sum);
    ahead_ = 0;
  }

  // Adds the last `count` held candidates to the results.
  __device__ void keep(int count) {
    unsigned long long first = 0;
    if (warp::lane() == 0)
      first = atomicAdd(as_counter(&task_.histogram->inside), count);
    const auto at = static_cast<int64_t>(__shfl_sync(~0U, first, 0)) + warp::lane();
    held_count_ -= count;
    __syncwarp();
    uint64_t own[TOPK_EXTREMES] = {};
    if (warp::lane() < count) {
      const topk_candidate candidate = held()[held_count_ + warp::lane()];
      topk_widen_extremes(own, candidate);
      atomicAdd(bins() + topk_bin_of(&task_, topk_item_of(candidate.high, candidate.low)), 1);
      if (at < task_.capacity)
        task_.kept[at] = candidate;
    }
#pragma unroll
    for (int i = 0; i < TOPK_EXTREMES; i++) {
      const auto greatest = warp::reduce(static_cast<unsigned long long>(own[i]), warp::Max{});
      if (warp::lane() == 0)
        atomicMax(extremes() + i, greatest);
    }
    __syncwarp();
  }

  const topk_sift_task &task_;
  int64_t piece_ = 0;
  unsigned ahead_ = 0;
  int held_count_ = 0;
};

// A threshold tells which scores have more than some key, without making their keys.
template <class Real>
struct Threshold {
  Real score;       // A score passes unless it is at most this, so NaN lets all pass.
  unsigned allowed; // This is 0 if none may pass, and otherwise all ones.

  static Threshold above(const topk_query &query, int64_t key) {
    const topk_query plain = {};
    const int64_t infinity = topk_key_of(&plain, query.type, INFINITY);
    const double magnitude = topk_magnitude_of_key(query.type, topk_min(key, infinity));
    return {
        static_cast<Real>(key < -infinity ? NAN : copysign(magnitude, static_cast<double>(key))),
        key < topk_key_of(&plain, query.type, NAN) ? ~0U : 0};
  }

  // Returns a bit for each score that passes.
  __device__ unsigned passed_by(const Real (&scores)[DEPTH]) const {
    unsigned passed = 0;
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      if (!(scores[i] <= score))
        passed |= 1U << i;
    return passed & allowed;
  }
};

// A bound is one end of the window. Equal values pass it only if they have a lower index.
template <class Real>
struct Bound {
  Threshold<Real> strict, with_equal;
  int64_t index;

  static Bound at(const topk_query &query, topk_item item) {
    const int64_t key = topk_item_key(item);
    return {Threshold<Real>::above(query, key), Threshold<Real>::above(query, key - 1),
            topk_item_index(item)};
  }

  __device__ Threshold<Real> for_index(int64_t of) const {
    return of < index ? with_equal : strict;
  }
};

template <topk_type Type>
struct Bounds {
  using Real = std::conditional_t<Type == TOPK_F64, double, float>;
  using Bits = std::conditional_t<Type == TOPK_F64, uint64_t, uint32_t>;
  Bound<Real> ceiling, floor;
  Bits kept, flipped; // These two masks apply `magnitude` and `smallest`.

  static Bounds of(const topk_sift_task &task) {
    constexpr Bits sign = ~(~Bits{0} >> 1);
    return {Bound<Real>::at(task.query, task.window.ceiling),
            Bound<Real>::at(task.query, task.window.floor), task.query.magnitude ? ~sign : ~Bits{0},
            task.query.smallest ? sign : 0};
  }

  __device__ Real score_at(const void *data, int64_t offset) const {
    __builtin_assume(__isGlobal(data));
    auto x = static_cast<Real>(topk_load(data, Type, offset));
    Bits bits;
    memcpy(&bits, &x, sizeof bits);
    bits = (bits & kept) ^ flipped;
    memcpy(&x, &bits, sizeof x);
    return x;
  }
};

// A tile is some consecutive columns of one piece. A lane's i-th score is of the column
// first + lane + 32 * i.
template <topk_type Type>
struct Tile {
  int64_t first;
  // No index in the tile lies outside these two.
  int64_t lowest_index;
  int64_t highest_index;
  unsigned present; // a bit for each score that counts
  typename Bounds<Type>::Real scores[DEPTH];
};

// The thresholds settle nearly all columns, and the rest are read again. Most tiles lie on one side
// of a bound's index, so that even values which equal the bound's need no closer look.
template <topk_type Type>
__device__ void sift_tile(const topk_sift_task &task, const Bounds<Type> &bounds,
                          const topk_piece &piece, const Tile<Type> &tile, Sieve &sieve) {
  const unsigned ahead =
      bounds.ceiling.for_index(tile.highest_index).passed_by(tile.scores) & tile.present;
  unsigned left =
      bounds.floor.for_index(tile.lowest_index).passed_by(tile.scores) & tile.present & ~ahead;
  sieve.count_ahead(__popc(ahead));
  for (; __any_sync(~0U, left); left &= left - 1) {
    const int64_t column = tile.first + warp::lane() + 32 * (__ffs(left) - 1);
    sieve.offer(left ? topk_candidate_at(&task.query, Type, &piece, column) : topk_candidate{});
  }
}

// Loads up to a tile of any kind of piece.
template <topk_type Type>
__device__ Tile<Type> load_tile(const Bounds<Type> &bounds, const topk_piece &piece, int64_t first,
                                int count) {
  const bool has_ids = piece.column_ids, is_mapped = piece.offsets;
  Tile<Type> tile = {first, has_ids ? -1 : topk_index_in(&piece, first),
                     has_ids ? INT64_MAX : topk_index_in(&piece, first + count - 1),
                     (1U << (count - warp::lane() + 31) / 32) - 1};
  const int64_t step = 32 * (is_mapped ? piece.offsets->along->stride : 1);
  // A lane maps a column only when it has left its line.
  topk_line line = {first + warp::lane(), is_mapped ? 0 : TILE_CELLS};
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    if (line.length <= 0)
      line = topk_line_from(piece.offsets, first + warp::lane() + 32 * i);
    tile.scores[i] = bounds.score_at(piece.data, tile.present >> i & 1 ? line.start : 0);
    line = {line.start + step, line.length - 32};
  }
  if (has_ids) {
    const int64_t *ids = piece.column_ids + first;
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      tile.present &= ids[min(warp::lane() + 32 * i, count - 1)] < 0 ? ~(1U << i) : ~0U;
  }
  return tile;
}

// Sifts the warp's tiles from this cell on, as long as they are whole and in one plain array. It
// returns the first cell of its next tile.
template <topk_type Type>
__device__ int64_t sift_dense_tiles(const topk_sift_task &task, const Bounds<Type> &bounds,
                                    const topk_piece &piece, int64_t cell, Sieve &sieve) {
  const void *const data = piece.data;
  const int64_t last = piece.columns - TILE_CELLS, first_column = piece.first_column;
  int64_t first = cell - piece.cells_before;
  for (; first <= last; first += threads_in_grid() * DEPTH) {
    Tile<Type> tile = {first, first_column + first, first_column + first + TILE_CELLS - 1, ~0U};
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      tile.scores[i] = bounds.score_at(data, first + warp::lane() + 32 * i);
    sift_tile(task, bounds, piece, tile, sieve);
  }
  return piece.cells_before + first;
}

// The warps take the tiles in turn, so that they share the candidates of sorted data.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    sift_cells_kernel(const __grid_constant__ topk_sift_task task,
                      const __grid_constant__ Bounds<Type> bounds) {
  Sieve sieve(task);
  const topk_piece *piece = task.pieces;
  for (int64_t cell = thread_in_grid() / 32 * TILE_CELLS; cell < task.count;) {
    piece = topk_piece_holding(&task, piece, cell);
    sieve.turn_to_piece(piece->number);
    const int64_t first = cell - piece->cells_before;
    const auto count =
        static_cast<int>(topk_min(TILE_CELLS - cell % TILE_CELLS, piece->columns - first));
    if (count == TILE_CELLS && !piece->column_ids && !piece->offsets && !piece->indices) {
      cell = sift_dense_tiles(task, bounds, *piece, cell, sieve);
      continue;
    }
    sift_tile(task, bounds, *piece, load_tile(bounds, *piece, first, count), sieve);
    cell += count;
    if (cell % TILE_CELLS == 0)
      cell += threads_in_grid() * DEPTH - TILE_CELLS;
  }
  sieve.finish();
}

// Sifts `count` candidates, or as many runs of a sample.
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    sift_list_kernel(const __grid_constant__ topk_sift_task task, int64_t count) {
  Sieve sieve(task);
  const topk_piece *piece = task.pieces;
  for (int64_t at = thread_in_grid(); at - warp::lane() < count; at += threads_in_grid()) {
    topk_candidate candidate = {};
    if (task.candidates) {
      if (at < count)
        candidate = task.candidates[at];
    } else if (const int64_t cell = topk_sampled_cell(&task, at); cell < task.count) {
      piece = topk_piece_holding(&task, piece, cell);
      candidate =
          topk_candidate_at(&task.query, task.query.type, piece, cell - piece->cells_before);
    }
    sieve.turn_to_piece(__shfl_sync(~0U, candidate.piece, 0));
    sieve.offer(candidate);
  }
  sieve.finish();
}

Grid grid_for(topk_context *context, int64_t items, int per_thread) {
  return {topk_min(topk_ceil_div(items, THREADS * per_thread),
                   device_of(context).multiprocessors * BLOCKS_PER_MULTIPROCESSOR),
          THREADS};
}

} // namespace

topk_status sift(topk_context *context, const topk_sift_task *task) {
  if (task->candidates)
    return launch(context, sift_list_kernel, grid_for(context, task->count, CANDIDATES_PER_THREAD),
                  *task, task->count);
  if (const int64_t runs = topk_ceil_div(task->count, task->step); task->step > 1)
    return launch(context, sift_list_kernel, grid_for(context, runs, 1), *task, runs);
  return with_type(task->query.type, [&](auto type) {
    return launch(context, sift_cells_kernel<type()>, grid_for(context, task->count, DEPTH), *task,
                  Bounds<type()>::of(*task));
  });
}

} // namespace topk
