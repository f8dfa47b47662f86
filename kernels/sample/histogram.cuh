// One round of the search for a cut adds a range's weights into bins, and finds the bin in which
// their running sum reaches a goal.
#ifndef TOPK_SAMPLE_HISTOGRAM_CUH
#define TOPK_SAMPLE_HISTOGRAM_CUH

#include "block/histogram.cuh"
#include "sample/row.cuh"

namespace topk::sampling {

constexpr int BIN_BITS = 8;
constexpr int BINS = 1 << BIN_BITS;

// An ordinal numbers the reals in order. Unlike keys, ordinals have no gap at zero.
__device__ __forceinline__ int ordinal_of(float value) {
  const int bits = __float_as_int(value);
  return bits < 0 ? INT32_MIN - bits : bits;
}

__device__ __forceinline__ long long ordinal_of(double value) {
  const long long bits = __double_as_longlong(value);
  return bits < 0 ? INT64_MIN - bits : bits;
}

__device__ __forceinline__ float value_of(int ordinal) {
  return __int_as_float(ordinal < 0 ? INT32_MIN - ordinal : ordinal);
}

__device__ __forceinline__ double value_of(long long ordinal) {
  return __longlong_as_double(ordinal < 0 ? INT64_MIN - ordinal : ordinal);
}

__device__ __forceinline__ float subtract_up(float a, float b) { return __fsub_ru(a, b); }
__device__ __forceinline__ double subtract_up(double a, double b) { return __dsub_ru(a, b); }

// A range includes both its ends, which are values of the type.
template <topk_type Type>
struct Range {
  using Real = RealOf<Type>;
  using Ordinal = decltype(ordinal_of(Real{}));
  static constexpr Ordinal unused = (1 << Element<Type>::unused_key_bits) - 1;
  Real low;
  Real high;

  static __device__ __forceinline__ Real at_least(Real value) {
    return value_of((ordinal_of(value) + unused) & ~unused);
  }
  static __device__ __forceinline__ Real below(Real value) {
    return value_of((ordinal_of(value) - 1) & ~unused);
  }
  __device__ __forceinline__ bool has(Real value) const { return value >= low && value <= high; }
};

// A binning divides a range, with its highest values in the first bin. Bins are equal in the
// ordinal of a value's distance from an origin. That distance is rounded up, so a bin's ends can be
// found exactly.
template <topk_type Type>
class Binning {
public:
  using Real = RealOf<Type>;
  using Key = KeyOf<Type>;

  Binning() = default;

  // An origin as far above the range as that is wide gives bins of much the same width, which suits
  // logits. The origin 0 gives them as many values each, which bounds the rounds on any row.
  __device__ __forceinline__ Binning(Range<Type> range, bool by_width) {
    origin_ = range.high + Real(1.01) * (range.high - range.low);
    origin_ = by_width && isfinite(subtract_up(origin_, range.low)) ? origin_ : 0;
    first_ = ordinal_of(subtract_up(origin_, range.high));
    last_offset_ = offset_of(range.low);
    shift_ = max(block::bit_length(last_offset_) - BIN_BITS, 0);
  }

  __device__ __forceinline__ unsigned operator()(Real value) const {
    return static_cast<unsigned>(offset_of(value) >> shift_);
  }

  // Returns the part of a range that lies in a bin.
  __device__ __forceinline__ Range<Type> narrow(Range<Type> range, unsigned bin) const {
    return {fmax(range.low, Range<Type>::at_least(lowest_before(bin + 1))),
            bin ? fmin(range.high, Range<Type>::below(lowest_before(bin))) : range.high};
  }

private:
  __device__ __forceinline__ Key offset_of(Real value) const {
    return ordinal_of(subtract_up(origin_, value)) - first_;
  }

  __device__ __forceinline__ Real lowest_before(unsigned bin) const {
    const Key offset = min((Key{bin} << shift_) - 1, last_offset_);
    return subtract_up(origin_,
                       value_of(static_cast<typename Range<Type>::Ordinal>(first_ + offset)));
  }

  Real origin_;
  Key first_;
  Key last_offset_;
  int shift_;
};

// Adds to the low word of a mass in shared memory, and returns what is left for the high word. An
// addition of 64 bits would be a loop, which is slow where threads meet.
__device__ __forceinline__ unsigned add_to_low_word(unsigned *word, Mass mass) {
  return static_cast<unsigned>((mass + atomicAdd(word, static_cast<unsigned>(mass))) >> 32);
}

template <topk_type Type>
struct Crossing {
  Mass before; // the mass of earlier bins, or of all if the goal is never reached
  Mass mass;   // of this bin, or 0 if the goal is never reached
  Range<Type> range;
};

// This lies in shared memory. A block has at least a thread for each bin.
template <topk_type Type>
class Histogram {
public:
  using Real = RealOf<Type>;
  using Key = KeyOf<Type>;

  // A barrier must follow.
  __device__ __forceinline__ void clear() {
    if (threadIdx.x < BINS)
      take_bin(threadIdx.x);
    if (threadIdx.x == 0)
      seen_ = Seen::none();
  }

  // Adds those of value_at(0) to value_at(N - 1) that lie in the range, and widens `seen` to them.
  template <int N, class ValueAt>
  __device__ __forceinline__ void add(ValueAt value_at, Range<Type> range,
                                      const Binning<Type> &bin_of, const Weights<Real> &weights,
                                      Range<Type> &seen) {
    unsigned carried[N], any = 0;
#pragma unroll
    for (int i = 0; i < N; i++) {
      const Real value = value_at(i);
      const bool is_within = range.has(value);
      // Adding 0 for the other values costs less than a branch.
      const unsigned bin = is_within ? bin_of(value) : warp::lane() / COPIES;
      carried[i] =
          add_to_low_word(&low_words_[bin][warp::lane() % COPIES], weights(value, is_within));
      any |= carried[i];
      if (is_within)
        seen = {fmin(seen.low, value), fmax(seen.high, value)};
    }
    if (!any)
      return;
#pragma unroll
    for (int i = 0; i < N; i++)
      if (carried[i])
        atomicAdd(&high_words_[bin_of(value_at(i))], carried[i]);
  }

  // Finds the crossing in the sum of the cluster's histograms, and empties them. One thread passes
  // it to `take`, before a barrier. Its range lies within the values that were added, which ends
  // the search at once where all of them tie.
  template <class Take>
  __device__ __forceinline__ void cross(block::Cluster cluster, unsigned round, Mass goal,
                                        const Binning<Type> &binning, Range<Type> seen, Take take) {
    if (__any_sync(~0U, seen.low <= seen.high)) {
      const Key lowest = warp::reduce(key_of(seen.low), warp::Min{});
      const Key highest = warp::reduce(key_of(seen.high), warp::Max{});
      if (warp::lane() == 0) {
        atomicMin(&seen_.lowest, lowest);
        atomicMax(&seen_.highest, highest);
      }
    }
    __syncthreads();
    // Slower blocks may still be reading the report of the round before.
    Report &report = reports_[round % 2];
    if (threadIdx.x < BINS) {
      const Mass through = warp::running_sum(take_bin(threadIdx.x), GROUP);
      report.through[threadIdx.x] = through;
      if (threadIdx.x % GROUP == GROUP - 1)
        report.of_groups[threadIdx.x / GROUP] = through;
    }
    if (threadIdx.x == blockDim.x - 1) {
      report.seen = seen_;
      seen_ = Seen::none();
    }
    cluster.synchronize();
    if (threadIdx.x < (cluster.shift ? BINS : 32))
      find_crossing(cluster, report, goal, binning, take);
    __syncthreads();
  }

private:
  // Lanes take turns among copies of the low words, since ties would wait for each other.
  static constexpr int COPIES = 8;

  // A group has so many bins, and there are as many groups.
  static constexpr int GROUP = 1 << BIN_BITS / 2;

  struct alignas(2 * sizeof(Key)) Seen {
    Key lowest;
    Key highest;

    static __device__ __forceinline__ Seen none() { return {~Key{0}, 0}; }
  };

  struct alignas(16) Report {
    Mass through[BINS]; // the running sum within each group
    Mass of_groups[GROUP];
    Seen seen;
  };

  __device__ __forceinline__ Mass take_bin(unsigned bin) {
    Mass mass = Mass{high_words_[bin]} << 32;
    high_words_[bin] = 0;
    auto *const vectors = reinterpret_cast<uint4 *>(low_words_[bin]);
#pragma unroll
    for (int i = 0; i < COPIES / 4; i++) {
      const uint4 words = vectors[i];
      mass += Mass{words.x} + words.y + words.z + words.w;
      vectors[i] = {};
    }
    return mass;
  }

  // Each lane gets the cluster's sum of one of GROUP masses. Every read of another block has a
  // thread of its own, since one thread's reads would wait for each other.
  static __device__ __forceinline__ Mass sum_over(block::Cluster cluster, Mass *masses,
                                                  Mass *copies) {
    static_assert(MAX_CLUSTER_BLOCKS * GROUP <= BINS);
    Mass *const own = masses + warp::lane() % GROUP;
    if (!cluster.shift)
      return *own;
    const unsigned member = threadIdx.x / GROUP;
    copies[threadIdx.x] = member < cluster.size() ? *cluster.in_member(own, member) : 0;
    asm volatile("bar.sync 1, %0;" ::"n"(BINS) : "memory");
    Mass sum = 0;
#pragma unroll
    for (int first = 0; first < BINS; first += 32)
      sum += copies[first + warp::lane()];
    return sum + warp::from_partner(sum, GROUP);
  }

  // Reading the other blocks is slow, so this reads only the groups' sums, and then one group.
  template <class Take>
  __device__ __forceinline__ void find_crossing(block::Cluster cluster, Report &own, Mass goal,
                                                const Binning<Type> &binning, Take take) {
    const unsigned lane = warp::lane();
    Seen seen = Seen::none();
    if (threadIdx.x < cluster.size())
      seen = cluster.shift ? *cluster.in_member(&own.seen, lane) : own.seen;
    const Mass of_groups = warp::running_sum(sum_over(cluster, own.of_groups, copies_[0]), GROUP);
    const int group = __popc(__ballot_sync(~0U, lane < GROUP && of_groups < goal));
    const Mass earlier = group ? warp::from_lane(of_groups, group - 1) : 0;
    const Mass through =
        earlier + (group < GROUP ? sum_over(cluster, own.through + group * GROUP, copies_[1]) : 0);
    if (block::warp_index() != 0)
      return;
    const Mass previous = __shfl_up_sync(~0U, through, 1);
    const Mass before = lane ? previous : earlier;
    const Range<Type> range = {score_of(warp::reduce(seen.lowest, warp::Min{})),
                               score_of(warp::reduce(seen.highest, warp::Max{}))};
    if (group < GROUP ? lane < GROUP && before < goal && goal <= through : lane == 0)
      take({before, through - before, binning.narrow(range, group * GROUP + lane)});
  }

  alignas(16) unsigned low_words_[BINS][COPIES];
  unsigned high_words_[BINS];
  Seen seen_;
  Report reports_[2];
  Mass copies_[2][BINS]; // of the blocks' groups, and of the bins of one group
};

} // namespace topk::sampling

#endif
