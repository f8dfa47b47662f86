/* The tournament finds a span's k best columns from the maxima of its groups.
 *
 * Level 0 is the span's keys. Each vector of the next level holds the lane-wise maxima of GROUP
 * vectors. If k keys of one level reach a threshold, then so do k columns. The search therefore
 * goes down from the top, raises the threshold at each level, and opens only the vectors that reach
 * it. It handles O(k) vectors per level, whatever the data. */
#ifndef TOPK_VECTOR_TOURNAMENT_H
#define TOPK_VECTOR_TOURNAMENT_H

#include "scan.h"
#include "sort.h"

enum { MAX_LEVELS = 12 };

typedef struct tournament {
  keys *maxima;     /* the levels from 1 up, one after another */
  keys *pool;       /* the vectors of one level that reach the threshold, in order */
  uint32_t *places; /* of those vectors in their level */
  uint32_t *open;   /* the groups of the next level down that may hold a winner */
  shortlist winners;
  shortlist spare;
  int64_t pooled;
  int64_t opened;
  int64_t k;
  key threshold;
  key peak;
  int unused_bits;
} tournament;

/* Returns how many keys may pass the threshold. Sorting a few more than k is cheaper than placing
 * the threshold exactly. */
INLINE int64_t allowance(int64_t k) { return k + k / 4 + 2; }

/* Returns the bytes taken from the scratch memory, which may be NULL. */
INLINE int64_t lay_out_tournament(tournament *t, void *scratch, int64_t columns, int64_t k) {
  const int64_t leaves = topk_ceil_div(columns, GROUP_COLUMNS) * GROUP;
  const int64_t passing = allowance(k) + k + LANES; /* with up to k ties, in whole vectors */
  const int64_t pooled = topk_min(leaves, GROUP * passing);
  const int64_t listed = topk_min(leaves * LANES, passing) + LANES;
  int64_t used = 0;
  t->maxima = topk_carve(scratch, &used,
                         (leaves / (GROUP - 1) + (int64_t)MAX_LEVELS * GROUP) * VECTOR_BYTES);
  t->pool = topk_carve(scratch, &used, (pooled + 1) * VECTOR_BYTES);
  t->places = topk_carve(scratch, &used, (pooled + 1) * 4);
  t->open = topk_carve(scratch, &used, (pooled + 1) * 4);
  t->winners.keys = topk_carve(scratch, &used, listed * REAL_BYTES);
  t->winners.columns = topk_carve(scratch, &used, listed * 4);
  t->spare.keys = topk_carve(scratch, &used, listed * REAL_BYTES);
  t->spare.columns = topk_carve(scratch, &used, listed * 4);
  t->k = topk_min(k, columns);
  return used;
}

/* Builds levels while they have 2k keys, opens every group of the highest, and returns its number.
 */
INLINE int build_levels(tournament *t, int64_t count, keys **levels) {
  int top = 0;
  for (keys *level = t->maxima; count > 1 && count * LANES >= 2 * t->k;) {
    const int64_t parents = topk_ceil_div(count, GROUP);
    if (top > 0) {
      for (int64_t at = 0; at < count; at++) {
        const keys *children = levels[top] + at * GROUP;
        keys highest = children[0];
        UNROLLED for (int i = 1; i < GROUP; i++) highest = max_keys(highest, children[i]);
        level[at] = highest;
      }
    }
    for (int64_t at = count; at < parents * GROUP; at++)
      level[at] = all_keys(KEY_NONE);
    levels[++top] = level;
    level += parents * GROUP;
    count = parents;
  }
  for (t->opened = 0; t->opened < count; t->opened++)
    t->open[t->opened] = (uint32_t)t->opened;
  return top;
}

/* Pools the vectors that reach the threshold, from the open groups of a level, or of the span
 * itself if the level is NULL. The span's values become keys only afterwards, since few of them
 * stay. */
INLINE void fill_pool(topk_type type, tournament *t, const groups *from, const keys *level) {
  const keys below = all_keys(t->threshold - 1);
  const reals least = values_of(all_keys(t->threshold));
  const uint32_t *open = t->open;
  const int64_t opened = t->opened;
  keys *pool = t->pool;
  uint32_t *places = t->places;
  keys packed[GROUP];
  int64_t pooled = 0;
  for (int64_t at = 0; at < opened; at++) {
    const uint32_t first = open[at] * GROUP;
    const group_values group =
        level ? (group_values){0} : any_group_at(type, from, open[at], packed);
    keys found[GROUP]; /* loaded first, so that no load waits for a store's address */
    UNROLLED for (uint32_t i = 0; i < GROUP; i++) {
      found[i] = level ? level[first + i] : (keys)vector_at(type, group, i);
    }
    UNROLLED for (uint32_t i = 0; i < GROUP; i++) {
      pool[pooled] = found[i];
      places[pooled] = first + i;
      pooled += level ? above(found[i], below) != 0 : may_reach((reals)found[i], least);
    }
  }
  for (int64_t at = 0; !level && at < pooled; at++)
    pool[at] = keys_of((reals)pool[at]);
  t->pooled = pooled;
}

INLINE int64_t count_reaching(const tournament *t, key threshold) {
  const keys below = all_keys(threshold - 1);
#if VECTOR_BYTES > 16 /* A comparison gives its bits at once. */
  int64_t count = 0;
  _Pragma("GCC unroll 4") for (int64_t at = 0; at < t->pooled; at++) {
    count += __builtin_popcount(above(t->pool[at], below));
  }
  return count;
#else
  keys counts = {0};
  for (int64_t at = 0; at < t->pooled; at++)
    counts -= t->pool[at] > below;
  return sum_of_lanes(counts);
#endif
}

/* Bisects until k keys reach the threshold, and either few more do or fewer than k pass it. */
static void raise_threshold(tournament *t) {
  const int shift = t->unused_bits;
  const word base = (word)t->threshold;
  word low = 0;
  word high = ((word)t->peak - base) >> shift;
  /* The first try settles rows that are mostly masked or tied. Later tries start near the peak,
   * because most of the range of keys belongs to values near 0. */
  word reach = (word)1 << (FRACTION_BITS - shift);
  for (word tried = 1; low < high;) {
    const int64_t count = count_reaching(t, (key)(base + (tried << shift)));
    low = count >= t->k ? tried : low;
    high = count >= t->k ? high : tried - 1;
    if ((uint64_t)(count - t->k) <= (uint64_t)(allowance(t->k) - t->k))
      break;
    const word half = (high - low) / 2;
    tried = high - (reach < half ? reach : half);
    reach = reach < half ? 2 * reach : reach;
  }
  t->threshold = (key)(base + (low << shift));
}

/* Returns the lanes that pass the threshold, and also those that tie with it unless k ties have
 * come before. */
INLINE unsigned contenders(const tournament *t, keys of, int64_t *ties) {
  const unsigned passing = above(of, all_keys(t->threshold));
  const unsigned reaching = *ties < t->k ? above(of, all_keys(t->threshold - 1)) : passing;
  *ties += __builtin_popcount(reaching ^ passing);
  return reaching;
}

/* Returns at least k columns, of which the first k are the best, in order. */
INLINE shortlist play_tournament(topk_type type, tournament t, const groups *from, key peak) {
  keys *levels[MAX_LEVELS];
  t.threshold = KEY_MASKED;
  t.peak = peak;
  t.unused_bits = unused_key_bits(type);
  for (int level = build_levels(&t, from->count, levels); level > 0; level--) {
    fill_pool(type, &t, from, levels[level]);
    raise_threshold(&t);
    t.opened = 0;
    for (int64_t at = 0, ties = 0; at < t.pooled; at++) {
      t.open[t.opened] = t.places[at];
      t.opened += contenders(&t, t.pool[at], &ties) != 0;
    }
  }
  fill_pool(type, &t, from, NULL);
  raise_threshold(&t);
  int64_t count = 0;
  for (int64_t at = 0, ties = 0; at < t.pooled; at++) {
    const unsigned lanes = contenders(&t, t.pool[at], &ties);
    append_lanes(t.winners, count, lanes, t.pool[at], t.places[at] * LANES);
    count += __builtin_popcount(lanes);
  }
  return sort_shortlist(t.winners, t.spare, count, t.threshold, peak, t.unused_bits);
}

#endif
