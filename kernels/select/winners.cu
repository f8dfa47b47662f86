#include "select/winners.cuh"

#include "block/stream.cuh"
#include "select/estimate.cuh"

namespace topk {
namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;
constexpr int DEPTH = 16; // loads that a thread has in flight
constexpr int DIGIT_BITS = 11;
constexpr int BINS = 1 << DIGIT_BITS;
constexpr unsigned NO_COLUMN = ~0U;
constexpr int64_t MAX_SLICE_COLUMNS = 32 * DEPTH * 256; // what Sums can add up

// A search is one selection's progress. Its keys are short keys.
template <class Key>
struct Search {
  unsigned candidates; // how many reach the estimate
  Key top;
  Key kth;       // the k-th key, as far as its digits are known
  unsigned ties; // how many keys with those digits are winners
};

// A slice is the consecutive columns that one warp takes.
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
  unsigned blocks;           // for each selection
  unsigned capacity;         // for each slice's candidates
  unsigned *bins;            // [selection][BINS], largest digit first
  Estimate<Type> *estimates; // null if no candidates are kept
  Search<KeyOf<Type>> *searches;
  Slice *slices;
  Sums<Type> *sums; // for each block, if heads are wanted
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

// The warp calls function(candidate_at(i)) on 32 candidates at a time, in order. Lanes past the end
// get NO_COLUMN. Each lane first passes its whole batch to `preview`.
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
  // With no tests between them, the loads are issued together.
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

// All of a slice's columns count as candidates if the estimate was too high for the row, or too low
// for that slice.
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

// Returns how many lanes of the mask come before this one.
__device__ __forceinline__ unsigned lanes_before(unsigned lanes) {
  return __popc(lanes & ((1U << warp::lane()) - 1));
}

// These are a lane's sums and its highest key.
template <topk_type Type>
struct RowTotals {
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
  wait_for_previous_kernel();
  const KeyOf<Type> threshold =
      plan.estimates ? shorten<Type>(Items<Type>::key(plan.estimates[plan.selection()].floor)) : 0;
  const auto target =
      Threshold<Type>::of_target({task, plan.first_selection + plan.selection()}, 0);
  auto *const candidates = plan.slice_candidates();
  unsigned count = 0;
  RowTotals<Type> totals;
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
          totals.add(batch, task.query, scale, target);
      });
  if (warp::lane() == 0) {
    plan.slice().candidates = count;
    atomicAdd(&plan.search().candidates, count);
  }
  if (!plan.sums)
    return;
  block::BlockSums<Type>::add(totals.sums, task.query, scale);
  const KeyOf<Type> top = block::reduce(totals.top, warp::Max{});
  const Sums<Type> sums = block::BlockSums<Type>::total(task.query, scale);
  if (threadIdx.x == 0) {
    plan.sums[blockIdx.x] = sums;
    atomicMax(&plan.search().top, top);
  }
}

// Each warp takes one selection.
template <topk_type Type>
__global__ void heads_kernel(const __grid_constant__ topk_task task,
                             const __grid_constant__ Plan<Type> plan,
                             const Scale<RealOf<Type>> scale, topk_head *heads) {
  wait_for_previous_kernel();
  const Selection<Type> row(task, plan.first_selection + blockIdx.x);
  const KeyOf<Type> top = plan.searches[blockIdx.x].top;
  Sums<Type> sums = Sums<Type>::empty();
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < plan.blocks; i += 32)
    sums.absorb(plan.sums[blockIdx.x * plan.blocks + i], scale);
  sums = sums.over_warp(task.query, scale);
  sums.move_to(reference_of<Type>(top), scale);
  if (threadIdx.x == 0)
    heads[blockIdx.x] = {sums.summary(row, 0), {row.sign() * score_of(top), -1}};
}

// Counts the keys that agree with the k-th key from bit `known` up, by their bits from `shift` to
// `known`.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    histogram_kernel(const __grid_constant__ topk_task task,
                     const __grid_constant__ Plan<Type> plan, const int shift, const int known) {
  __shared__ unsigned bins[BINS];
  wait_for_previous_kernel();
  for (unsigned bin = threadIdx.x; bin < BINS; bin += THREADS)
    bins[bin] = 0;
  __syncthreads();
  const KeyOf<Type> first_digit = plan.search().kth >> shift;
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

// Each block adds a digit to one selection's k-th key, and empties the histogram for the next
// digit.
template <topk_type Type>
__global__ void digit_kernel(const __grid_constant__ Plan<Type> plan, const int shift) {
  wait_for_previous_kernel();
  uint4 &bins = reinterpret_cast<uint4 *>(plan.bins)[thread_in_grid()];
  Search<KeyOf<Type>> &search = plan.searches[blockIdx.x];
  const unsigned rank = search.ties ? search.ties : plan.k;
  const block::Crossing crossing = block::find_crossing(bins, rank);
  bins = {};
  if (threadIdx.x == 0) {
    search.kth |= KeyOf<Type>{BINS - 1 - crossing.bin} << shift;
    search.ties = rank - crossing.before;
  }
}

template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    count_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  wait_for_previous_kernel();
  const KeyOf<Type> kth = plan.search().kth;
  unsigned above = 0;
  unsigned ties = 0;
  for_each_candidate(task, plan, [&](Candidate<KeyOf<Type>> candidate) {
    above += candidate.key > kth && candidate.column != NO_COLUMN;
    ties += candidate.key == kth && candidate.column != NO_COLUMN;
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

// Writes the keys above the k-th in column order, and behind them the first of its ties.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    compact_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan,
                   const Lists<KeyOf<Type>> lists) {
  wait_for_previous_kernel();
  const KeyOf<Type> kth = plan.search().kth;
  unsigned next_above = sum_of_earlier_slices(plan, &Slice::above);
  unsigned next_tie = sum_of_earlier_slices(plan, &Slice::ties) + plan.k - plan.search().ties;
  if (plan.slice().above == 0 && (plan.slice().ties == 0 || next_tie >= plan.k))
    return;
  for_each_candidate(task, plan, [&](Candidate<KeyOf<Type>> candidate) {
    const bool wins = candidate.key >= kth && candidate.column != NO_COLUMN;
    const unsigned above = __ballot_sync(~0U, wins && candidate.key > kth);
    const unsigned ties = __ballot_sync(~0U, wins) ^ above;
    const unsigned at =
        candidate.key > kth ? next_above + lanes_before(above) : next_tie + lanes_before(ties);
    if (wins && at < plan.k)
      lists.put(plan.selection(), at, candidate.key ? restore<Type>(candidate.key) : 0,
                candidate.column);
    next_above += __popc(above);
    next_tie += __popc(ties);
  });
}

// Returns the room for a selection's candidates, which is 0 where they would be much of the row.
int64_t candidate_room(const topk_task &task) {
  const int64_t room = topk_max(tuning::CANDIDATES_PER_WINNER * task.query.k, task.columns / 512);
  return 2 * room <= task.columns ? room : 0;
}

} // namespace

int64_t winners_scratch_bytes(const topk_task &task) {
  const int64_t room = candidate_room(task);
  return 4 * BINS + 1024 + task.columns / MAX_SLICE_COLUMNS * 16 +
         (room ? room + MAX_SAMPLE_MAXIMA : 0) * (task.query.type == TOPK_F64 ? 16 : 8);
}

template <topk_type Type>
topk_status find_winners(topk_context *context, const topk_task &task, Span span,
                         Lists<KeyOf<Type>> lists, topk_head *heads) {
  const int64_t blocks = clamp(4 * device_of(context).multiprocessors / span.count,
                               topk_ceil_div(task.columns, WARPS * MAX_SLICE_COLUMNS),
                               topk_ceil_div(task.columns, int64_t{THREADS} * DEPTH));
  Plan<Type> plan = {span.first, lists.length, static_cast<unsigned>(blocks),
                     static_cast<unsigned>(candidate_room(task) / (blocks * WARPS))};
  const Grid grid = {span.count * blocks, THREADS, 0, true};
  EstimatePlan estimate = EstimatePlan::of(device_of(context), task, span.count);
  int64_t zeroed_bytes = 0;
  TOPK_TRY(lay_out_scratch(context, TOPK_SLOT_BACKEND, [&](Arena &arena) {
    plan.bins = arena.take<unsigned>(span.count * BINS);
    plan.searches = arena.take<Search<KeyOf<Type>>>(span.count);
    zeroed_bytes = arena.used();
    plan.slices = arena.take<Slice>(grid.blocks * WARPS);
    plan.sums = heads ? arena.take<Sums<Type>>(grid.blocks) : nullptr;
    plan.candidates = arena.take<Candidate<KeyOf<Type>>>(grid.blocks * WARPS * plan.capacity);
    if (plan.capacity) {
      plan.estimates = arena.take<Estimate<Type>>(span.count);
      estimate.maxima = arena.take<ItemOf<Type>>(span.count * estimate.maxima_count);
    }
  }));
  TOPK_TRY(context->backend->clear(context, plan.bins, zeroed_bytes));
  const auto scale = scale_of<Type>(task.query);
  if (plan.capacity)
    TOPK_TRY(estimate_floors(context, task, span, estimate, plan.estimates));
  if (plan.capacity || heads)
    TOPK_TRY(launch(context, collect_kernel<Type>, grid, task, plan, scale));
  if (heads)
    TOPK_TRY(
        launch(context, heads_kernel<Type>, {span.count, 32, 0, true}, task, plan, scale, heads));
  for (int known = 8 * sizeof(KeyOf<Type>) - Element<Type>::unused_key_bits; known > 0;) {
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
