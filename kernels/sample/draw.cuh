// The draw finds the stretch, and then the column, at which the running mass of what the cut keeps
// exceeds the uniform's share of its total.
#ifndef TOPK_SAMPLE_DRAW_CUH
#define TOPK_SAMPLE_DRAW_CUH

#include "sample/search.cuh"

namespace topk::sampling {

// So many threads draw, and the block's others must have ended.
constexpr unsigned DRAWING_THREADS = BINS;

// Finds the place, among `count`, at which the kept mass exceeds goal_for(the tally of all), and
// has one thread call take(place, the tally before it). Both tallies start from `before`.
template <class Real, class TallyAt, class GoalFor, class Take>
__device__ __forceinline__ void find_place(const Cut<Real> &cut, Tally before, unsigned count,
                                           TallyAt tally_at, GoalFor goal_for, Take take) {
  __shared__ Tally of_warp[DRAWING_THREADS / 32];
  const unsigned each = (count + DRAWING_THREADS - 1) / DRAWING_THREADS, start = threadIdx.x * each;
  const auto tally_within = [&](unsigned place) {
    return place < count ? tally_at(place) : Tally{};
  };
  Tally own = {};
#pragma unroll 1
  for (unsigned i = 0; i < each; i += 2)
    own = own + tally_within(start + i) + tally_within(i + 1 < each ? start + i + 1 : count);
  const Tally sum = own.over_warp();
  if (warp::lane() == 0)
    of_warp[block::warp_index()] = sum;
  __syncthreads();

  const Tally other = warp::lane() < DRAWING_THREADS / 32 ? of_warp[warp::lane()] : Tally{};
  const Tally all = before + other.over_warp();
  // Rounding may have put the goal at the end, and the last place with any mass then takes it.
  const Mass goal = min(goal_for(all), cut.mass_of(all) - 1);
  const auto holds_goal = [&](const Tally &part) {
    return cut.mass_of(before) <= goal && goal < cut.mass_of(before + part);
  };
  before = before + (warp::lane() < block::warp_index() ? other : Tally{}).over_warp();
  if (!holds_goal(sum))
    return;
  before = before +
           Tally{warp::running_sum(own.mass) - own.mass, 0, warp::running_sum(own.ties) - own.ties};
  if (!holds_goal(own))
    return;
  unsigned place = start;
#pragma unroll 1
  for (Tally next; place + 1 < start + each && !holds_goal(next = tally_at(place)); place++)
    before = before + next;
  take(place, before);
}

// One thread calls take(the column, the mass of all that is kept, its count).
template <topk_type Type, class Take>
__device__ __forceinline__ void draw(const SampledRow<Type> &row,
                                     const Weights<RealOf<Type>> &weights,
                                     const Cut<RealOf<Type>> &cut, double uniform, Take take) {
  __shared__ Tally before_stretch;
  __shared__ unsigned first_column;
  Tally kept;
  Mass goal;
  find_place(
      cut, {}, row.stretches, [&](unsigned index) { return row.tallies[index]; },
      [&](const Tally &all) {
        kept = {cut.mass_of(all), cut.count_of(all)};
        return goal = __double2ull_rd(uniform * static_cast<double>(kept.mass));
      },
      [&](unsigned index, const Tally &before) {
        before_stretch = before;
        first_column = index * row.stretch_columns();
      });
  __syncthreads();
  find_place(
      cut, before_stretch, min(row.stretch_columns(), row.columns - first_column),
      [&](unsigned i) { return cut.tally_of(row.value(first_column + i), weights); },
      [&](const Tally &) { return goal; },
      [&](unsigned i, const Tally &) { take(first_column + i, kept.mass, kept.count); });
}

} // namespace topk::sampling

#endif
