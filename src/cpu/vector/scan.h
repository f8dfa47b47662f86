/* The one pass over a span. It finds the peak, the sums and the count ahead of the target, and
 * keeps each block's highest keys, lane by lane. Its cost hardly depends on the data. */
#ifndef TOPK_VECTOR_SCAN_H
#define TOPK_VECTOR_SCAN_H

#include "lines.h"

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
  int64_t whole;
  int64_t count;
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

INLINE void cut_blocks(const topk_query *query, const topk_span *span, blocks *from) {
  const int64_t size = topk_type_size(query->type);
  from->flip = flip_of(query);
  from->span = span;
  from->data = span->data;
  from->whole = span->columns / BLOCK_COLUMNS;
  from->count = topk_ceil_div(span->columns, BLOCK_COLUMNS);
  if (from->whole == from->count)
    return;
  keys masked = (keys)all_reals(-INFINITY) ^ from->flip.negated;
  if (query->type == TOPK_F16)
    masked = (masked & ~KEY_MAX) | 0x7c000000;
  UNROLLED for (int i = 0; i < BLOCK; i++) from->last[i] =
      size == 2 ? in_both_halves(masked) : masked;
  const int64_t first = from->whole * BLOCK_COLUMNS, rest = span->columns - first;
  keys packed[BLOCK];
  const char *values = span->offsets ? (const char *)packed : from->data + first * size;
  if (span->offsets)
    topk_copy_cells(span->offsets, from->data, size, span->first_cell + first, rest, packed);
  if (query->magnitude) {
    const keys cleared = size == 2 ? in_both_halves(from->flip.cleared) : from->flip.cleared;
    if (!span->offsets)
      copy_bytes(packed, values, rest * size);
    UNROLLED for (int i = 0; i < BLOCK; i++) packed[i] &= ~cleared;
    values = (const char *)packed;
  }
  copy_bytes(from->last, values, rest * size);
}

/* The data of a whole block is of no use if the span has offsets. */
INLINE block_values block_at(topk_type type, const blocks *from, int64_t block) {
  if (block < from->whole)
    return (block_values){from->data + block * BLOCK_COLUMNS * topk_type_size(type), from->flip};
  return (block_values){(const char *)from->last, {{0}, from->flip.negated}};
}

/* Copies the block to `packed` unless its cells lie side by side. */
INLINE block_values any_block_at(topk_type type, const blocks *from, int64_t block,
                                 keys packed[BLOCK]) {
  const topk_span *span = from->span;
  if (!span->offsets || block == from->whole)
    return block_at(type, from, block);
  const int64_t size = topk_type_size(type), cell = span->first_cell + block * BLOCK_COLUMNS;
  const topk_line line = topk_line_from(span->offsets, cell);
  if (span->offsets->along->stride == 1 && line.length >= BLOCK_COLUMNS)
    return (block_values){from->data + line.start * size, from->flip};
  topk_copy_cells(span->offsets, from->data, size, cell, BLOCK_COLUMNS, packed);
  return (block_values){(const char *)packed, from->flip};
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

INLINE keys highest_with_nans(topk_type type, const blocks *from, int64_t at) {
  keys packed[BLOCK];
  const block_values block = any_block_at(type, from, at, packed);
  keys highest = all_keys(KEY_NONE);
  for (int i = 0; i < BLOCK; i++)
    highest = max_keys(highest, keys_of(vector_at(type, block, i)));
  return highest;
}

/* Returns the highest keys of some blocks, and leaves their values in `chunk` if that is not NULL.
 * A span with offsets needs the reader. */
INLINE keys read_blocks(topk_type type, const blocks *from, line_reader *reader, int64_t first,
                        int64_t count, bool prefetches, keys *maxima, reals *chunk) {
  const int64_t bytes = BLOCK_COLUMNS * topk_type_size(type);
  reals highest = all_reals(-INFINITY);
  reals sums[CHUNK_BLOCKS]; /* a NaN slips through a maximum, but not through these */
  reals total = {0};
  for (int64_t at = 0; at < count; at++) {
    if (prefetches) {
      const char *read = reader ? reader->at : from->data + (first + at) * bytes;
      UNROLLED for (int64_t line = 0; line < bytes; line += TOPK_CACHE_LINE) {
        __builtin_prefetch(read + PREFETCH_BYTES + line, 0, 2);
      }
    }
    const block_values block = block_at(type, from, first + at);
    if (reader && first + at == from->whole)
      *reader = read_one_line(block.data, BLOCK_COLUMNS);
    reals most = {0};
    reals sum = {0};
    UNROLLED for (int i = 0; i < BLOCK; i++) {
      const reals x = reader  ? flipped(next_vector(type, reader), block.flip)
                      : chunk ? vector_at(type, block, i)
                              : unordered_vector_at(type, block, i);
      if (chunk)
        chunk[at * BLOCK + i] = x;
      most = i ? max_reals(most, x) : x;
      sum = i ? sum + x : x;
    }
    if (maxima)
      maxima[first + at] = keys_of_numbers(most);
    highest = max_reals(highest, most);
    sums[at] = sum;
    total += sum;
  }
  keys highest_keys = keys_of(highest); /* a NaN may have spoilt it, but then outranks it */
  for (int64_t at = 0; has_nan(total) && at < count; at++) {
    if (!has_nan(sums[at]))
      continue;
    const keys found = highest_with_nans(type, from, first + at);
    if (maxima)
      maxima[first + at] = found;
    highest_keys = max_keys(highest_keys, found);
  }
  return highest_keys;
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
INLINE void scan_span(topk_type type, const topk_query *query, const blocks *from,
                      line_reader *reader, keys *maxima, scan *found) {
  const topk_span *span = from->span;
  const bool sums = topk_needs_sum(query);
  const bool counts = span->target.state && (query->wanted & TOPK_WANT_TARGET_RANK);
  const keys target = keys_of(flipped(all_reals((real)span->target.value), from->flip));
  const exponential by = exponential_of(query);
  reals chunk[CHUNK];
  chunk_lines lines;
  reals peak = all_reals(-INFINITY);
  *found = (scan){.peak = KEY_MASKED};
  for (int64_t first = 0; first < from->count; first += CHUNK_BLOCKS) {
    const int64_t count = topk_min(CHUNK_BLOCKS, from->count - first);
    if (reader)
      find_lines(topk_type_size(type), span, first * BLOCK_COLUMNS,
                 topk_min(count, from->whole - first) * BLOCK_COLUMNS, &lines, reader);
    const bool prefetches = !sums || !isfinite(peak[0]);
    const keys highest =
        sums || counts ? read_blocks(type, from, reader, first, count, prefetches, maxima, chunk)
                       : read_blocks(type, from, reader, first, count, true, maxima, NULL);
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
      const char *read = reader ? reader->at : from->data + first * BLOCK * step;
      const upcoming next = {read + PREFETCH_BYTES, step};
      add_chunk(query, by, chunk, count * BLOCK, peak, next, &found->sums);
    }
    if (counts)
      found->ahead +=
          count_ahead(chunk, count * BLOCK, target, span->target.column - first * BLOCK_COLUMNS);
  }
}

INLINE int64_t find_peak(topk_type type, const blocks *from, const scan *found) {
  keys packed[BLOCK];
  for (int64_t at = found->peak_block;; at++) {
    const block_values block = any_block_at(type, from, at, packed);
    for (int i = 0; i < BLOCK; i++) {
      const unsigned lanes = above(keys_of(vector_at(type, block, i)), all_keys(found->peak - 1));
      if (lanes)
        return (at * BLOCK + i) * LANES + __builtin_ctz(lanes);
    }
  }
}

#endif
