/* The one pass over a span. It finds the peak, the sums and the count ahead of the target, and
 * keeps each block's highest keys, lane by lane. Its cost hardly depends on the data. */
#ifndef TOPK_VECTOR_SCAN_H
#define TOPK_VECTOR_SCAN_H

#include "softmax.h"

enum { BLOCK = 8, BLOCK_COLUMNS = BLOCK * LANES, PREFETCH_BYTES = 4096 };

/* A span as whole blocks. The last is filled up with masked values, which lose every tie. */
typedef struct blocks {
  keys flip;
  keys last[BLOCK];
  const char *data;
  int64_t whole; /* how many lie in the data */
  int64_t count;
} blocks;

typedef struct scan {
  lane_sums sums;
  key peak;
  int64_t peak_block; /* the peak first occurs in the chunk that starts here */
  int64_t ahead;
} scan;

/* A short memcpy of unknown size compiles to a string instruction that is slow to start. */
INLINE void copy_bytes(void *to, const char *from, int64_t bytes) {
  int64_t at = 0;
  UNROLLED for (int64_t step = (int64_t)BLOCK * VECTOR_BYTES / 2; step >= 2; step /= 2) {
    if (bytes & step)
      memcpy((char *)to + at, from + at, (size_t)step);
    at += bytes & step;
  }
}

INLINE void cut_blocks(const topk_query *query, const topk_span *span, blocks *from) {
  const int64_t size = topk_type_size(query->type);
  from->flip = flip_of(query);
  from->data = span->data;
  from->whole = span->columns / BLOCK_COLUMNS;
  from->count = topk_ceil_div(span->columns, BLOCK_COLUMNS);
  if (from->whole == from->count)
    return;
  keys masked = (keys)flipped(all_reals(-INFINITY), from->flip);
  if (query->type == TOPK_F16)
    masked = (masked & ~KEY_MAX) | 0x7c000000;
  if (size == 2)
    masked |= (keys)((words)masked >> 16);
  UNROLLED for (int i = 0; i < BLOCK; i++) from->last[i] = masked;
  copy_bytes(from->last, from->data + from->whole * BLOCK_COLUMNS * size,
             span->columns % BLOCK_COLUMNS * size);
}

INLINE const char *block_at(topk_type type, const blocks *from, int64_t block) {
  return block < from->whole ? from->data + block * BLOCK_COLUMNS * topk_type_size(type)
                             : (const char *)from->last;
}

INLINE reals vector_at(topk_type type, const char *block, int64_t i, keys flip) {
  return flipped(load(type, block, i * LANES), flip);
}

/* Like vector_at, but any value of the block may come in any lane, which spares bf16 a shuffle. */
INLINE reals unordered_vector_at(topk_type type, const char *block, int64_t i, keys flip) {
  if (type != TOPK_BF16)
    return vector_at(type, block, i, flip);
  words pairs;
  memcpy(&pairs, block + i / 2 * VECTOR_BYTES, sizeof pairs);
  pairs ^= (words)flip | (words)flip >> 16;
  return (reals)(i % 2 ? pairs & ~(word)0xffff : pairs << 16);
}

static keys highest_with_nans(topk_type type, const char *block, keys flip) {
  keys highest = all_keys(KEY_NONE);
  for (int i = 0; i < BLOCK; i++)
    highest = max_keys(highest, keys_of(vector_at(type, block, i, flip)));
  return highest;
}

/* Returns the highest keys of some blocks, and leaves their values in `chunk` if that is not NULL.
 */
INLINE keys read_blocks(topk_type type, const blocks *from, int64_t first, int64_t count,
                        bool prefetches, keys *maxima, reals *chunk) {
  const keys flip = from->flip;
  keys highest = all_keys(KEY_NONE);
  for (int64_t at = 0; at < count; at++) {
    const char *block = block_at(type, from, first + at);
    if (prefetches) {
      UNROLLED for (int64_t line = 0; line < BLOCK_COLUMNS * topk_type_size(type);
                    line += TOPK_CACHE_LINE) {
        __builtin_prefetch(block + PREFETCH_BYTES + line, 0, 2);
      }
    }
    reals most = {0};
    reals total = {0}; /* a NaN slips through the maximum, but not through this */
    UNROLLED for (int i = 0; i < BLOCK; i++) {
      reals x = unordered_vector_at(type, block, i, flip);
      if (chunk)
        x = chunk[at * BLOCK + i] = vector_at(type, block, i, flip);
      most = i ? max_reals(most, x) : x;
      total = i ? total + x : x;
    }
    const keys found = __builtin_expect(has_nan(total), 0) ? highest_with_nans(type, block, flip)
                                                           : keys_of_numbers(most);
    if (maxima)
      maxima[first + at] = found;
    highest = max_keys(highest, found);
  }
  return highest;
}

INLINE int64_t count_ahead(const reals *chunk, int64_t count, keys target, int64_t target_column) {
  keys ahead = {0};
  const bool holds_target = target_column > 0 && target_column < count * LANES;
  if (holds_target || target[0] == KEY_MASKED || target[0] == KEY_NAN) {
    keys position = lane_numbers();
    for (int64_t at = 0; at < count; at++, position += LANES)
      ahead -= precedes(keys_of(chunk[at]), position, target, all_keys((key)target_column));
    return sum_of_lanes(ahead);
  }
  /* Either all ties win or none does, so one comparison serves, which NaNs fail. */
  const reals threshold = values_of(target - (key)(target_column > 0));
  for (int64_t at = 0; at < count; at += BLOCK) {
    UNROLLED for (int i = 0; i < BLOCK; i++) ahead += chunk[at + i] <= threshold;
  }
  return count * LANES + sum_of_lanes(ahead);
}

/* Each chunk is read from memory once, and summed from the first-level cache. Maxima may be NULL.
 */
INLINE void scan_span(topk_type type, const topk_query *query, const topk_span *span,
                      const blocks *from, keys *maxima, scan *found) {
  const bool sums = topk_needs_sum(query);
  const bool counts = span->target.state && (query->wanted & TOPK_WANT_TARGET_RANK);
  const keys target = keys_of(flipped(all_reals((real)span->target.value), from->flip));
  const exponential by = exponential_of(query);
  reals chunk[CHUNK];
  reals peak = all_reals(-INFINITY);
  *found = (scan){.peak = KEY_MASKED};
  for (int64_t first = 0; first < from->count; first += CHUNK / BLOCK) {
    const int64_t count = topk_min(CHUNK / BLOCK, from->count - first);
    const bool prefetches = !sums || !isfinite(peak[0]);
    const keys highest = sums || counts
                             ? read_blocks(type, from, first, count, prefetches, maxima, chunk)
                             : read_blocks(type, from, first, count, true, maxima, NULL);
    if (above(highest, all_keys(found->peak))) {
      const real before = peak[0];
      found->peak = highest_lane(highest);
      found->peak_block = first;
      peak = values_of(all_keys(found->peak));
      if (sums && isfinite(before))
        raise_peak(query, before, peak[0], &found->sums);
    }
    if (sums && isfinite(peak[0])) {
      const int64_t step = LANES * topk_type_size(type);
      const upcoming next = {from->data + first * BLOCK * step + PREFETCH_BYTES, step};
      add_chunk(query, by, chunk, count * BLOCK, peak, next, &found->sums);
    }
    if (counts)
      found->ahead +=
          count_ahead(chunk, count * BLOCK, target, span->target.column - first * BLOCK_COLUMNS);
  }
}

INLINE int64_t find_peak(topk_type type, const blocks *from, const scan *found) {
  for (int64_t at = found->peak_block * BLOCK;; at++) {
    const reals x = vector_at(type, block_at(type, from, at / BLOCK), at % BLOCK, from->flip);
    const unsigned lanes = above(keys_of(x), all_keys(found->peak - 1));
    if (lanes)
      return at * LANES + __builtin_ctz(lanes);
  }
}

#endif
