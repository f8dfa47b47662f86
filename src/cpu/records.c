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

void topk_put_record(const topk_task *task, int64_t selection, const topk_summary *record) {
  const topk_query *query = &task->query;
  const topk_entry *entries = topk_entries(record);
  const topk_entry first = record->count ? entries[0] : topk_no_entry();
  const topk_place place =
      topk_place_of(query, selection / task->inner, selection % task->inner, task->inner);
  double sum = record->sum;
  if (topk_renormalizes(query, &task->sink)) {
    sum = 0;
    for (int64_t rank = 0; rank < record->count; rank++)
      sum += topk_term(query, entries[rank].value, first.value);
  }
  const topk_normalizer normalizer = topk_normalizer_of(query, first.value, sum);
  for (int64_t rank = 0; rank < record->count; rank++)
    topk_put_entry(query, &task->sink, place, rank, entries[rank], normalizer);
  topk_put_summary(query, &task->sink, place, record, first);
}
