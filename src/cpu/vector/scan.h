/* The one pass over a span. It finds the peak, the sums and the count ahead of the target, and
 * keeps each block's highest keys, lane by lane. Its cost hardly depends on the data. */
#ifndef TOPK_VECTOR_SCAN_H
#define TOPK_VECTOR_SCAN_H

#include "softmax.h"

enum {
  BLOCK = 8,
  BLOCK_COLUMNS = BLOCK * LANES,
  CHUNK_BLOCKS = CHUNK / BLOCK,
  PREFETCH_BYTES = 4096
};

/* A span as whole blocks. The last is filled up with masked values, which lose every tie. */
typedef struct blocks {
  signs flip;
  keys last[BLOCK]; /* its signs are already cleared, so that the filling stays masked */
  const topk_span *span;
  const char *data;
  int64_t in_place; /* how many follow each other in the data */
  int64_t whole;
  int64_t count;
  /* The rest is for a span with offsets. Each of the blocks found last has its own slot. */
  int64_t next_cell; /* where the cursor stands, or -1 */
  topk_cell_cursor cursor;
  const char *found[CHUNK_BLOCKS];
  keys packed[CHUNK_BLOCKS][BLOCK]; /* those that do not lie within a line */
} blocks;

typedef struct block_values {
  const char *data;
  signs flip;
} block_values;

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

/* Copies whole vectors, of which the last may overlap the one before. */
INLINE void copy_run(char *to, const char *from, int64_t bytes) {
  if (bytes < VECTOR_BYTES) {
    copy_bytes(to, from, bytes);
    return;
  }
  for (int64_t at = 0; at < bytes - VECTOR_BYTES; at += VECTOR_BYTES) {
    memcpy(to + at, from + at, VECTOR_BYTES);
    __asm__(""); /* or the loop becomes a call of memcpy */
  }
  memcpy(to + bytes - VECTOR_BYTES, from + bytes - VECTOR_BYTES, VECTOR_BYTES);
}

INLINE void cut_blocks(const topk_query *query, const topk_span *span, blocks *from) {
  const int64_t size = topk_type_size(query->type);
  from->flip = flip_of(query);
  from->span = span;
  from->data = span->data;
  from->whole = span->columns / BLOCK_COLUMNS;
  from->in_place = span->offsets ? 0 : from->whole;
  from->count = topk_ceil_div(span->columns, BLOCK_COLUMNS);
  from->next_cell = -1;
  from->cursor = (topk_cell_cursor){0};
  if (from->whole == from->count)
    return;
  keys masked = (keys)all_reals(-INFINITY) ^ from->flip.negated;
  if (query->type == TOPK_F16)
    masked = (masked & ~KEY_MAX) | 0x7c000000;
  UNROLLED for (int i = 0; i < BLOCK; i++) from->last[i] =
      size == 2 ? in_both_halves(masked) : masked;
  const int64_t first = from->whole * BLOCK_COLUMNS, rest = span->columns - first;
  const char *values = span->offsets ? (const char *)from->packed : from->data + first * size;
  if (span->offsets)
    topk_copy_cells(span->offsets, from->data, size, span->first_cell + first, rest, from->packed);
  if (query->magnitude) {
    const keys cleared = size == 2 ? in_both_halves(from->flip.cleared) : from->flip.cleared;
    if (!span->offsets)
      copy_bytes(from->packed, values, rest * size);
    UNROLLED for (int i = 0; i < BLOCK; i++) from->packed[0][i] &= ~cleared;
    values = (const char *)from->packed;
  }
  copy_bytes(from->last, values, rest * size);
}

/* For a span with offsets, this must come before block_at. It takes at most a chunk. */
static void find_blocks(int64_t size, blocks *from, int64_t first, int64_t count) {
  const topk_grid_map *offsets = from->span->offsets;
  const char *data = from->data;
  const int64_t end = topk_min(first + count, from->whole);
  int64_t cell = from->span->first_cell + first * BLOCK_COLUMNS;
  if (offsets->along->stride != 1) {
    for (int64_t block = first; block < end; block++, cell += BLOCK_COLUMNS) {
      keys *packed = from->packed[(uint64_t)block % CHUNK_BLOCKS];
      topk_copy_cells(offsets, data, size, cell, BLOCK_COLUMNS, packed);
      from->found[(uint64_t)block % CHUNK_BLOCKS] = (const char *)packed;
    }
    return;
  }
  topk_cell_cursor cursor = from->next_cell == cell ? from->cursor : topk_cursor_at(offsets, cell);
  for (int64_t block = first; block < end; block++) {
    const uint64_t slot = (uint64_t)block % CHUNK_BLOCKS;
    topk_line run = topk_take_cells(offsets, &cursor, BLOCK_COLUMNS);
    from->found[slot] = data + run.start * size;
    if (run.length == BLOCK_COLUMNS)
      continue;
    char *packed = (char *)from->packed[slot];
    from->found[slot] = packed;
    for (int64_t left = BLOCK_COLUMNS;; run = topk_take_cells(offsets, &cursor, left)) {
      copy_run(packed, data + run.start * size, run.length * size);
      packed += run.length * size;
      if ((left -= run.length) == 0)
        break;
    }
  }
  from->cursor = cursor;
  from->next_cell = cell + topk_max(end - first, 0) * BLOCK_COLUMNS;
}

INLINE block_values block_at(topk_type type, const blocks *from, int64_t block) {
  if (block < from->in_place)
    return (block_values){from->data + block * BLOCK_COLUMNS * topk_type_size(type), from->flip};
  if (block < from->whole)
    return (block_values){from->found[(uint64_t)block % CHUNK_BLOCKS], from->flip};
  return (block_values){(const char *)from->last, {{0}, from->flip.negated}};
}

INLINE block_values any_block_at(topk_type type, blocks *from, int64_t block) {
  if (from->span->offsets)
    find_blocks(topk_type_size(type), from, block, 1);
  return block_at(type, from, block);
}

INLINE reals vector_at(topk_type type, block_values block, int64_t i) {
  return flipped(load(type, block.data, i * LANES), block.flip);
}

/* Like vector_at, but any value of the block may come in any lane, which spares bf16 a shuffle. */
INLINE reals unordered_vector_at(topk_type type, block_values block, int64_t i) {
  if (type != TOPK_BF16)
    return vector_at(type, block, i);
  reals stored;
  memcpy(&stored, block.data + i / 2 * VECTOR_BYTES, sizeof stored);
  const words pairs = (words)flipped(
      stored, (signs){in_both_halves(block.flip.cleared), in_both_halves(block.flip.negated)});
  return (reals)(i % 2 ? pairs & ~(word)0xffff : pairs << 16);
}

static keys highest_with_nans(topk_type type, const char *data, keys cleared, keys negated) {
  keys highest = all_keys(KEY_NONE);
  for (int i = 0; i < BLOCK; i++)
    highest =
        max_keys(highest, keys_of(vector_at(type, (block_values){data, {cleared, negated}}, i)));
  return highest;
}

/* Returns the highest keys of some blocks, and leaves their values in `chunk` if that is not NULL.
 */
INLINE keys read_blocks(topk_type type, const blocks *from, int64_t first, int64_t count,
                        bool prefetches, keys *maxima, reals *chunk) {
  keys highest = all_keys(KEY_NONE);
  for (int64_t at = 0; at < count; at++) {
    const block_values block = block_at(type, from, first + at);
    if (prefetches) {
      UNROLLED for (int64_t line = 0; line < BLOCK_COLUMNS * topk_type_size(type);
                    line += TOPK_CACHE_LINE) {
        __builtin_prefetch(block.data + PREFETCH_BYTES + line, 0, 2);
      }
    }
    reals most = {0};
    reals total = {0}; /* a NaN slips through the maximum, but not through this */
    UNROLLED for (int i = 0; i < BLOCK; i++) {
      reals x = unordered_vector_at(type, block, i);
      if (chunk)
        x = chunk[at * BLOCK + i] = vector_at(type, block, i);
      most = i ? max_reals(most, x) : x;
      total = i ? total + x : x;
    }
    const keys found =
        __builtin_expect(has_nan(total), 0)
            ? highest_with_nans(type, block.data, block.flip.cleared, block.flip.negated)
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
INLINE void scan_span(topk_type type, const topk_query *query, const topk_span *span, blocks *from,
                      keys *maxima, scan *found) {
  const bool sums = topk_needs_sum(query);
  const bool counts = span->target.state && (query->wanted & TOPK_WANT_TARGET_RANK);
  const keys target = keys_of(flipped(all_reals((real)span->target.value), from->flip));
  const exponential by = exponential_of(query);
  reals chunk[CHUNK];
  reals peak = all_reals(-INFINITY);
  *found = (scan){.peak = KEY_MASKED};
  for (int64_t first = 0; first < from->count; first += CHUNK_BLOCKS) {
    const int64_t count = topk_min(CHUNK_BLOCKS, from->count - first);
    if (span->offsets)
      find_blocks(topk_type_size(type), from, first, count);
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
      const int64_t read =
          span->offsets ? from->cursor.line.start * topk_type_size(type) : first * BLOCK * step;
      const upcoming next = {from->data + read + PREFETCH_BYTES, step};
      add_chunk(query, by, chunk, count * BLOCK, peak, next, &found->sums);
    }
    if (counts)
      found->ahead +=
          count_ahead(chunk, count * BLOCK, target, span->target.column - first * BLOCK_COLUMNS);
  }
}

INLINE int64_t find_peak(topk_type type, blocks *from, const scan *found) {
  for (int64_t at = found->peak_block * BLOCK;; at++) {
    const reals x = vector_at(type, any_block_at(type, from, at / BLOCK), at % BLOCK);
    const unsigned lanes = above(keys_of(x), all_keys(found->peak - 1));
    if (lanes)
      return at * LANES + __builtin_ctz(lanes);
  }
}

#endif
