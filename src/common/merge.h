/* This header describes a merge of records for a back end, and the shorter formats in which records
 * travel between ranks. It compiles as C and as CUDA. */
#ifndef TOPK_MERGE_H
#define TOPK_MERGE_H

#include "finish.h"

enum { TOPK_MAX_MERGE_INPUTS = 16 };

typedef struct topk_record_format {
  int summary_words; /* how many of the summary's leading fields are kept; the others are 0 */
  bool is_narrow;    /* entries are topk_narrow_entry */
} topk_record_format;

typedef struct topk_narrow_entry {
  float value;
  uint32_t index;
} topk_narrow_entry;

/* Each input is an array with one record for each selection. A single input is only converted. */
typedef struct topk_merge_task {
  topk_query query;
  int64_t selections;
  int input_count;
  const void *inputs[TOPK_MAX_MERGE_INPUTS];
  topk_record_format input_format;
  void *merged; /* overlaps no input */
  topk_record_format merged_format;
  topk_faults *faults; /* may be NULL, since finishing reports the same */
} topk_merge_task;

enum { TOPK_SUMMARY_WORDS = sizeof(topk_summary) / 8 };

/* Returns the format of record.h, which selecting writes and finishing reads. */
TOPK_SHARED topk_record_format topk_full_format(void) {
  const topk_record_format format = {TOPK_SUMMARY_WORDS, false};
  return format;
}

TOPK_SHARED topk_merge_task topk_merge_of_two(const topk_query *query, int64_t selections,
                                              const void *a, const void *b, void *merged) {
  const topk_merge_task task = {*query, selections,         2,   {a, b}, topk_full_format(),
                                merged, topk_full_format(), NULL};
  return task;
}

/* Returns the shortest format that loses nothing, given that every index is below the bound. */
TOPK_SHARED topk_record_format topk_shortest_format(const topk_query *query, int64_t index_bound) {
  const size_t kept = query->ragged || (query->wanted & TOPK_WANT_TARGETS) ? sizeof(topk_summary)
                      : query->wanted & TOPK_WANT_ENTROPY ? offsetof(topk_summary, target_value)
                      : topk_needs_sum(query)             ? offsetof(topk_summary, weighted)
                                                          : offsetof(topk_summary, sum);
  const topk_record_format format = {(int)(kept / 8),
                                     query->type != TOPK_F64 && index_bound <= (int64_t)1 << 32};
  return format;
}

TOPK_SHARED int64_t topk_formatted_size(const topk_query *query, topk_record_format format) {
  const size_t entry = format.is_narrow ? sizeof(topk_narrow_entry) : sizeof(topk_entry);
  return 8 * (int64_t)format.summary_words + query->k * (int64_t)entry;
}

TOPK_SHARED char *topk_formatted_record(const topk_query *query, topk_record_format format,
                                        const void *records, int64_t selection) {
  return (char *)records + selection * topk_formatted_size(query, format);
}

TOPK_SHARED int64_t topk_read_count(const char *record) { return *(const int64_t *)record; }

TOPK_SHARED topk_entry topk_read_entry(topk_record_format format, const char *record, int64_t nth) {
  const char *entries = record + 8 * (int64_t)format.summary_words;
  if (!format.is_narrow)
    return ((const topk_entry *)entries)[nth];
  const topk_narrow_entry narrow = ((const topk_narrow_entry *)entries)[nth];
  const topk_entry entry = {(double)narrow.value, narrow.index};
  return entry;
}

TOPK_SHARED void topk_write_entry(topk_record_format format, char *record, int64_t nth,
                                  topk_entry entry) {
  char *entries = record + 8 * (int64_t)format.summary_words;
  if (format.is_narrow) {
    const topk_narrow_entry narrow = {(float)entry.value, (uint32_t)entry.index};
    ((topk_narrow_entry *)entries)[nth] = narrow;
  } else {
    ((topk_entry *)entries)[nth] = entry;
  }
}

TOPK_SHARED void topk_copy_summary(topk_record_format format, void *to, const void *from) {
  for (int64_t word = 0; word < TOPK_SUMMARY_WORDS; word++)
    if (word < format.summary_words)
      memcpy((int64_t *)to + word, (const int64_t *)from + word, 8);
}

/* Merges a selection's summaries in the order of the inputs, and returns the count. */
TOPK_SHARED int64_t topk_merge_summaries(const topk_merge_task *task, int64_t selection) {
  const topk_query *query = &task->query;
  const topk_head empty = {{0, 0, 0, 0, 0, 0, 0, 0}, {0, 0}};
  topk_head merged = empty;
  for (int i = 0; i < task->input_count; i++) {
    const char *record =
        topk_formatted_record(query, task->input_format, task->inputs[i], selection);
    topk_head head = empty;
    topk_copy_summary(task->input_format, &head.summary, record);
    if (head.summary.count)
      head.first = topk_read_entry(task->input_format, record, 0);
    merged = topk_merge_heads(query, merged, head);
  }
  if (task->faults)
    topk_check_agreement(&merged.summary, task->faults);
  topk_copy_summary(task->merged_format,
                    topk_formatted_record(query, task->merged_format, task->merged, selection),
                    &merged.summary);
  return merged.summary.count;
}

#endif
