#include "winners.cuh"

#include "block/histogram.cuh"
#include "tiles.cuh"

namespace topk {
namespace {

constexpr int THREADS = 256;
constexpr int DIGIT_BITS = 11;
constexpr int BINS = 1 << DIGIT_BITS;

// The k-th key, as far as its digits are known, and how many keys with those digits are winners.
template <class Key>
struct Cut {
  Key key;
  unsigned ties;
};

struct Counts {
  unsigned above;
  unsigned ties;
};

// Each block takes a share of a selection's tiles.
template <topk_type Type>
struct Plan {
  int64_t first_selection;
  unsigned k;
  unsigned tiles;
  unsigned shares;
  unsigned share_tiles;
  unsigned *bins; // [selection][BINS], largest digit first
  Cut<KeyOf<Type>> *cuts;
  Counts *counts; // [selection][share]

  __device__ unsigned selection() const { return blockIdx.x / shares; }
  __device__ unsigned first_tile() const { return blockIdx.x % shares * share_tiles; }
  __device__ unsigned end_tile() const { return min(first_tile() + share_tiles, tiles); }
};

template <topk_type Type>
__device__ __forceinline__ KeyOf<Type> short_key(const Vector<Type> &vector, int i) {
  return shorten<Type>(vector.key(i));
}

template <topk_type Type, class Function>
__device__ __forceinline__ void for_each_key(const topk_task &task, const Plan<Type> &plan,
                                             Function function) {
  const Row<Type> row(task, plan.first_selection + plan.selection(), LINE_ALIGNMENT);
  Tiles<Type>(row, plan.first_tile() + block::warp_index(), plan.end_tile(), block::warp_count())
      .for_each([&](const Tile<Type> &tile, unsigned /*index*/) {
#pragma unroll
        for (int i = 0; i < TILE_DEPTH * row.length; i++)
          function(short_key(tile.vectors[i / row.length], i % row.length));
      });
}

// Counts the keys that agree with the cut from bit `known` up, by their bits from `shift` up to it.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    histogram_kernel(const __grid_constant__ topk_task task,
                     const __grid_constant__ Plan<Type> plan, const int shift, const int known) {
  __shared__ unsigned bins[BINS];
  for (unsigned bin = threadIdx.x; bin < BINS; bin += THREADS)
    bins[bin] = 0;
  __syncthreads();
  const KeyOf<Type> first_digit = plan.cuts[plan.selection()].key >> shift;
  for_each_key(task, plan, [&](KeyOf<Type> key) {
    const KeyOf<Type> digit = (key >> shift) - first_digit;
    if (digit < 1U << (known - shift))
      atomicAdd(bins + (BINS - 1 - digit), 1);
  });
  __syncthreads();
  for (unsigned bin = threadIdx.x; bin < BINS; bin += THREADS)
    if (bins[bin])
      atomicAdd(plan.bins + int64_t{plan.selection()} * BINS + bin, bins[bin]);
}

// A block a selection: adds a digit to the cut, and empties the histogram for the next one.
template <topk_type Type>
__global__ void digit_kernel(const __grid_constant__ Plan<Type> plan, const int shift) {
  uint4 &bins = reinterpret_cast<uint4 *>(plan.bins)[thread_in_grid()];
  Cut<KeyOf<Type>> &cut = plan.cuts[blockIdx.x];
  const unsigned rank = cut.ties ? cut.ties : plan.k;
  const block::Crossing crossing = block::find_crossing(bins, rank);
  bins = {};
  if (threadIdx.x == 0)
    cut = {cut.key | KeyOf<Type>{BINS - 1 - crossing.bin} << shift, rank - crossing.before};
}

template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    count_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  const KeyOf<Type> cut = plan.cuts[plan.selection()].key;
  Counts own = {};
  for_each_key(task, plan, [&](KeyOf<Type> key) {
    own.above += key > cut;
    own.ties += key == cut;
  });
  own = {block::reduce(own.above, warp::Sum{}), block::reduce(own.ties, warp::Sum{})};
  if (threadIdx.x == 0)
    plan.counts[blockIdx.x] = own;
}

template <topk_type Type>
__device__ __forceinline__ Counts counts_of_earlier_shares(const Plan<Type> &plan) {
  Counts sum = {};
  for (unsigned other = plan.selection() * plan.shares + threadIdx.x; other < blockIdx.x;
       other += THREADS) {
    sum.above += plan.counts[other].above;
    sum.ties += plan.counts[other].ties;
  }
  return {block::reduce(sum.above, warp::Sum{}), block::reduce(sum.ties, warp::Sum{})};
}

// Writes the keys above the cut in column order, and behind them the first of those on it.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    compact_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan,
                   const Lists<KeyOf<Type>> lists) {
  constexpr int length = Vector<Type>::length;
  const Row<Type> row(task, plan.first_selection + plan.selection(), LINE_ALIGNMENT);
  const Cut<KeyOf<Type>> cut = plan.cuts[plan.selection()];
  const unsigned end = plan.end_tile() * TILE_VECTORS;
  Counts done = counts_of_earlier_shares(plan);
  for (unsigned start = plan.first_tile() * TILE_VECTORS; start < end;
       start += THREADS * TILE_DEPTH) {
    // A thread's vectors are consecutive here, so that thread order is column order.
    const unsigned first = start + threadIdx.x * TILE_DEPTH;
    const Tile<Type> tile =
        row.load_vectors([&](int i) { return first < end ? first + i : row.past_the_end; })
            .negated_if(task.query.smallest);
    unsigned above = 0;
    unsigned ties = 0;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH * length; i++) {
      const KeyOf<Type> key = short_key(tile.vectors[i / length], i % length);
      above |= key > cut.key ? 1U << i : 0;
      ties |= key == cut.key && first < end ? 1U << i : 0;
    }
    __syncthreads();
    const block::Prefix prefix = block::prefix_sum(__popc(above) | __popc(ties) << 16);
    Counts next = {done.above + (prefix.before & 0xffff), done.ties + (prefix.before >> 16)};
    done = {done.above + (prefix.total & 0xffff), done.ties + (prefix.total >> 16)};
    for (unsigned bits = above | (next.ties < cut.ties ? ties : 0); bits; bits &= bits - 1) {
      const int i = __ffs(static_cast<int>(bits)) - 1;
      const unsigned at = above >> i & 1 ? next.above++ : plan.k - cut.ties + next.ties++;
      if (at < plan.k)
        lists.put(plan.selection(), at,
                  above >> i & 1 || cut.key ? key_of(tile[tile.bit_of(i / length, i % length)]) : 0,
                  first * length + i - row.head);
    }
  }
}

} // namespace

template <topk_type Type>
topk_status find_winners(topk_context *context, const topk_task &task, Span span,
                         Lists<KeyOf<Type>> lists) {
  const int64_t tiles = topk_ceil_div(vectors_spanned(task, LINE_ALIGNMENT), TILE_VECTORS);
  const int64_t wanted_shares = topk_ceil_div(4 * device_of(context).multiprocessors, span.count);
  const int64_t share_tiles = topk_max(topk_ceil_div(tiles, wanted_shares), THREADS / 32);
  Plan<Type> plan = {span.first, lists.length, static_cast<unsigned>(tiles),
                     static_cast<unsigned>(topk_ceil_div(tiles, share_tiles)),
                     static_cast<unsigned>(share_tiles)};
  const Grid grid = {span.count * plan.shares, THREADS};
  int64_t zeroed_bytes = 0;
  TOPK_TRY(carve_scratch(context, TOPK_SLOT_BACKEND, [&](Carver &carver) {
    plan.bins = carver.take<unsigned>(span.count * BINS);
    plan.cuts = carver.take<Cut<KeyOf<Type>>>(span.count);
    zeroed_bytes = carver.used();
    plan.counts = carver.take<Counts>(grid.blocks);
  }));
  TOPK_TRY(context->backend->clear(context, plan.bins, zeroed_bytes));
  for (int known = 8 * sizeof(KeyOf<Type>) - Element<Type>::idle_key_bits; known > 0;) {
    const int shift = known > DIGIT_BITS ? known - DIGIT_BITS : 0;
    TOPK_TRY(launch(context, histogram_kernel<Type>, grid, task, plan, shift, known));
    TOPK_TRY(launch(context, digit_kernel<Type>, {span.count, BINS / block::BINS_PER_THREAD}, plan,
                    shift));
    known = shift;
  }
  if (plan.shares > 1)
    TOPK_TRY(launch(context, count_kernel<Type>, grid, task, plan));
  return launch(context, compact_kernel<Type>, grid, task, plan, lists);
}

#define INSTANTIATE(type)                                                                          \
  template topk_status find_winners<type>(topk_context *, const topk_task &, Span,                 \
                                          Lists<KeyOf<(type)>>)
INSTANTIATE(TOPK_F32);
INSTANTIATE(TOPK_F64);
INSTANTIATE(TOPK_F16);
INSTANTIATE(TOPK_BF16);

} // namespace topk
