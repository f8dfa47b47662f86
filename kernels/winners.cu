#include "winners.cuh"

#include "block/stream.cuh"
#include "sample_places.h"

namespace topk {
namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;
constexpr int DEPTH = 16; // loads that a thread has in flight
constexpr int SAMPLE_THREADS = 1024;
constexpr int SAMPLE_BITS = 14;
constexpr int SAMPLE_SIZE = 1 << SAMPLE_BITS;
static_assert(SAMPLE_SIZE == SAMPLE_THREADS * DEPTH);
constexpr int DIGIT_BITS = 11;
constexpr int BINS = 1 << DIGIT_BITS;
constexpr unsigned NO_COLUMN = ~0U;
constexpr int64_t MAX_SLICE_COLUMNS = 32 * DEPTH * 256; // what Sums can add up

// One selection's progress, in short keys.
template <class Key>
struct Search {
  Key threshold;       // from the sample
  unsigned candidates; // that reach it
  Key top;
  Key cut;       // the k-th key, as far as its digits are known
  unsigned ties; // how many keys with those digits are winners
};

// The consecutive columns that one warp takes.
struct Slice {
  unsigned candidates;
  unsigned above;
  unsigned ties;
};

template <class Key>
struct Candidate {
  Key key;
  unsigned column;
};

template <topk_type Type>
struct Plan {
  int64_t first_selection;
  unsigned k;
  unsigned blocks;   // for each selection
  unsigned capacity; // for each slice's candidates
  unsigned *bins;    // [selection][BINS], largest digit first
  Search<KeyOf<Type>> *searches;
  Slice *slices;
  Sums<Type> *sums; // for each block, if an overview is wanted
  Candidate<KeyOf<Type>> *candidates;

  __device__ unsigned selection() const { return blockIdx.x / blocks; }
  __device__ Search<KeyOf<Type>> &search() const { return searches[selection()]; }
  __device__ Slice &slice() const { return slices[thread_in_grid() / 32]; }
  __device__ auto *slice_candidates() const {
    return candidates + thread_in_grid() / 32 * capacity;
  }
};

template <topk_type Type>
__device__ __forceinline__ KeyOf<Type> short_key(const Selection<Type> &row, unsigned column) {
  const RealOf<Type> value = column < row.columns ? row.value(column) : 0;
  return row.has(column) ? shorten<Type>(key_of(row.score(value))) : 0;
}

// The warp calls function(candidate_at(i)) on 32 at a time, in order. Lanes past the end have no
// column. Each lane first passes a batch of its own to `preview`.
template <class CandidateAt, class Function, class Preview>
__device__ __forceinline__ void for_each(unsigned first, unsigned end, CandidateAt candidate_at,
                                         Function function, Preview preview) {
#pragma unroll 1
  for (; first < end; first += 32 * DEPTH) {
    decltype(candidate_at(0)) loaded[DEPTH];
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      loaded[i] = candidate_at(min(first + 32 * i + warp::lane(), end - 1));
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      loaded[i].column = first + 32 * i + warp::lane() < end ? loaded[i].column : NO_COLUMN;
    preview(loaded);
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      function(loaded[i]);
  }
}

template <topk_type Type, class Function, class Preview>
__device__ __forceinline__ void for_each_column(const topk_task &task, const Plan<Type> &plan,
                                                Function function, Preview preview) {
  const Selection<Type> row(task, plan.first_selection + plan.selection());
  const unsigned columns = max(row.columns, plan.k);
  const unsigned length = ((columns - 1) / (plan.blocks * WARPS) / 64 + 1) * 64;
  const unsigned first = (blockIdx.x % plan.blocks * WARPS + block::warp_index()) * length;
  const unsigned end = min(first + length, columns);
  // Without tests between them, the loads leave together.
  if (end <= row.columns && is_contiguous(task))
    for_each(
        first, end,
        [&](unsigned column) {
          const auto value = Element<Type>::widen(__ldg(row.data + column));
          return Candidate<KeyOf<Type>>{shorten<Type>(key_of(row.score(value))), column};
        },
        function, preview);
  else
    for_each(
        first, end,
        [&](unsigned column) {
          return Candidate<KeyOf<Type>>{short_key(row, column), column};
        },
        function, preview);
}

// All of a slice's columns count if the threshold was too high, or too low for that slice.
template <topk_type Type, class Function>
__device__ __forceinline__ void for_each_candidate(const topk_task &task, const Plan<Type> &plan,
                                                   Function function) {
  const auto nothing = [](const auto &) {};
  if (plan.search().candidates < plan.k || plan.slice().candidates > plan.capacity)
    for_each_column(task, plan, function, nothing);
  else
    for_each(
        0, plan.slice().candidates, [&](unsigned i) { return plan.slice_candidates()[i]; },
        function, nothing);
}

// A block a selection. The sample has one column, at random, from each equal part of the row.
template <topk_type Type>
__global__ void __launch_bounds__(SAMPLE_THREADS)
    sample_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  using Key = KeyOf<Type>;
  [[maybe_unused]] __shared__ uint4 bins[SAMPLE_THREADS]; // for nvcc 12.0
  take_turn();
  const Selection<Type> row(task, plan.first_selection + blockIdx.x);
  Key keys[DEPTH];
  Key top = 0;
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const unsigned part = i * SAMPLE_THREADS + threadIdx.x;
    keys[i] = short_key(row, topk_sample_place(part, SAMPLE_BITS, row.columns));
    top = max(top, keys[i]);
  }
  top = block::reduce(top, warp::Max{});
  const float mean = fminf(1, static_cast<float>(plan.k) / static_cast<float>(row.columns)) *
                     static_cast<float>(SAMPLE_SIZE);
  const auto rank = static_cast<unsigned>(mean + tuning::WINNERS_DEVIATIONS * sqrtf(mean) + 3);
  const Key threshold = block::radix_select<Key>(
      [&](auto take) {
#pragma unroll
        for (const Key key : keys)
          take(key);
      },
      {bins}, 0, top, block::LIKELY_RANGE<Type>, rank, rank / 32);
  if (threadIdx.x == 0)
    plan.searches[blockIdx.x].threshold = threshold;
}

// How many earlier lanes are among these.
__device__ __forceinline__ unsigned lanes_before(unsigned lanes) {
  return __popc(lanes & ((1U << warp::lane()) - 1));
}

// A lane's sums and its highest key.
template <topk_type Type>
struct Overview {
  Sums<Type> sums = Sums<Type>::empty();
  KeyOf<Type> top = MASKED_KEY<Type>;

  __device__ __forceinline__ void add(const Candidate<KeyOf<Type>> (&batch)[DEPTH],
                                      const topk_query &query, const Scale<RealOf<Type>> &scale,
                                      const Threshold<Type> &target) {
    const auto key_at = [&](int i) {
      return batch[i].column == NO_COLUMN ? 0 : restore<Type>(batch[i].key);
    };
    KeyOf<Type> highest = MASKED_KEY<Type>;
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      highest = max(highest, key_at(i));
    top = max(top, highest);
    sums.template add<DEPTH>([&](int i) { return score_of(max(key_at(i), MASKED_KEY<Type>)); },
                             score_of(highest), query, scale);
    if (target.key) {
      const Threshold<Type> shortened = {shorten<Type>(target.key), target.end};
#pragma unroll
      for (int i = 0; i < DEPTH; i++)
        sums.ahead +=
            batch[i].column != NO_COLUMN && shortened.admits(batch[i].key, batch[i].column);
    }
  }
};

template <topk_type Type>
__global__ void __launch_bounds__(THREADS, Type == TOPK_F64 ? 2 : 4)
    collect_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan,
                   const Scale<RealOf<Type>> scale) {
  take_turn();
  const KeyOf<Type> threshold = plan.search().threshold;
  const auto target =
      Threshold<Type>::of_target({task, plan.first_selection + plan.selection()}, 0);
  auto *const candidates = plan.slice_candidates();
  unsigned count = 0;
  Overview<Type> overview;
  for_each_column(
      task, plan,
      [&](Candidate<KeyOf<Type>> element) {
        const bool passes = element.key >= threshold && element.column != NO_COLUMN;
        const unsigned passing = __ballot_sync(~0U, passes);
        if (passes && count + lanes_before(passing) < plan.capacity)
          candidates[count + lanes_before(passing)] = element;
        count += __popc(passing);
      },
      [&](const auto &batch) {
        if (plan.sums)
          overview.add(batch, task.query, scale, target);
      });
  if (warp::lane() == 0) {
    plan.slice().candidates = count;
    atomicAdd(&plan.search().candidates, count);
  }
  if (!plan.sums)
    return;
  block::BlockSums<Type>::add(overview.sums, task.query, scale);
  const KeyOf<Type> top = block::reduce(overview.top, warp::Max{});
  const Sums<Type> sums = block::BlockSums<Type>::total(task.query, scale);
  if (threadIdx.x == 0) {
    plan.sums[blockIdx.x] = sums;
    atomicMax(&plan.search().top, top);
  }
}

// A warp a selection.
template <topk_type Type>
__global__ void overview_kernel(const __grid_constant__ topk_task task,
                                const __grid_constant__ Plan<Type> plan,
                                const Scale<RealOf<Type>> scale, topk_head *overviews) {
  take_turn();
  const Selection<Type> row(task, plan.first_selection + blockIdx.x);
  const KeyOf<Type> top = plan.searches[blockIdx.x].top;
  Sums<Type> sums = Sums<Type>::empty();
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < plan.blocks; i += 32)
    sums.absorb(plan.sums[blockIdx.x * plan.blocks + i], scale);
  sums = sums.over_warp(task.query, scale);
  sums.move_to(reference_of<Type>(top), scale);
  if (threadIdx.x == 0)
    overviews[blockIdx.x] = {sums.summary(row, 0), {row.sign() * score_of(top), -1}};
}

// Counts the keys that agree with the cut from bit `known` up, by their bits from `shift` up to it.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    histogram_kernel(const __grid_constant__ topk_task task,
                     const __grid_constant__ Plan<Type> plan, const int shift, const int known) {
  __shared__ unsigned bins[BINS];
  take_turn();
  for (unsigned bin = threadIdx.x; bin < BINS; bin += THREADS)
    bins[bin] = 0;
  __syncthreads();
  const KeyOf<Type> first_digit = plan.search().cut >> shift;
  for_each_candidate(task, plan, [&](Candidate<KeyOf<Type>> candidate) {
    const KeyOf<Type> digit = (candidate.key >> shift) - first_digit;
    if (digit < 1U << (known - shift) && candidate.column != NO_COLUMN)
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
  take_turn();
  uint4 &bins = reinterpret_cast<uint4 *>(plan.bins)[thread_in_grid()];
  Search<KeyOf<Type>> &search = plan.searches[blockIdx.x];
  const unsigned rank = search.ties ? search.ties : plan.k;
  const block::Crossing crossing = block::find_crossing(bins, rank);
  bins = {};
  if (threadIdx.x == 0) {
    search.cut |= KeyOf<Type>{BINS - 1 - crossing.bin} << shift;
    search.ties = rank - crossing.before;
  }
}

template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    count_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  take_turn();
  const KeyOf<Type> cut = plan.search().cut;
  unsigned above = 0;
  unsigned ties = 0;
  for_each_candidate(task, plan, [&](Candidate<KeyOf<Type>> candidate) {
    above += candidate.key > cut && candidate.column != NO_COLUMN;
    ties += candidate.key == cut && candidate.column != NO_COLUMN;
  });
  plan.slice().above = warp::reduce(above, warp::Sum{});
  plan.slice().ties = warp::reduce(ties, warp::Sum{});
}

template <topk_type Type>
__device__ __forceinline__ unsigned sum_of_earlier_slices(const Plan<Type> &plan,
                                                          unsigned Slice::*count) {
  unsigned sum = 0;
  for (unsigned slice = plan.selection() * plan.blocks * WARPS + threadIdx.x;
       slice < blockIdx.x * WARPS; slice += THREADS)
    sum += plan.slices[slice].*count;
  const unsigned in_block = warp::lane() < block::warp_index()
                                ? plan.slices[blockIdx.x * WARPS + warp::lane()].*count
                                : 0;
  return block::reduce(sum, warp::Sum{}) + warp::reduce(in_block, warp::Sum{});
}

// Writes the keys above the cut in column order, and behind them the first of those on it.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    compact_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan,
                   const Lists<KeyOf<Type>> lists) {
  take_turn();
  const KeyOf<Type> cut = plan.search().cut;
  unsigned next_above = sum_of_earlier_slices(plan, &Slice::above);
  unsigned next_tie = sum_of_earlier_slices(plan, &Slice::ties) + plan.k - plan.search().ties;
  if (plan.slice().above == 0 && (plan.slice().ties == 0 || next_tie >= plan.k))
    return;
  for_each_candidate(task, plan, [&](Candidate<KeyOf<Type>> candidate) {
    const bool wins = candidate.key >= cut && candidate.column != NO_COLUMN;
    const unsigned above = __ballot_sync(~0U, wins && candidate.key > cut);
    const unsigned ties = __ballot_sync(~0U, wins) ^ above;
    const unsigned at =
        candidate.key > cut ? next_above + lanes_before(above) : next_tie + lanes_before(ties);
    if (wins && at < plan.k)
      lists.put(plan.selection(), at, candidate.key ? restore<Type>(candidate.key) : 0,
                candidate.column);
    next_above += __popc(above);
    next_tie += __popc(ties);
  });
}

// Room for a selection's candidates, or none where they would be much of the row.
int64_t candidate_room(const topk_task &task) {
  const int64_t room = topk_max(tuning::CANDIDATES_A_WINNER * task.query.k, task.columns / 512);
  return 2 * room <= task.columns ? room : 0;
}

} // namespace

int64_t winners_scratch_bytes(const topk_task &task) {
  return 4 * BINS + 1024 + task.columns / MAX_SLICE_COLUMNS * 16 +
         candidate_room(task) * (task.query.type == TOPK_F64 ? 16 : 8);
}

template <topk_type Type>
topk_status find_winners(topk_context *context, const topk_task &task, Span span,
                         Lists<KeyOf<Type>> lists, topk_head *overviews) {
  const int64_t blocks = clamp(4 * device_of(context).multiprocessors / span.count,
                               topk_ceil_div(task.columns, WARPS * MAX_SLICE_COLUMNS),
                               topk_ceil_div(task.columns, int64_t{THREADS} * DEPTH));
  Plan<Type> plan = {span.first, lists.length, static_cast<unsigned>(blocks),
                     static_cast<unsigned>(candidate_room(task) / (blocks * WARPS))};
  const Grid grid = {span.count * blocks, THREADS, 0, true};
  int64_t zeroed_bytes = 0;
  TOPK_TRY(lay_out_scratch(context, TOPK_SLOT_BACKEND, [&](Arena &arena) {
    plan.bins = arena.take<unsigned>(span.count * BINS);
    plan.searches = arena.take<Search<KeyOf<Type>>>(span.count);
    zeroed_bytes = arena.used();
    plan.slices = arena.take<Slice>(grid.blocks * WARPS);
    plan.sums = overviews ? arena.take<Sums<Type>>(grid.blocks) : nullptr;
    plan.candidates = arena.take<Candidate<KeyOf<Type>>>(grid.blocks * WARPS * plan.capacity);
  }));
  TOPK_TRY(context->backend->clear(context, plan.bins, zeroed_bytes));
  const auto scale = scale_of<Type>(task.query);
  if (plan.capacity)
    TOPK_TRY(
        launch(context, sample_kernel<Type>, {span.count, SAMPLE_THREADS, 0, true}, task, plan));
  if (plan.capacity || overviews)
    TOPK_TRY(launch(context, collect_kernel<Type>, grid, task, plan, scale));
  if (overviews)
    TOPK_TRY(launch(context, overview_kernel<Type>, {span.count, 32, 0, true}, task, plan, scale,
                    overviews));
  for (int known = 8 * sizeof(KeyOf<Type>) - Element<Type>::idle_key_bits; known > 0;) {
    const int shift = known > DIGIT_BITS ? known - DIGIT_BITS : 0;
    TOPK_TRY(launch(context, histogram_kernel<Type>, grid, task, plan, shift, known));
    TOPK_TRY(launch(context, digit_kernel<Type>,
                    {span.count, BINS / block::BINS_PER_THREAD, 0, true}, plan, shift));
    known = shift;
  }
  TOPK_TRY(launch(context, count_kernel<Type>, grid, task, plan));
  return launch(context, compact_kernel<Type>, grid, task, plan, lists);
}

#define INSTANTIATE(type)                                                                          \
  template topk_status find_winners<type>(topk_context *, const topk_task &, Span,                 \
                                          Lists<KeyOf<(type)>>, topk_head *)
INSTANTIATE(TOPK_F32);
INSTANTIATE(TOPK_F64);
INSTANTIATE(TOPK_F16);
INSTANTIATE(TOPK_BF16);

} // namespace topk
