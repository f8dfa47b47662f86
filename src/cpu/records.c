#include "records.h"

#include "common/cumulative.h"
#include "kernels.h"

enum { RECORDS_AHEAD = 3, MAX_PREFETCHED_BYTES = 2048 };

void topk_prefetch_record(const topk_query *query, topk_record_format format, const void *records,
                          int64_t selection) {
  const char *record = topk_formatted_record(query, format, records, selection);
  const int64_t bytes = topk_min(topk_formatted_size(query, format), MAX_PREFETCHED_BYTES);
  for (int64_t at = 0; at < bytes; at += TOPK_CACHE_LINE)
    __builtin_prefetch(record + at);
}

/* A key is an integer that is larger the sooner its entry comes, so that choosing an entry takes no
 * branch. A narrow entry needs only the low half. */
__extension__ typedef unsigned __int128 entry_key;

INLINE entry_key key_of_entry(const topk_query *query, bool is_narrow, topk_entry entry) {
  const double value = topk_compared(query, entry);
  const double score = (query->smallest ? -value : value) + 0.0; /* never -0 */
  if (is_narrow) {
    const float narrow = (float)score;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    bits ^= -(bits >> 31) | (uint32_t)1 << 31;
    return (uint64_t)(isnan(score) ? UINT32_MAX : bits) << 32 | ~(uint32_t)entry.index;
  }
  uint64_t bits;
  memcpy(&bits, &score, sizeof bits);
  bits ^= -(bits >> 63) | (uint64_t)1 << 63;
  return (entry_key)(isnan(score) ? UINT64_MAX : bits) << 64 | ~(uint64_t)entry.index;
}

/* Returns the key of a record's nth entry, or 0 past its last one. */
INLINE entry_key key_at(const topk_query *query, topk_record_format format, const char *record,
                        int64_t nth) {
  return nth < topk_read_count(record)
             ? key_of_entry(query, format.is_narrow, topk_read_entry(format, record, nth))
             : 0;
}

INLINE int place_of_highest(const entry_key *keys, int count, bool is_narrow) {
  int best = 0;
  uint64_t highest = (uint64_t)keys[0];
  for (int i = 1; i < count; i++) {
    const uint64_t low_half = (uint64_t)keys[i];
    best += (i - best) & -(is_narrow ? low_half > highest : keys[i] > keys[best]);
    highest = low_half > highest ? low_half : highest;
  }
  return best;
}

INLINE void merge_record(const topk_merge_task *task, bool is_narrow, int64_t selection) {
  /* The compiler need not read these copies again after each store. */
  const topk_query query = task->query;
  const topk_record_format from = {task->input_format.summary_words, is_narrow};
  const topk_record_format to = task->merged_format;
  const int inputs = task->input_count;
  const int64_t count = topk_merge_summaries(task, selection);
  char *merged = topk_formatted_record(&query, to, task->merged, selection);
  if (inputs == 1) {
    const char *record = topk_formatted_record(&query, from, task->inputs[0], selection);
    for (int64_t nth = 0; nth < count; nth++)
      topk_write_entry(to, merged, nth, topk_read_entry(from, record, nth));
    return;
  }
  /* Each input's next two keys are ready, so that a step need not wait for one to be made. */
  const char *records[TOPK_MAX_MERGE_INPUTS];
  int64_t taken[TOPK_MAX_MERGE_INPUTS];
  entry_key first[TOPK_MAX_MERGE_INPUTS], second[TOPK_MAX_MERGE_INPUTS];
  for (int i = 0; i < inputs; i++) {
    records[i] = topk_formatted_record(&query, from, task->inputs[i], selection);
    taken[i] = 0;
    first[i] = key_at(&query, from, records[i], 0);
    second[i] = key_at(&query, from, records[i], 1);
  }
  for (int64_t nth = 0; nth < count; nth++) {
    const int best = place_of_highest(first, inputs, is_narrow);
    first[best] = second[best];
    second[best] = key_at(&query, from, records[best], taken[best] + 2);
    topk_write_entry(to, merged, nth, topk_read_entry(from, records[best], taken[best]++));
  }
}

void topk_merge_records(const topk_merge_task *task, int64_t begin, int64_t end) {
  for (int64_t selection = begin; selection < end; selection++) {
    if (task->input_count == 1 && selection + RECORDS_AHEAD < end)
      topk_prefetch_record(&task->query, task->input_format, task->inputs[0],
                           selection + RECORDS_AHEAD);
    task->input_format.is_narrow ? merge_record(task, true, selection)
                                 : merge_record(task, false, selection);
  }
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
  if (sink->records) {
    memcpy(topk_entries(topk_record(query, sink->records, place.selection)), entries,
           (size_t)count * sizeof *entries);
    return;
  }
  double sum = record->sum;
  if (topk_renormalizes(query, sink)) {
    sum = 0;
    for (int64_t nth = 0; nth < count; nth++)
      sum += topk_term(query, entries[nth], peak);
  }
  const topk_normalizer normalizer = topk_normalizer_of(query, peak, sum);
  for (int64_t nth = 0; nth < count; nth++)
    topk_put_entry(query, sink, place, nth, entries[nth], normalizer);
  for (int64_t nth = count; topk_pads(query, sink) && nth < query->k; nth++)
    topk_put_entry(query, sink, place, nth, topk_no_entry(query), normalizer);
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
  /* The compiler need not read these copies again after each store. */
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
