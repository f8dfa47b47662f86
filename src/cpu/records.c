#include "records.h"

void topk_merge_records(const topk_query *query, int64_t selections, const void *a, const void *b,
                        void *merged) {
  for (int64_t selection = 0; selection < selections; selection++) {
    const topk_summary *left = topk_record(query, a, selection);
    const topk_summary *right = topk_record(query, b, selection);
    topk_summary *record = topk_record(query, merged, selection);
    *record = topk_merge_summaries(query, left, right);
    const topk_entry *lefts = topk_entries(left);
    const topk_entry *rights = topk_entries(right);
    for (int64_t i = 0, j = 0; i + j < record->count;) {
      const bool takes_right =
          i == left->count ||
          (j < right->count && topk_precedes(rights[j], lefts[i], query->smallest));
      topk_entry *next = &topk_entries(record)[i + j];
      *next = takes_right ? rights[j++] : lefts[i++];
    }
  }
}

void topk_merge_records_into(const topk_query *query, int64_t selections, void *records,
                             const void *others, void *spare) {
  const topk_summary *merged = spare;
  for (int64_t selection = 0; selection < selections; selection++) {
    topk_summary *record = topk_record(query, records, selection);
    topk_merge_records(query, 1, record, topk_record(query, others, selection), spare);
    memcpy(record, merged, sizeof *merged + (size_t)merged->count * sizeof(topk_entry));
  }
}

static inline void put_record(const topk_query *query, const topk_sink *sink, topk_place place,
                              const topk_summary *record) {
  const topk_entry *entries = topk_entries(record);
  const int64_t count = record->count;
  const topk_entry first = count ? entries[0] : topk_no_entry();
  double sum = record->sum;
  if (topk_renormalizes(query, sink)) {
    sum = 0;
    for (int64_t rank = 0; rank < count; rank++)
      sum += topk_term(query, entries[rank].value, first.value);
  }
  const topk_normalizer normalizer = topk_normalizer_of(query, first.value, sum);
  for (int64_t rank = 0; rank < count; rank++)
    topk_put_entry(query, sink, place, rank, entries[rank], normalizer);
  if (topk_needs_summary(query, sink, count))
    topk_put_summary(query, sink, place, record, first);
}

void topk_put_records(const topk_task *task, int64_t first, int64_t count, const void *records) {
  /* Copies, which the compiler need not read again after each store. */
  const topk_query query = task->query;
  const topk_sink sink = task->sink;
  int64_t row = first / task->inner;
  int64_t along = first % task->inner;
  for (int64_t i = 0; i < count; i++) {
    put_record(&query, &sink, topk_place_of(&query, row, along, task->inner),
               topk_record(&query, records, i));
    if (++along == task->inner)
      row++, along = 0;
  }
}
