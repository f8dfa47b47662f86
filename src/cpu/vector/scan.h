/* The scan is the one pass over a span. It finds the peak, the sums and the count ahead of the
 * target. It also keeps the highest keys, lane by lane, of each group of GROUP vectors. Its cost
 * hardly depends on the data. */
#ifndef TOPK_VECTOR_SCAN_H
#define TOPK_VECTOR_SCAN_H

#include "lines.h"

enum { GROUP = 8, GROUP_COLUMNS = GROUP * LANES, RUN_GROUPS = RUN / GROUP, PREFETCH_BYTES = 4096 };

/* This is a span cut into groups. The last group is filled up with masked values, which lose every
 * tie. */
typedef struct groups {
  signs flip;
  /* With `magnitude`, the last group's signs are cleared in advance, so that its filling stays
   * masked. */
  keys last[GROUP];
  const topk_span *span;
  const char *data;
  int64_t whole;
  int64_t count;
} groups;

typedef struct group_values {
  const char *data;
  signs flip;
} group_values;

typedef struct scan {
  lane_sums sums;
  key peak;
  int64_t peak_group; /* The peak first occurs in the run that starts at this group. */
  int64_t ahead;
} scan;

/* A short memcpy of unknown size compiles to a string instruction that is slow to start. */
INLINE void copy_bytes(void *to, const char *from, int64_t bytes) {
  int64_t at = 0;
  UNROLLED for (int64_t step = (int64_t)GROUP * VECTOR_BYTES / 2; step >= 2; step /= 2) {
    if (bytes & step)
      memcpy((char *)to + at, from + at, (size_t)step);
    at += bytes & step;
  }
}

INLINE void cut_groups(const topk_query *query, const topk_span *span, groups *from) {
  const int64_t size = topk_type_size(query->type);
  from->flip = flip_of(query);
  from->span = span;
  from->data = span->data;
  from->whole = span->columns / GROUP_COLUMNS;
  from->count = topk_ceil_div(span->columns, GROUP_COLUMNS);
  if (from->whole == from->count)
    return;
  keys masked = (keys)all_reals(-INFINITY) ^ from->flip.negated;
  if (query->type == TOPK_F16)
    masked = (masked & ~KEY_MAX) | 0x7c000000;
  UNROLLED for (int i = 0; i < GROUP; i++) from->last[i] =
      size == 2 ? in_both_halves(masked) : masked;
  const int64_t first = from->whole * GROUP_COLUMNS, rest = span->columns - first;
  keys packed[GROUP];
  const char *values = span->offsets ? (const char *)packed : from->data + first * size;
  if (span->offsets)
    topk_copy_cells(span->offsets, from->data, size, span->first_cell + first, rest, packed);
  if (query->magnitude) {
    const keys cleared = size == 2 ? in_both_halves(from->flip.cleared) : from->flip.cleared;
    if (!span->offsets)
      copy_bytes(packed, values, rest * size);
    UNROLLED for (int i = 0; i < GROUP; i++) packed[i] &= ~cleared;
    values = (const char *)packed;
  }
  copy_bytes(from->last, values, rest * size);
}

/* If the span has offsets, only the last group's data is valid. The others need any_group_at or a
 * reader. */
INLINE group_values group_at(topk_type type, const groups *from, int64_t group) {
  if (group < from->whole)
    return (group_values){from->data + group * GROUP_COLUMNS * topk_type_size(type), from->flip};
  return (group_values){(const char *)from->last, {{0}, from->flip.negated}};
}

/* Copies the group to `packed` unless its cells lie side by side. */
INLINE group_values any_group_at(topk_type type, const groups *from, int64_t group,
                                 keys packed[GROUP]) {
  const topk_span *span = from->span;
  if (!span->offsets || group == from->whole)
    return group_at(type, from, group);
  const int64_t size = topk_type_size(type), cell = span->first_cell + group * GROUP_COLUMNS;
  const topk_line line = topk_line_from(span->offsets, cell);
  if (span->offsets->along->stride == 1 && line.length >= GROUP_COLUMNS)
    return (group_values){from->data + line.start * size, from->flip};
  topk_copy_cells(span->offsets, from->data, size, cell, GROUP_COLUMNS, packed);
  return (group_values){(const char *)packed, from->flip};
}

INLINE reals vector_at(topk_type type, group_values group, int64_t i) {
  return flipped(load(type, group.data, i * LANES), group.flip);
}

/* This is like vector_at, but any value of the group may come in any lane, which spares bf16 a
 * shuffle. */
INLINE reals unordered_vector_at(topk_type type, group_values group, int64_t i) {
  if (type != TOPK_BF16)
    return vector_at(type, group, i);
  reals stored;
  memcpy(&stored, group.data + i / 2 * VECTOR_BYTES, sizeof stored);
  const words pairs = (words)flipped(
      stored, (signs){in_both_halves(group.flip.cleared), in_both_halves(group.flip.negated)});
  return (reals)(i % 2 ? pairs & ~(word)0xffff : pairs << 16);
}

INLINE keys highest_with_nans(topk_type type, const groups *from, int64_t at) {
  keys packed[GROUP];
  const group_values group = any_group_at(type, from, at, packed);
  keys highest = all_keys(KEY_NONE);
  for (int i = 0; i < GROUP; i++)
    highest = max_keys(highest, keys_of(vector_at(type, group, i)));
  return highest;
}

/* Returns the highest keys of some groups, and leaves their values in `run` if that is not NULL.
 * A span with offsets needs the reader. */
INLINE keys read_groups(topk_type type, const groups *from, line_reader *reader, int64_t first,
                        int64_t count, bool prefetches, keys *maxima, reals *run) {
  const int64_t bytes = GROUP_COLUMNS * topk_type_size(type);
  reals highest = all_reals(-INFINITY);
  reals sums[RUN_GROUPS]; /* A maximum can lose a NaN, but these sums keep it. */
  reals total = {0};
  for (int64_t at = 0; at < count; at++) {
    if (prefetches) {
      const char *read = reader ? reader->at : from->data + (first + at) * bytes;
      UNROLLED for (int64_t line = 0; line < bytes; line += TOPK_CACHE_LINE) {
        __builtin_prefetch(read + PREFETCH_BYTES + line, 0, 2);
      }
    }
    const group_values group = group_at(type, from, first + at);
    if (reader && first + at == from->whole)
      *reader = read_one_line(group.data, GROUP_COLUMNS);
    reals most = {0};
    reals sum = {0};
    UNROLLED for (int i = 0; i < GROUP; i++) {
      const reals x = reader ? flipped(next_vector(type, reader), group.flip)
                      : run  ? vector_at(type, group, i)
                             : unordered_vector_at(type, group, i);
      if (run)
        run[at * GROUP + i] = x;
      most = i ? max_reals(most, x) : x;
      sum = i ? sum + x : x;
    }
    if (maxima)
      maxima[first + at] = keys_of_numbers(most);
    highest = max_reals(highest, most);
    sums[at] = sum;
    total += sum;
  }
  /* A NaN may have spoilt these keys, but the loop below then replaces them by its own. */
  keys highest_keys = keys_of(highest);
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

INLINE int64_t count_ahead(const reals *run, int64_t count, keys target, int64_t target_column) {
  keys ahead = {0};
  const bool holds_target = target_column > 0 && target_column < count * LANES;
  if (holds_target || target[0] == KEY_MASKED || target[0] == KEY_NAN) {
    keys position = lane_numbers();
    for (int64_t at = 0; at < count; at++, position += LANES)
      ahead -= precedes(keys_of(run[at]), position, target, all_keys((key)target_column));
    return sum_of_lanes(ahead);
  }
  /* The target lies outside this run, so either all its ties precede it or none does. One
   * comparison then serves, and it counts NaNs as ahead. */
  const reals threshold = values_of(target - (key)(target_column > 0));
  for (int64_t at = 0; at < count; at += GROUP) {
    UNROLLED for (int i = 0; i < GROUP; i++) ahead += run[at + i] <= threshold;
  }
  return count * LANES + sum_of_lanes(ahead);
}

/* Each run is read from memory once, and summed from the first-level cache. `maxima` may be
 * NULL. */
INLINE void scan_span(topk_type type, const topk_query *query, const groups *from,
                      line_reader *reader, keys *maxima, scan *found) {
  const topk_span *span = from->span;
  const bool sums = topk_needs_sum(query);
  const bool counts = span->target.state && (query->wanted & TOPK_WANT_TARGET_RANK);
  const keys target = keys_of(flipped(all_reals((real)span->target.value), from->flip));
  const exponential by = exponential_of(query);
  reals run[RUN];
  run_lines lines;
  reals peak = all_reals(-INFINITY);
  *found = (scan){.peak = KEY_MASKED};
  for (int64_t first = 0; first < from->count; first += RUN_GROUPS) {
    const int64_t count = topk_min(RUN_GROUPS, from->count - first);
    if (reader)
      find_lines(topk_type_size(type), span, first * GROUP_COLUMNS,
                 topk_min(count, from->whole - first) * GROUP_COLUMNS, &lines, reader);
    const bool prefetches = !sums || !isfinite(peak[0]);
    const keys highest =
        sums || counts ? read_groups(type, from, reader, first, count, prefetches, maxima, run)
                       : read_groups(type, from, reader, first, count, true, maxima, NULL);
    if (above(highest, all_keys(found->peak))) {
      const real before = peak[0];
      found->peak = highest_lane(highest);
      found->peak_group = first;
      peak = values_of(all_keys(found->peak));
      if (sums && isfinite(before))
        raise_peak(query, before, peak[0], &found->sums);
    }
    if (sums && isfinite(peak[0])) {
      const int64_t step = LANES * topk_type_size(type);
      const char *read = reader ? reader->at : from->data + first * GROUP * step;
      const upcoming next = {read + PREFETCH_BYTES, step};
      add_run(query, by, run, count * GROUP, peak, next, &found->sums);
    }
    if (counts)
      found->ahead +=
          count_ahead(run, count * GROUP, target, span->target.column - first * GROUP_COLUMNS);
  }
}

INLINE int64_t find_peak(topk_type type, const groups *from, const scan *found) {
  keys packed[GROUP];
  for (int64_t at = found->peak_group;; at++) {
    const group_values group = any_group_at(type, from, at, packed);
    for (int i = 0; i < GROUP; i++) {
      const unsigned lanes = above(keys_of(vector_at(type, group, i)), all_keys(found->peak - 1));
      if (lanes)
        return (at * GROUP + i) * LANES + __builtin_ctz(lanes);
    }
  }
}

#endif
