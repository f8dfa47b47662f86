// What a block learns from one pass over a selection, and the ending that it leads to.
#ifndef TOPK_BLOCK_SURVEY_CUH
#define TOPK_BLOCK_SURVEY_CUH

#include "block/emit.cuh"
#include "block/shortlist.cuh"
#include "row.cuh"
#include "warp/sums.cuh"

namespace topk::block {

// One thread's share of the pass.
template <topk_type Type>
struct Tally {
  using Key = KeyOf<Type>;
  Sums<Type> sums = Sums<Type>::empty();
  Key best = 0;

  // Takes in a tile of scores, and gives the peak of each of its vectors.
  template <bool Extras>
  __device__ __forceinline__ void add(const Tile<Type> &tile, unsigned tile_index,
                                      const topk_query &query, const Scale<RealOf<Type>> &scale,
                                      const Rival<Type> &rival, Key (&peaks)[TILE_DEPTH]) {
    constexpr int length = Vector<Type>::length;
    Key peak = 0;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      peaks[i] = tile.vectors[i].peak_key();
      peak = max(peak, peaks[i]);
    }
    best = max(best, peak);
    if (topk_needs_sum(&query))
      sums.template add<Extras, TILE_DEPTH * length>(
          [&](int i) { return tile.vectors[i / length][i % length]; }, score_of(peak), scale);
    if (Extras && rival.key) {
      const unsigned first = (tile_index * TILE_VECTORS + warp::lane()) * length;
#pragma unroll
      for (int i = 0; i < TILE_DEPTH * length; i++)
        sums.ahead += rival.is_behind(tile.vectors[i / length].key(i % length),
                                      first + i / length * 32 * length + i % length);
    }
  }
};

template <topk_type Type>
class Survey {
public:
  using Key = KeyOf<Type>;
  using Real = RealOf<Type>;

  Key top;   // the peak
  Key floor; // at least k columns reach it, unless it is 0

  // Combines the threads' tallies, with a barrier. A k of 0 asks for no floor. Sums that come
  // from other columns than the tally's best need a bound on their reference, as `sums_peak`.
  __device__ __forceinline__ Survey(const Tally<Type> &tally, const topk_query &query,
                                    const Scale<Real> &scale, unsigned k, Key sums_peak = 0) {
    // Each of two warps can find its share of k sooner than both can bisect.
    const unsigned share = (k + warp_count() - 1) >> (warp_count() - 1);
    const bool sorts = warp_count() <= 2 && k >= 1 && k <= blockDim.x;
    // The reduction stays outside the branch: ptxas 13.0 gives a lone one the wrong predicate.
    Warp own = {tally.sums, warp::reduce(max(tally.best, sums_peak), warp::Max{}),
                warp::reduce(tally.best, warp::Min{})};
    if (sorts)
      own.floor = warp::from_lane(warp::sort(tally.best), static_cast<int>(share) - 1);
    own.sums = tally.sums.over_lanes(reference_of<Type>(own.top), query, scale);
    if (warp::lane() == 0)
      warps()[warp_index()] = own;
    __syncthreads();
    const Warp &other = warps()[min(warp::lane(), warp_count() - 1)];
    top = warp::reduce(other.top, warp::Max{});
    floor = warp::reduce(other.floor, warp::Min{});
    if (!sorts)
      floor = k >= 1 && k <= blockDim.x ? bisect(tally.best, floor, k) : 0;
  }

  // About the peak. Whole warps call this.
  __device__ __forceinline__ Sums<Type> sums(const topk_query &query,
                                             const Scale<Real> &scale) const {
    if (warp_count() == 1)
      return warps()[0].sums;
    const Sums<Type> part =
        warp::lane() < warp_count() ? warps()[warp::lane()].sums : Sums<Type>::empty();
    return part.over_lanes(reference_of<Type>(top), query, scale);
  }

  // Whether the floor is likely to let few more than k columns through.
  __device__ __forceinline__ bool is_tight(int64_t k) const {
    return floor != 0 && k <= blockDim.x / 2;
  }

  // Sorts a shortlist of the row's elements, and writes the results.
  __device__ __forceinline__ void conclude(const Row<Type> &row, Items<Type> items,
                                           Shortlist<Type> &list, const Scale<Real> &scale) const {
    const topk_task &task = row.task;
    const Sums<Type> total = sums(task.query, scale);
    list.sort(top);
    emit(
        task, row.at.place(task), list.count, row.sign() * score_of(top), total.sum,
        [&](unsigned rank) {
          const ItemOf<Type> item = list.items[rank];
          return row.entry(items.key(item), items.position(item) - row.head);
        },
        [&] { return total.summary(row, list.count); });
  }

private:
  struct Warp {
    Sums<Type> sums;
    Key top;
    Key floor;
  };

  // A key that k of the threads' peaks reach, and few more. All of them reach `bottom`.
  __device__ __forceinline__ Key bisect(Key best, Key bottom, unsigned k) const {
    const Key own = shorten<Type>(best);
    Key low = shorten<Type>(bottom);
    for (Key high = shorten<Type>(top); low < high;) {
      const Key middle = high - (high - low) / 2;
      const unsigned reaching = __syncthreads_count(own >= middle);
      if (reaching < k) {
        high = middle - 1;
      } else {
        low = middle;
        if (reaching <= k + k / 16 + 2)
          break;
      }
    }
    return restore<Type>(low);
  }

  static __device__ __forceinline__ Warp *warps() {
    __shared__ Warp storage[MAX_WARPS];
    return storage;
  }
};

// Offers the elements of a vector of scores that may reach the key.
template <topk_type Type, class Take>
__device__ __forceinline__ void offer(const Vector<Type> &vector, unsigned index, Items<Type> items,
                                      KeyOf<Type> key, Take take) {
  for (unsigned bits = vector.reaching(key); bits; bits &= bits - 1) {
    const int i = __ffs(static_cast<int>(bits)) - 1;
    take(items.make(key_of(vector[i]), index * Vector<Type>::length + i));
  }
}

// The same for a lane's part of a tile, in one loop so that the lanes' few hits go side by side.
template <topk_type Type, class Take>
__device__ __forceinline__ void offer(const Tile<Type> &tile, unsigned index, Items<Type> items,
                                      KeyOf<Type> key, Take take) {
  constexpr int length = Vector<Type>::length;
  unsigned bits = 0;
#pragma unroll
  for (int v = 0; v < TILE_DEPTH; v++)
    bits |= tile.vectors[v].reaching(key) << v * length;
  for (; bits; bits &= bits - 1) {
    const unsigned i = __ffs(static_cast<int>(bits)) - 1;
    const unsigned vector = index * TILE_VECTORS + i / length * 32 + warp::lane();
    take(items.make(key_of(tile[i]), vector * length + i % length));
  }
}

} // namespace topk::block

#endif
