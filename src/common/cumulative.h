/* These functions finish a list whose running sum matters, as it does for top_p, the tail and the
 * sample. They compile as C and as CUDA. */
#ifndef TOPK_CUMULATIVE_H
#define TOPK_CUMULATIVE_H

#include "task.h"
#include "warp.h"

/* A topk_list gives a sorted list's entries by subscript. A kernel passes an object that makes them
 * from its own items. */
#ifdef __CUDACC__
#define TOPK_ON_LIST                                                                               \
  template <class topk_list>                                                                       \
  TOPK_IN_WARP
#else
typedef const topk_entry *topk_list;
#define TOPK_ON_LIST TOPK_IN_WARP
#endif

/* A prefix is the first `count` entries of a list, with the sum of their terms. */
typedef struct topk_prefix {
  topk_count count;
  double sum;
} topk_prefix;

/* Each lane takes consecutive entries, so that one scan serves for the whole list. */
typedef struct topk_lane_entries {
  topk_prefix before;
  topk_prefix own; /* without padding */
  double first_term;
  double peak;
} topk_lane_entries;

TOPK_ON_LIST topk_lane_entries topk_deal_entries(const topk_query *query, topk_list list,
                                                 topk_count count, double peak) {
  const topk_count each = (count + TOPK_WARP_LANES - 1) / TOPK_WARP_LANES;
  topk_lane_entries lane = {{each * (topk_count)topk_lane(), 0}, {0, 0}, 0, peak};
  TOPK_ROLLED
  for (; lane.own.count < each && lane.before.count + lane.own.count < count; lane.own.count++) {
    const topk_entry entry = list[lane.before.count + lane.own.count];
    if (topk_is_padding(query, entry))
      break;
    lane.own.sum += topk_term(query, entry, peak);
    lane.first_term = lane.own.count ? lane.first_term : lane.own.sum;
  }
  lane.before.sum = topk_sum_below_lane(lane.own.sum);
  return lane;
}

/* Returns the whole list as a prefix. The sum comes from the last lane with a term that is not 0,
 * since later lanes may round it otherwise. */
TOPK_IN_WARP topk_prefix topk_whole_list(const topk_lane_entries *lane) {
  const int last_listed = topk_count_lanes(topk_lanes_where(lane->own.count > 0) >> 1);
  const int last_weighty = topk_count_lanes(topk_lanes_where(lane->own.sum != 0) >> 1);
  const topk_prefix whole = {
      topk_count_from_lane(lane->before.count + lane->own.count, last_listed),
      topk_from_lane(lane->before.sum + lane->own.sum, last_weighty)};
  return whole;
}

/* Returns the shortest prefix whose sum is enough, or else the whole list. */
TOPK_ON_LIST topk_prefix topk_shortest_prefix(const topk_query *query, topk_list list,
                                              const topk_lane_entries *lane, double enough) {
  const unsigned reached =
      topk_lanes_where(lane->own.sum > 0 && lane->before.sum + lane->own.sum >= enough);
  if (!reached)
    return topk_whole_list(lane);
  const int first = topk_count_lanes(~reached & (reached - 1));
  /* A short list has at most two entries per lane, so none of its terms is computed again. */
  topk_prefix own = {1, lane->first_term};
  TOPK_ROLLED
  while (topk_lane() == first && own.count < lane->own.count &&
         lane->before.sum + own.sum < enough) {
    const topk_count nth = lane->before.count + own.count++;
    own.sum = own.count == lane->own.count ? lane->own.sum
                                           : own.sum + topk_term(query, list[nth], lane->peak);
  }
  const topk_prefix prefix = {topk_count_from_lane(lane->before.count + own.count, first),
                              topk_from_lane(lane->before.sum + own.sum, first)};
  return prefix;
}

/* Draws the sample from the prefix whose terms have this sum. */
TOPK_ON_LIST int64_t topk_sample_of(const topk_task *task, topk_list list,
                                    const topk_lane_entries *lane, double uniform, double sum) {
  if (!(uniform >= 0 && uniform < 1)) {
    topk_raise(&task->sink.faults->bad_uniform, 1);
    return -1;
  }
  if (!(sum > 0))
    return -1;
  const double enough = nextafter(uniform * sum, (double)INFINITY);
  return topk_output_index(&task->query,
                           list[topk_shortest_prefix(&task->query, list, lane, enough).count - 1]);
}

/* Writes every output that needs k. The sum is the whole row's, if the query needs that. Several
 * warps may share the writing. */
TOPK_ON_LIST void topk_cumulate(const topk_task *task, topk_place place, topk_list list,
                                topk_count count, double sum, int warp, int warps) {
  const topk_query *query = &task->query;
  const topk_output *output = &task->sink.output;
  const double uniform =
      output->sample ? topk_load(task->uniforms, topk_real_type(query->type), place.selection) : 0;
  const double peak = topk_compared(query, count ? list[0] : topk_no_entry(query));
  const topk_normalizer whole = topk_normalizer_of(query, peak, sum);
  const topk_lane_entries lane = topk_deal_entries(query, list, count, whole.peak);
  topk_prefix kept = topk_whole_list(&lane);
  const topk_normalizer normalizer =
      query->renormalize ? topk_normalizer_of(query, peak, kept.sum) : whole;
  if (topk_has_top_p(query))
    kept = topk_shortest_prefix(query, list, &lane, query->top_p * normalizer.sum);

  const int first = warp * TOPK_WARP_LANES + topk_lane(), step = warps * TOPK_WARP_LANES;
  TOPK_ROLLED
  for (int64_t nth = first; nth < query->k; nth += step)
    topk_put_entry(query, &task->sink, place, nth,
                   nth < kept.count ? list[(topk_count)nth] : topk_no_entry(query), normalizer);
  /* The last warp draws the sample, since it has the least of a short list to write. */
  if (output->sample && warp == warps - 1) {
    const int64_t sample = topk_sample_of(task, list, &lane, uniform, kept.sum);
    if (topk_lane() == 0)
      output->sample[place.selection] = sample;
  }
  if (topk_lane() != 0 || warp != topk_max(warps - 2, 0))
    return;
  if (output->count)
    output->count[place.selection] = kept.count;
  /* In a row whose peak is not finite, the normalizer's peak is also the tail: 0 if the row is
   * masked, else NaN. */
  if (output->tail_probability)
    topk_put_real(query, output->tail_probability, place.selection,
                  isfinite(peak) ? fmax(1 - kept.sum / whole.sum, 0.0) : whole.peak);
}

#endif
