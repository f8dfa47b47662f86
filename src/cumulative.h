/* The step after finishing, for all that follows from a list's running sum: top_p, the tail and the
 * sample. It is apart so that no other call pays for it. Compiled as C and as CUDA. */
#ifndef TOPK_CUMULATIVE_H
#define TOPK_CUMULATIVE_H

#include "finish.h"
#include "warp.h"

/* It reads sorted lists that are neither cut nor renormalised, and writes every output that needs
 * k.
 */
typedef struct topk_cumulative_task {
  topk_query query;
  int64_t selections;
  int64_t inner;
  const int64_t *indices;
  const void *values;
  const void *probabilities; /* NULL unless the whole row's sum is needed */
  const void *uniforms;
  topk_sink sink;
} topk_cumulative_task;

/* The first so many entries of a list, and the sum of their terms. */
typedef struct topk_prefix {
  int64_t count;
  double sum;
} topk_prefix;

TOPK_SHARED topk_entry topk_listed_entry(const topk_cumulative_task *task, topk_place place,
                                         int64_t nth) {
  const int64_t at = place.list + nth * place.stride;
  const topk_entry entry = {topk_load(task->values, topk_real_type(task->query.type), at),
                            task->indices[at] - task->query.index_base};
  return entry.index < 0 ? topk_no_entry(&task->query) : entry;
}

/* The shortest prefix whose sum is enough, or else the whole list. The sum is taken at the last
 * term that is not 0, since the lanes after it may round otherwise. */
TOPK_IN_WARP topk_prefix topk_shortest_prefix(const topk_cumulative_task *task, topk_place place,
                                              double peak, double enough) {
  const topk_query *query = &task->query;
  topk_prefix prefix = {0, 0};
  for (int64_t first = 0; first < query->k; first += TOPK_WARP_LANES) {
    const int64_t nth = first + topk_lane();
    const topk_entry entry = topk_listed_entry(task, place, topk_min(nth, query->k - 1));
    const bool is_listed = nth < query->k && !topk_is_padding(query, entry);
    const double term = is_listed ? topk_term(query, entry, peak) : 0;
    const double running = prefix.sum + topk_sum_up_to_lane(term);
    const unsigned reached = topk_lanes_where(term > 0 && running >= enough);
    /* The lanes up to the first that has reached it, and all if none has. */
    const unsigned taken = reached ^ (reached - 1);
    const int weighty = topk_count_lanes(taken & topk_lanes_where(term != 0));
    prefix.count += topk_count_lanes(taken & topk_lanes_where(is_listed));
    if (weighty)
      prefix.sum = topk_from_lane(running, weighty - 1);
    if (reached || prefix.count < first + TOPK_WARP_LANES)
      break;
  }
  return prefix;
}

/* The sample from a list whose terms have this sum. */
TOPK_IN_WARP int64_t topk_sample_of(const topk_cumulative_task *task, topk_place place, double peak,
                                    double sum) {
  const double uniform =
      topk_load(task->uniforms, topk_real_type(task->query.type), place.selection);
  if (!(uniform >= 0 && uniform < 1)) {
    topk_raise(&task->sink.faults->bad_uniform, 1);
    return -1;
  }
  if (!(sum > 0))
    return -1;
  const double enough = nextafter(uniform * sum, (double)INFINITY);
  const int64_t nth = topk_shortest_prefix(task, place, peak, enough).count - 1;
  return task->indices[place.list + nth * place.stride];
}

TOPK_IN_WARP void topk_cumulate(const topk_cumulative_task *task, int64_t selection) {
  const topk_query *query = &task->query;
  const topk_output *output = &task->sink.output;
  const topk_place place =
      topk_place_of(query, selection / task->inner, selection % task->inner, task->inner);
  const double peak = topk_compared(query, topk_listed_entry(task, place, 0));
  /* The first term is 1, so its probability gives the whole row's sum back. */
  const double first_probability =
      task->probabilities && isfinite(peak)
          ? topk_load(task->probabilities, topk_real_type(query->type), place.list)
          : 1;
  const topk_normalizer whole = topk_normalizer_of(query, peak, 1 / first_probability);

  topk_prefix list = {0, 0};
  if (query->renormalize || !topk_has_top_p(query))
    list = topk_shortest_prefix(task, place, whole.peak, (double)INFINITY);
  const topk_normalizer normalizer =
      query->renormalize ? topk_normalizer_of(query, peak, list.sum) : whole;
  if (topk_has_top_p(query))
    list = topk_shortest_prefix(task, place, whole.peak, query->top_p * normalizer.sum);
  const int64_t sample = output->sample ? topk_sample_of(task, place, whole.peak, list.sum) : -1;

  for (int64_t nth = topk_lane(); nth < query->k; nth += TOPK_WARP_LANES)
    topk_put_entry(query, &task->sink, place, nth,
                   nth < list.count ? topk_listed_entry(task, place, nth) : topk_no_entry(query),
                   normalizer);
  if (topk_lane() != 0)
    return;
  if (output->count)
    output->count[selection] = list.count;
  if (output->sample)
    output->sample[selection] = sample;
  /* The stand-in peak is also such a row's tail: 0 if it is masked, else NaN. */
  topk_put_real(query, output->tail_probability, selection,
                isfinite(peak) ? fmax(1 - list.sum / whole.sum, 0.0) : whole.peak);
}

#endif
