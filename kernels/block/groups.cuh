// Group peaks. The best k elements lie in the k groups with the best (peak, position), ties
// included, so a row is streamed once and only those groups are read again.
#ifndef TOPK_BLOCK_GROUPS_CUH
#define TOPK_BLOCK_GROUPS_CUH

#include "block/survey.cuh"

namespace topk::block {

// A group is 2^shift vectors, and lies within a tile.
constexpr int USUAL_GROUP_SHIFT = 2;
constexpr int MAX_GROUP_SHIFT = 7;

// Stores the peaks of a tile's groups, given those of each lane's vectors.
template <class Key>
__device__ __forceinline__ void store_group_peaks(const Key (&peaks)[TILE_DEPTH], unsigned tile,
                                                  int group_shift, Key *groups) {
  const int lane = warp::lane();
  if (group_shift < USUAL_GROUP_SHIFT) {
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      const Key peak = max(peaks[i], warp::from_partner(peaks[i], group_shift));
      if ((lane & group_shift) == 0)
        groups[(tile * TILE_VECTORS + 32 * i + lane) >> group_shift] = peak;
    }
    return;
  }
  // Four neighbours hold four groups of four vectors. Three exchanges leave each with one group.
  const auto trade = [&](Key low, Key high, int bit) {
    return max(lane & bit ? high : low, warp::from_partner(lane & bit ? low : high, bit));
  };
  Key peak = trade(trade(peaks[0], peaks[1], 1), trade(peaks[2], peaks[3], 1), 2);
  const unsigned vector = lane % 4 * 32 + lane / 4 * 4;
#pragma unroll
  for (int bit = USUAL_GROUP_SHIFT; bit < MAX_GROUP_SHIFT; bit++) {
    if (bit >= group_shift)
      break;
    peak = max(peak, warp::from_partner(peak, 1 << bit % 5));
  }
  if ((vector & ((1U << group_shift) - 1)) == 0)
    groups[(tile * TILE_VECTORS + vector) >> group_shift] = peak;
}

// The block's pass over tiles `first` to `end`, which leaves the peaks of their groups.
template <topk_type Type, bool Extras>
__device__ __forceinline__ Tally<Type> stream(const Row<Type> &row, unsigned first, unsigned end,
                                              const Scale<RealOf<Type>> &scale, int group_shift,
                                              KeyOf<Type> *groups) {
  const Rival<Type> rival = Extras ? Rival<Type>::of(row, row.head) : Rival<Type>{};
  Tally<Type> tally;
  row.for_each_tile(first + warp_index(), end, warp_count(), warp::lane(),
                    [&](const Tile<Type> &tile, unsigned index) {
                      KeyOf<Type> peaks[TILE_DEPTH];
                      tally.template add<Extras>(tile, index, row.task.query, scale, rival, peaks);
                      store_group_peaks(peaks, index - first, group_shift, groups);
                    });
  return tally;
}

// A long list wants small groups: with few to choose from, most elements would be read again.
inline int least_group_shift(int64_t vectors, int64_t k) {
  int shift = USUAL_GROUP_SHIFT;
  while (shift > 0 && vectors >> shift < 3 * shift * k)
    shift--;
  return shift;
}

// The peaks of consecutive runs of 2^shift vectors. A run's item has its last position, so that
// the floor which k runs reach is also reached by k elements.
template <topk_type Type>
struct Peaks {
  const KeyOf<Type> *keys;
  unsigned count;
  int shift;
};

// Each thread starts this many loads before it uses the first.
constexpr int LOADS_IN_FLIGHT = 4;

// Loads from places place(0) to place(count - 1), and calls use(loaded, place) on each.
template <class Place, class Load, class Use>
__device__ __forceinline__ void for_each_loaded(unsigned count, Place place, Load load, Use use) {
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < count; first += LOADS_IN_FLIGHT * blockDim.x) {
    unsigned places[LOADS_IN_FLIGHT];
    decltype(load(0U)) loaded[LOADS_IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
      places[i] = place(min(first + i * blockDim.x, count - 1));
      loaded[i] = load(places[i]);
    }
#pragma unroll
    for (int i = 0; i < LOADS_IN_FLIGHT; i++)
      if (first + i * blockDim.x < count)
        use(loaded[i], places[i]);
  }
}

// Numbers the runs of 2^shift vectors that lie in a list's runs of 2^parent_shift.
template <topk_type Type>
struct Children {
  const ItemOf<Type> *parents;
  Items<Type> items;
  int parent_shift;
  int shift;

  __device__ __forceinline__ unsigned operator()(unsigned i) const {
    const int fan_out = parent_shift - shift;
    const unsigned last_vector = items.position(parents[i >> fan_out]) / Vector<Type>::length;
    return (last_vector >> shift) - (i & ((1U << fan_out) - 1));
  }
};

// Shortlists runs from among `count` of them, numbered by place().
template <topk_type Type, class Place>
__device__ __forceinline__ void shortlist_runs(Shortlist<Type> &list, Items<Type> items,
                                               Peaks<Type> peaks, unsigned count, Place place,
                                               KeyOf<Type> top, bool few_are_likely) {
  using Key = KeyOf<Type>;
  list.narrow(
      [&](Key least, auto take) {
        for_each_loaded(
            count, place, [&](unsigned run) { return run < peaks.count ? peaks.keys[run] : 0; },
            [&](Key key, unsigned run) {
              if (key >= max(least, Key{1}))
                take(items.make(key, ((run + 1) << peaks.shift) * Vector<Type>::length - 1));
            });
      },
      top, few_are_likely || list.is_few(count));
}

// Replaces a list of groups with a list of their elements.
template <topk_type Type>
__device__ __forceinline__ void shortlist_elements(Shortlist<Type> &list, Items<Type> items,
                                                   const Row<Type> &row, int group_shift,
                                                   KeyOf<Type> top) {
  const Children<Type> vectors = {list.items, items, group_shift, 0};
  const unsigned count = list.count << group_shift;
  list.narrow(
      [&](KeyOf<Type> least, auto take) {
        const auto use = [&](const Vector<Type> &vector, unsigned index) {
          offer(vector.negated_if(row.task.query.smallest), index, items, least, take);
        };
        // Gathering waits for a loop of its own, since its call would spill the loads in flight.
        bool skipped_some = false;
        for_each_loaded(
            count, vectors,
            [&](unsigned index) {
              return row.is_whole(index, 1) ? __ldg(row.address(index)) : uint4{};
            },
            [&](uint4 words, unsigned index) {
              if (row.is_whole(index, 1))
                use({words, Vector<Type>::all}, index);
              else
                skipped_some = true;
            });
#pragma unroll 1
        for (unsigned i = threadIdx.x; skipped_some && i < count; i += blockDim.x)
          if (!row.is_whole(vectors(i), 1))
            use(row.load(vectors(i)), vectors(i));
      },
      top, list.floor != 0 || list.is_few(static_cast<unsigned>(row.task.columns)));
}

} // namespace topk::block

#endif
