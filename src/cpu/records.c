#include "records.h"

#include "cumulative.h"

/* An entry as an integer that is larger the sooner it comes, so that choosing takes no branch. */
__extension__ typedef unsigned __int128 entry_key;

static inline entry_key key_of_entry(const topk_query *query, topk_entry entry) {
  const double value = topk_compared(query, entry);
  const double score = (query->smallest ? -value : value) + 0.0; /* never -0 */
  uint64_t bits;
  memcpy(&bits, &score, sizeof bits);
  bits ^= -(bits >> 63) | (uint64_t)1 << 63;
  return (entry_key)(isnan(score) ? UINT64_MAX : bits) << 64 | ~(uint64_t)entry.index;
}

/* The first entry of a record that is not merged yet. Its key is 0 once there is none. */
typedef struct cursor {
  entry_key key;
  const char *record;
  int64_t rank;
} cursor;

static inline cursor cursor_at(const topk_merge_task *task, const char *record, int64_t rank) {
  const entry_key key =
      rank < topk_read_count(record)
          ? key_of_entry(&task->query, topk_read_entry(task->input_format, record, rank))
          : 0;
  return (cursor){key, record, rank};
}

static inline void merge_record(const topk_merge_task *task, int64_t selection) {
  const topk_query *query = &task->query;
  const topk_record_format from = task->input_format, to = task->merged_format;
  const int inputs = task->input_count;
  const int64_t count = topk_merge_summaries(task, selection);
  char *merged = topk_formatted_record(query, to, task->merged, selection);
  if (inputs == 1) {
    const char *record = topk_formatted_record(query, from, task->inputs[0], selection);
    for (int64_t rank = 0; rank < count; rank++)
      topk_write_entry(to, merged, rank, topk_read_entry(from, record, rank));
    return;
  }
  cursor cursors[TOPK_MAX_MERGE_INPUTS];
  for (int i = 0; i < inputs; i++)
    cursors[i] = cursor_at(task, topk_formatted_record(query, from, task->inputs[i], selection), 0);
  for (int64_t rank = 0; rank < count; rank++) {
    int best = 0;
    for (int i = 1; i < inputs; i++)
      best += (i - best) & -(cursors[i].key > cursors[best].key);
    const cursor taken = cursors[best];
    topk_write_entry(to, merged, rank, topk_read_entry(from, taken.record, taken.rank));
    cursors[best] = cursor_at(task, taken.record, taken.rank + 1);
  }
}

void topk_merge_records(const topk_merge_task *task, int64_t begin, int64_t end) {
  for (int64_t selection = begin; selection < end; selection++)
    merge_record(task, selection);
}

void topk_merge_records_into(const topk_query *query, int64_t selections, void *records,
                             const void *others, void *spare) {
  const topk_summary *merged = spare;
  topk_merge_task task = topk_merge_of_two(query, 1, records, others, spare);
  for (int64_t selection = 0; selection < selections; selection++) {
    topk_summary *record = topk_record(query, records, selection);
    task.inputs[0] = record;
    task.inputs[1] = topk_record(query, others, selection);
    topk_merge_records(&task, 0, 1);
    memcpy(record, merged, sizeof *merged + (size_t)merged->count * sizeof(topk_entry));
  }
}

static inline void put_list(const topk_query *query, const topk_sink *sink, topk_place place,
                            const topk_summary *record, double peak) {
  const topk_entry *entries = topk_entries(record);
  const int64_t count = record->count;
  double sum = record->sum;
  if (topk_renormalizes(query, sink)) {
    sum = 0;
    for (int64_t rank = 0; rank < count; rank++)
      sum += topk_term(query, entries[rank], peak);
  }
  const topk_normalizer normalizer = topk_normalizer_of(query, peak, sum);
  for (int64_t rank = 0; rank < count; rank++)
    topk_put_entry(query, sink, place, rank, entries[rank], normalizer);
  for (int64_t rank = count; topk_pads(query, sink) && rank < query->k; rank++)
    topk_put_entry(query, sink, place, rank, topk_no_entry(query), normalizer);
}

static inline void put_record(const topk_task *task, const topk_query *query, const topk_sink *sink,
                              topk_place place, const topk_summary *record) {
  const topk_entry *entries = topk_entries(record);
  const int64_t count = record->count;
  const topk_entry first = count ? entries[0] : topk_no_entry(query);
  if (topk_cumulates(query, sink))
    topk_cumulate(task, place, entries, count, record->sum, 0, 1);
  else
    put_list(query, sink, place, record, topk_compared(query, first));
  int64_t listed = count;
  while (listed > 0 && topk_is_padding(query, entries[listed - 1]))
    listed--;
  if (!topk_needs_summary(query, sink, count))
    return;
  topk_summary summary = *record;
  const bool is_merged = !task->data;
  summary.ahead = is_merged ? topk_target_rank(query, record) : record->ahead;
  topk_put_summary(query, sink, place, &summary, first, listed);
}

void topk_put_records(const topk_task *task, int64_t first, int64_t count, const void *records) {
  /* Copies, which the compiler need not read again after each store. */
  const topk_query query = task->query;
  const topk_sink sink = task->sink;
  int64_t row = first / task->inner;
  int64_t inner_index = first % task->inner;
  for (int64_t i = 0; i < count; i++) {
    put_record(task, &query, &sink, topk_place_of(&query, row, inner_index, task->inner),
               topk_record(&query, records, i));
    if (++inner_index == task->inner)
      row++, inner_index = 0;
  }
}
