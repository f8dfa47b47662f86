/* Selecting among columns that have column_ids. The kernels break ties by position and cannot find
 * a target among ids in no order, so they select one entry more, without targets. A second step
 * then settles the ties by id, and reads the row again only if that last entry ties with the k-th
 * or a target is wanted. Compiled as C and as CUDA. */
#ifndef TOPK_IDS_H
#define TOPK_IDS_H

#include "task.h"

/* The query of the first step. */
TOPK_SHARED topk_query topk_query_by_position(topk_query query) {
  query.wanted |= topk_needs_sum(&query) ? (unsigned)TOPK_WANT_LOGSUMEXP : 0;
  query.wanted &= ~(unsigned)TOPK_WANT_TARGETS;
  query.unsorted = false;
  query.k++;
  return query;
}

TOPK_SHARED const topk_summary *topk_record_by_position(const topk_task *task, const void *records,
                                                        int64_t selection) {
  const topk_query longer = topk_query_by_position(task->query);
  return topk_record(&longer, records, selection);
}

/* How many of the first k entries tie with the one after them, and so may yield to other columns.
 */
TOPK_SHARED int64_t topk_unsettled_entries(const topk_query *query, const topk_summary *record) {
  const topk_entry *entries = topk_entries(record);
  int64_t first = record->count > query->k ? 0 : query->k;
  for (int64_t high = query->k; first < high;) {
    const int64_t middle = first + (high - first) / 2;
    if (topk_ties(query, entries[middle], entries[query->k]))
      high = middle;
    else
      first = middle + 1;
  }
  return query->k - first;
}

/* The summary for k entries, before its target has been looked for. */
TOPK_SHARED topk_summary topk_summary_before_target(const topk_task *task, int64_t selection,
                                                    topk_summary summary) {
  topk_target target = topk_given_target(task, selection);
  if (target.state)
    topk_assume_target_absent(task, selection, &target);
  summary.count = topk_min(summary.count, task->query.k);
  topk_note_options(&summary, task, selection, &target);
  return summary;
}

/* Whether a column is the selection's target. */
TOPK_SHARED bool topk_is_target(const topk_task *task, int64_t selection, int64_t column) {
  const int64_t target = task->targets[selection];
  return target >= task->query.index_base &&
         task->column_ids[column] == target - task->query.index_base;
}

TOPK_SHARED void topk_note_found_target(const topk_task *task, topk_entry found,
                                        topk_summary *summary) {
  summary->target_value = topk_compared(&task->query, found);
  summary->target_state = (summary->target_state | TOPK_TARGET_FOUND) & ~TOPK_TARGET_UNCOUNTED;
}

TOPK_SHARED topk_entry topk_target_entry(const topk_query *query, const topk_summary *summary) {
  const topk_entry entry = {summary->target_value, summary->target - query->index_base};
  return entry;
}

#endif
