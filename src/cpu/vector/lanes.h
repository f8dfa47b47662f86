/* This kernel is for few columns and small k. Each lane takes one selection, and sorts by
 * insertion. */
#ifndef TOPK_VECTOR_LANES_H
#define TOPK_VECTOR_LANES_H

#include "softmax.h"

/* This holds the columns that are not skipped. A masked one follows them, since sums take columns
 * in pairs. */
typedef struct lane_columns {
  reals values[TOPK_LANES_COLUMNS + 1];
  key columns[TOPK_LANES_COLUMNS];
  int64_t count;
  int64_t origins[LANES];
} lane_columns;

INLINE void read_lanes(topk_type type, const topk_task *task, lane_columns *read) {
  const int64_t size = topk_type_size(type);
  const char *data = task->data;
  const signs flip = flip_of(&task->query);
  bool is_adjacent = true;
  for (int lane = 1; lane < LANES; lane++)
    is_adjacent &= read->origins[lane] == read->origins[0] + lane;
  int64_t count = 0;
  for (int64_t column = 0; column < task->columns; column++) {
    if (topk_index_of(task, column) < 0)
      continue;
    const char *start = data + column * task->column_stride * size;
    reals x;
    if (is_adjacent) {
      __builtin_prefetch(start + read->origins[0] * size + (int64_t)2 * TOPK_CACHE_LINE, 0, 2);
      x = load(type, start, read->origins[0]);
    } else {
      char gathered[VECTOR_BYTES];
      UNROLLED for (int lane = 0; lane < LANES; lane++) {
        memcpy(gathered + lane * size, start + read->origins[lane] * size, (size_t)size);
      }
      x = load(type, gathered, 0);
    }
    read->values[count] = flipped(x, flip);
    read->columns[count++] = (key)column;
  }
  read->values[count] = all_reals(-INFINITY);
  read->count = count;
}

INLINE void insert_columns(const lane_columns *read, int64_t k, keys *best, keys *columns) {
  for (int64_t nth = 0; nth < k; nth++) {
    best[nth] = all_keys(KEY_NONE);
    columns[nth] = (keys){0};
  }
  for (int64_t at = 0; at < read->count; at++) {
    const keys offered = keys_of(read->values[at]);
    keys moving = offered;
    keys moving_column = all_keys(read->columns[at]);
    for (int64_t nth = 0; nth < topk_min(k, at + 1); nth++) {
      const keys displaces = offered > best[nth];
      const keys swap = (best[nth] ^ moving) & displaces;
      const keys column_swap = (columns[nth] ^ moving_column) & displaces;
      best[nth] ^= swap;
      moving ^= swap;
      columns[nth] ^= column_swap;
      moving_column ^= column_swap;
    }
  }
}

/* Notes each lane's options in its record, with the count ahead of its target. */
static void count_ahead_of_targets(const topk_task *task, int64_t first, int64_t count,
                                   const lane_columns *read, void *records) {
  reals values = {0};
  keys columns = {0};
  keys ahead = {0};
  for (int lane = 0; lane < count; lane++) {
    const topk_target target =
        topk_find_target(task, (first + lane) / task->inner, (first + lane) % task->inner);
    topk_note_options(topk_record(&task->query, records, lane), task, first + lane, &target);
    values[lane] = (real)target.value;
    columns[lane] = (key)target.column;
  }
  const keys targets = keys_of(flipped(values, flip_of(&task->query)));
  for (int64_t at = 0; at < read->count; at++)
    ahead -= precedes(keys_of(read->values[at]), all_keys(read->columns[at]), targets, columns);
  for (int lane = 0; lane < count; lane++) {
    topk_summary *record = topk_record(&task->query, records, lane);
    record->ahead = record->target_state ? ahead[lane] : 0;
  }
}

INLINE void select_typed_lanes(topk_type type, const topk_task *task, int64_t first, int64_t count,
                               void *records) {
  const topk_query *query = &task->query;
  lane_columns read;
  /* Spare lanes repeat the last selection. */
  for (int64_t lane = 0, row = first / task->inner, inner_index = first % task->inner; lane < LANES;
       lane++) {
    read.origins[lane] = topk_origin(task, row, inner_index);
    if (lane + 1 < count && ++inner_index == task->inner)
      row++, inner_index = 0;
  }
  read_lanes(type, task, &read);

  const int64_t k = topk_min(query->k, read.count);
  keys best[TOPK_LANES_K];
  keys columns[TOPK_LANES_K];
  insert_columns(&read, k, best, columns);

  lane_sums sums = {{0}, {0}};
  for (int64_t at = 0; at < read.count && topk_needs_sum(query); at += RUN)
    add_run(query, exponential_of(query), read.values + at,
            (topk_min(RUN, read.count - at) + 1) & ~1, values_of(best[0]),
            (upcoming){(const char *)task->data + read.origins[LANES - 1] * topk_type_size(type),
                       task->inner == 1 ? LANES * topk_type_size(type) : 0},
            &sums);

  for (int lane = 0; lane < count; lane++) {
    topk_summary *record = topk_record(query, records, lane);
    *record = (topk_summary){
        .count = k, .sum = sums.sum[lane], .weighted = sums.weighted[lane] / query->temperature};
    for (int64_t nth = 0; nth < k; nth++) {
      const int64_t column = columns[nth][lane];
      topk_entries(record)[nth] = (topk_entry){
          topk_load(task->data, type, read.origins[lane] + column * task->column_stride),
          topk_index_of(task, column)};
    }
  }
  if (task->targets || query->ragged)
    count_ahead_of_targets(task, first, count, &read, records);
}

static void select_lanes(const topk_task *task, int64_t first, int64_t count, void *records) {
  WITH_TYPE(task->query.type, select_typed_lanes, task, first, count, records);
}

#endif
