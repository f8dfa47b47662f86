#include "search.h"

#include "tree.h"

enum {
  /* The sample's window reaches so many standard deviations and so many more places to each side.
   * It then hardly ever misses. */
  DEVIATIONS = 4,
  SPARE_PLACES = 8,
  WORTHWHILE_NARROWING = 4,
  TIE_WIDTH = 2 /* of a window that holds one tie */
};

/* This is what some ranks have found in one round. */
typedef struct report {
  int64_t failures;
  int64_t ahead;
  /* This bounds the variance of the number of sampled cells ahead of any item in the window. */
  int64_t variance;
  topk_histogram histogram;
} report;

_Static_assert(sizeof(report) <= TOPK_SHORT_MESSAGE, "a report must be a short message");

typedef struct search {
  const topk_communicator *communicator;
  topk_pool *pool;
  int64_t k;
  int64_t step;
  topk_window whole; /* It holds every entry that counts. */
} search;

/* This is what all ranks know between two rounds. The next window reaches from the upper bracket to
 * the lower, which are the same unless the round seeks two places. */
typedef struct progress {
  topk_bracket upper;
  topk_bracket lower;
  int64_t sampled; /* the entries of the sample, or -1 until they are counted */
  bool has_missed; /* The place lay outside the last window, and the counts are unknown. */
  bool has_failed;
} progress;

/* Rank 0 calls such a function to turn a round's report into progress. */
typedef void decision(const search *call, const report *all, progress *now);

static topk_window window_of(const progress *now) {
  return (topk_window){now->lower.window.floor, now->upper.window.ceiling};
}

static int64_t count_inside(const progress *now) {
  return now->lower.ahead + now->lower.inside - now->upper.ahead;
}

static topk_item width_of(topk_window window) { return window.ceiling - window.floor; }

static topk_item least_of(topk_item a, topk_item b) { return a < b ? a : b; }

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return topk_max(low, topk_min(value, high));
}

static topk_window whole_window(const topk_query *query) {
  const topk_query plain = {0};
  const uint64_t first = (uint64_t)topk_key_of(&plain, query->type, NAN) ^ TOPK_SIGN_BIT;
  const uint64_t masked = (uint64_t)topk_key_of(&plain, query->type, -INFINITY) ^ TOPK_SIGN_BIT;
  return (topk_window){topk_item_of(masked - !query->ragged, UINT64_MAX),
                       topk_item_of(first, UINT64_MAX)};
}

/* Returns the bin of the window that holds a place, cut to the extremes. Those skip the bits that
 * all entries share, such as the whole key where the values are equal. */
static topk_bracket find_bin(const report *all, topk_window window, int64_t place) {
  const topk_histogram *histogram = &all->histogram;
  int bin = 0;
  int64_t ahead = all->ahead;
  while (ahead + histogram->bins[bin] < place)
    ahead += histogram->bins[bin++];
  const int shift = topk_bin_shift(window);
  const topk_item greatest = topk_item_of(histogram->extremes[0], histogram->extremes[1] | 1);
  const topk_item least = ~topk_item_of(histogram->extremes[2], histogram->extremes[3] | 1);
  const topk_item top = window.ceiling - ((topk_item)bin << shift);
  const topk_item depth =
      least_of((topk_item)1 << shift, least_of(top - least + 1, top - window.floor));
  return (topk_bracket){{top - depth, least_of(top, greatest)}, place, ahead, histogram->bins[bin]};
}

static void seek_place(const search *call, const report *all, progress *now) {
  const topk_window window = window_of(now);
  const int64_t reached = all->ahead + all->histogram.inside;
  topk_bracket next = now->upper;
  if (window.floor == call->whole.floor)
    next.place = topk_min(next.place, reached);
  now->has_missed = next.place <= all->ahead || next.place > reached;
  if (!now->has_missed)
    next = find_bin(all, window, next.place);
  else if (next.place <= all->ahead)
    next.window = (topk_window){window.ceiling, call->whole.ceiling};
  else
    next.window = (topk_window){call->whole.floor, window.floor};
  now->upper = now->lower = next;
}

/* Seeks the two places of the sample between which the k-th entry very probably lies. They draw
 * together as the variance becomes better known. */
static void seek_likely_places(const search *call, const report *all, progress *now) {
  const topk_window window = window_of(now);
  const int64_t reached = all->ahead + all->histogram.inside;
  if (now->sampled < 0)
    now->sampled = reached;
  if (now->sampled == 0)
    return;
  const int64_t expected = topk_min(call->k / call->step, now->sampled);
  const int64_t margin =
      (int64_t)(DEVIATIONS * sqrt((double)topk_min(all->variance, expected + 1))) + SPARE_PLACES;
  now->upper = find_bin(all, window, clamp(expected - margin, all->ahead + 1, reached));
  now->lower = find_bin(all, window, clamp(expected + margin, all->ahead + 1, reached));
}

/* Each rank's sample is binomial at worst. Where the data is sorted or clustered, most ranks lie
 * wholly on one side of the window and add nothing, so the few others get fewer candidates. */
static int64_t variance_of(const search *call, const report *own) {
  const int64_t runs = topk_cells_of(call->pool->pieces) / call->step + 1;
  const double ahead = (double)clamp(runs / 2, own->ahead, own->ahead + own->histogram.inside);
  return (int64_t)ceil(ahead * fmax(1 - ahead / (double)(runs + 1), 0));
}

static void add_reports(const topk_reduction *reduction) {
  report *sum = reduction->message;
  const report *other = reduction->incoming;
  sum->failures += other->failures;
  sum->ahead += other->ahead;
  sum->variance += other->variance;
  sum->histogram.inside += other->histogram.inside;
  topk_add_histogram(&sum->histogram, &other->histogram);
}

static topk_status run_round(const search *call, decision *decide, progress *now) {
  const topk_communicator *communicator = call->communicator;
  report sum = {0}, incoming;
  const topk_status status = topk_blame_rank(
      communicator, topk_sift_pool(call->pool, window_of(now), &sum.histogram, &sum.ahead));
  sum.failures = status != TOPK_OK;
  sum.variance = variance_of(call, &sum);
  TOPK_TRY(topk_tree_reduce(
      communicator, &(topk_reduction){&sum, &incoming, sizeof sum, .combine = add_reports}));
  now->has_failed = sum.failures > 0;
  if (communicator->rank == 0 && !now->has_failed)
    decide(call, &sum, now);
  TOPK_TRY(topk_tree_broadcast(communicator, &(topk_reduction){now, .capacity = sizeof *now}));
  return now->has_failed ? topk_agree(communicator, status) : TOPK_OK;
}

/* Narrows a bracket until it holds at most so many entries, or one tie. It leaves the pool as it
 * is. */
static topk_status narrow_bracket(const search *call, int64_t most, topk_bracket *bracket) {
  progress now = {*bracket, *bracket, .sampled = -1};
  while (now.upper.inside > most && width_of(now.upper.window) > TIE_WIDTH)
    TOPK_TRY(run_round(call, seek_place, &now));
  *bracket = now.upper;
  return TOPK_OK;
}

/* Tells whether the last round gained enough for another to be worth its time. */
static bool is_narrowing(const progress *before, const progress *now) {
  const topk_item width = width_of(window_of(now));
  return width > TIE_WIDTH && (width <= width_of(window_of(before)) / WORTHWHILE_NARROWING ||
                               count_inside(now) <= count_inside(before) / WORTHWHILE_NARROWING);
}

static topk_status estimate_window(const search *call, topk_window *window) {
  topk_fill_pool(call->pool, call->step);
  const topk_bracket all = {call->whole, .inside = INT64_MAX};
  progress now = {all, all, .sampled = -1}, before;
  do {
    before = now;
    TOPK_TRY(run_round(call, seek_likely_places, &now));
    if (now.sampled == 0)
      return TOPK_OK;
    topk_shrink_pool(call->pool);
  } while (is_narrowing(&before, &now));

  /* A bin is still too full where an end lies among equal values, or the window spans zero. */
  const int64_t most = (now.lower.place - now.upper.place) / 2 + 1;
  TOPK_TRY(narrow_bracket(call, most, &now.upper));
  TOPK_TRY(narrow_bracket(call, most, &now.lower));
  /* The k-th entry may lie beyond either end of the sample. */
  if (now.upper.place > 1)
    window->ceiling = now.upper.window.ceiling;
  if (now.lower.place < now.sampled)
    window->floor = now.lower.window.floor;
  return TOPK_OK;
}

topk_status topk_search_kth(const topk_communicator *communicator, topk_pool *pool,
                            const topk_query *query, int64_t step, topk_bracket *found) {
  const search call = {communicator, pool, query->k, step, whole_window(query)};
  *found = (topk_bracket){call.whole, .place = query->k};
  if (step > 1)
    TOPK_TRY(estimate_window(&call, &found->window));
  topk_fill_pool(pool, 1);
  progress now = {*found, *found, .sampled = -1};
  do {
    TOPK_TRY(run_round(&call, seek_place, &now));
    if (!now.has_missed)
      topk_shrink_pool(pool);
    *found = now.upper;
  } while (found->place > 0 && (now.has_missed || width_of(found->window) > TIE_WIDTH));
  return TOPK_OK;
}
