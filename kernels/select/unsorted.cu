// The unsorted kernel takes long lists with no order and no softmax, from rows that fit in a
// block's registers. A radix select finds the k-th key, and the winners are written in the order of
// the threads that hold them.
#include "block/candidates.cuh"
#include "select/launchers.cuh"

namespace topk {
namespace {

constexpr int MAX_THREADS = 1024;
constexpr int MAX_KEYS = 32; // for each thread, whose masks have a bit for each key

// These are one thread's keys. Each warp holds consecutive tiles.
template <topk_type Type, int N>
struct Keys {
  static constexpr int length = Vector<Type>::length;
  static constexpr int in_tile = TILE_DEPTH * length;
  unsigned at[N]; // short keys, and 0 where absent

  static __device__ __forceinline__ unsigned position(unsigned i) {
    return block::warp_index() * 32 * N + (i / length * 32 + warp::lane()) * length + i % length;
  }

  __device__ __forceinline__ explicit Keys(const Row<Type> &row) {
    Tile<Type> tiles[N / in_tile];
    if (row.is_whole(block::warp_index() * 32 * N / length, 32 * N / length)) {
      // With no test between them, the loads are issued together.
#pragma unroll
      for (int t = 0; t < N / in_tile; t++)
        tiles[t] = row.load_whole_tile(block::warp_index() * (N / in_tile) + t);
      take(tiles);
      return;
    }
#pragma unroll
    for (int t = 0; t < N / in_tile; t++)
      tiles[t] = row.load_tile(block::warp_index() * (N / in_tile) + t);
    take(tiles);
#pragma unroll
    for (int i = 0; i < N; i++)
      at[i] = position(i) - row.head < row.columns ? at[i] : 0;
  }

  template <class Test>
  __device__ __forceinline__ unsigned where(Test test) const {
    unsigned mask = 0;
#pragma unroll
    for (int i = 0; i < N; i++)
      mask |= test(at[i]) ? 1U << i : 0;
    return mask;
  }

  // Returns the bits of the mask whose keys are among the warp's first `count` masked keys.
  static __device__ __forceinline__ unsigned first_of(unsigned mask, int count) {
    unsigned first = 0;
#pragma unroll 1
    for (unsigned of_vector = (1U << length) - 1; of_vector && count > 0; of_vector <<= length) {
      unsigned own = mask & of_vector;
      const int through = warp::running_sum(__popc(own));
      for (int nth = through - __popc(own); own && nth < count; nth++, own &= own - 1)
        first |= own & -own;
      count -= warp::from_lane(through, 31);
    }
    return first;
  }

private:
  __device__ __forceinline__ void take(const Tile<Type> (&tiles)[N / in_tile]) {
#pragma unroll
    for (int i = 0; i < N; i++)
      at[i] = shorten<Type>(tiles[i / in_tile].vectors[i % in_tile / length].key(i % length));
  }
};

// Writes the winners' positions side by side, and returns how many they are. The first keys that
// equal the k-th fill the list. The counts of winners and of ties each fit in half a word.
template <topk_type Type, int N>
__device__ __forceinline__ unsigned list_winners(const Keys<Type, N> &keys, unsigned kth,
                                                 unsigned k, uint16_t *positions) {
  unsigned winners = keys.where([&](unsigned key) { return key > kth; });
  const unsigned ties = keys.where([&](unsigned key) { return key == kth; });
  const block::Prefix prefix = block::prefix_sum(__popc(winners) | __popc(ties) << 16);
  const unsigned room = k - (prefix.total & 0xffff);
  const unsigned before_warp = warp::from_lane(prefix.before, 0);
  const unsigned earlier_ties = min(before_warp >> 16, room);
  winners |= earlier_ties + warp::reduce<unsigned>(__popc(ties), warp::Sum{}) <= room
                 ? ties
                 : keys.first_of(ties, room - earlier_ties);
  unsigned at = (before_warp & 0xffff) + earlier_ties + warp::running_sum(__popc(winners));
#pragma unroll 1
  while (winners) {
    const unsigned bit = 31 - __clz(static_cast<int>(winners));
    positions[--at] = static_cast<uint16_t>(keys.position(bit));
    winners ^= 1U << bit;
  }
  __syncthreads();
  return min((prefix.total & 0xffff) + (prefix.total >> 16), k);
}

template <topk_type Type, int N>
__global__ void __launch_bounds__(MAX_THREADS, 1)
    unsorted_kernel(const __grid_constant__ topk_task given, const int64_t first_selection) {
  uint4 *const shared = dynamic_shared();
  wait_for_previous_kernel();
  topk_task task = contiguous(specialized<Type, true>(given));
  task.sink.output.probabilities = nullptr;
  task.lengths = given.lengths;
  const Row<Type> row(task, first_selection + blockIdx.x, VECTOR_ALIGNMENT);
  const auto k = static_cast<unsigned>(topk_min(task.query.k, task.columns));
  const Keys<Type, N> keys(row);
  const auto for_each = [&](auto take) {
#pragma unroll
    for (const unsigned key : keys.at)
      take(key);
  };
  const unsigned bottom = shorten<Type>(MASKED_KEY<Type>) + given.query.ragged;
  unsigned top = bottom;
  for_each([&](unsigned key) { top = max(top, key); });
  const auto kth = block::radix_select<unsigned>(
      for_each, {shared}, bottom, block::reduce(top, warp::Max{}), block::LIKELY_RANGE<Type>, k, 0);
  __syncthreads();
  auto *const positions = reinterpret_cast<uint16_t *>(shared + blockDim.x);
  const unsigned count = list_winners(keys, kth, k, positions);

  const topk_place place = row.at.place(task);
#pragma unroll 2
  for (unsigned rank = threadIdx.x; rank < count; rank += blockDim.x) {
    const unsigned column = positions[rank] - row.head;
    const topk_entry entry = {task.sink.output.values ? row.value(column) : 0,
                              topk_index_of(&task, column)};
    topk_put_entry(&task.query, &task.sink, place, rank, entry, {});
  }
  task.query.ragged = true;
#pragma unroll 1
  for (int64_t rank = count + threadIdx.x; rank < task.query.k; rank += blockDim.x)
    topk_put_entry(&task.query, &task.sink, place, rank, topk_no_entry(&task.query), {});
  if (given.sink.output.count && threadIdx.x == 0)
    given.sink.output.count[place.selection] = count;
}

int64_t threads_for(const topk_task &task) {
  const int64_t bytes = 16 * vectors_spanned(task, VECTOR_ALIGNMENT);
  return 32 * topk_ceil_div(bytes, 32 * MAX_KEYS * topk_type_size(task.query.type));
}

} // namespace

bool suits_unsorted(const Device &device, const topk_task &task, Span span) {
  const topk_query &query = task.query;
  constexpr unsigned outputs = TOPK_WANT_INDICES | TOPK_WANT_VALUES | TOPK_WANT_COUNT;
  if (!query.unsorted || (query.wanted & ~outputs) || query.type == TOPK_F64 || gathers(task) ||
      task.sink.records)
    return false;
  const int64_t threads = threads_for(task);
  const bool is_large = threads > MAX_THREADS / 3 && span.count > device.multiprocessors;
  return threads <= MAX_THREADS &&
         task.columns <= query.k * (is_large
                                        ? tuning::MAX_UNSORTED_COLUMNS_PER_WINNER_IN_LARGE_BLOCKS
                                        : tuning::MAX_UNSORTED_COLUMNS_PER_WINNER);
}

topk_status select_unsorted(topk_context *context, const topk_task &task, Span span) {
  const int64_t threads = threads_for(task);
  const int64_t shared_bytes = 16 * threads + 2 * topk_min(task.query.k, task.columns);
  const bool is_one_tile = vectors_spanned(task, VECTOR_ALIGNMENT) <= TILE_VECTORS;
  const auto kernel = task.query.type == TOPK_F16    ? unsorted_kernel<TOPK_F16, MAX_KEYS>
                      : task.query.type == TOPK_BF16 ? unsorted_kernel<TOPK_BF16, MAX_KEYS>
                      : is_one_tile                  ? unsorted_kernel<TOPK_F32, MAX_KEYS / 2>
                                                     : unsorted_kernel<TOPK_F32, MAX_KEYS>;
  return launch(context, kernel, {span.count, static_cast<int>(threads), shared_bytes, true}, task,
                span.first);
}

} // namespace topk
