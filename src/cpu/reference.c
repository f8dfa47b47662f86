#include "reference.h"

#include "heap.h"

/* Sums are taken run by run: one double, over millions of small terms, drifts past 1e-11. */
enum { RUN = 16384 };

void topk_reference_record(const topk_task *task, int64_t selection, topk_summary *record) {
  const topk_query *query = &task->query;
  const int64_t columns = topk_columns_within(task, selection);
  const int64_t origin = topk_origin_of(task, selection);
  const topk_target target =
      topk_find_target(task, selection / task->inner, selection % task->inner);
  topk_entry *entries = topk_entries(record);
  *record = (topk_summary){0};
  topk_note_options(record, task, selection, &target);
  for (int64_t column = 0; column < columns; column++)
    if (!topk_skips(task, selection, column))
      topk_heap_offer(query, entries, &record->count, query->k,
                      topk_entry_at(task, origin, column));
  topk_heap_sort(query, entries, record->count);

  const bool sums = topk_needs_sum(query);
  const topk_entry wanted = {target.value, target.given - query->index_base};
  for (int64_t begin = 0; begin < columns && (sums || target.state); begin += RUN) {
    topk_summary run = {0};
    for (int64_t column = begin; column < topk_min(begin + RUN, columns); column++) {
      if (topk_skips(task, selection, column))
        continue;
      const topk_entry entry = topk_entry_at(task, origin, column);
      if (sums)
        topk_add_sums(&run,
                      topk_gap(query, topk_compared(query, entry), topk_compared(query, *entries)),
                      1, 0);
      record->ahead += target.state && topk_precedes(query, entry, wanted);
    }
    topk_add_sums(record, 0, run.sum, run.weighted);
  }
}
