/* This kernel is for columns that lie side by side. It scans them, and then plays a tournament
 * unless k is 1. */
#ifndef TOPK_VECTOR_SPAN_H
#define TOPK_VECTOR_SPAN_H

#include "tournament.h"

static int64_t span_scratch_bytes(int64_t columns, int64_t k) {
  tournament unused;
  return k == 1 ? 0 : lay_out_tournament(&unused, NULL, columns, k);
}

INLINE topk_entry entry_at(topk_type type, const topk_span *span, int64_t column) {
  const int64_t cell = span->first_cell + column;
  const int64_t at = span->offsets ? topk_line_from(span->offsets, cell).start : column;
  const int64_t past_first = span->indices ? topk_line_from(span->indices, cell).start : column;
  return (topk_entry){topk_load(span->data, type, at),
                      span->ids ? span->ids[column] : span->first_index + past_first};
}

INLINE void select_typed_span(topk_type type, const topk_query *query, const topk_span *span,
                              void *scratch, topk_summary *record) {
  groups from;
  scan found;
  tournament t = {.k = 1};
  cut_groups(query, span, &from);
  if (query->k > 1)
    lay_out_tournament(&t, scratch, span->columns, query->k);
  /* The reader's scan is compiled apart, so that dense data pays nothing for it. */
  if (span->offsets)
    scan_span(type, query, &from, &(line_reader){0}, t.maxima, &found);
  else
    scan_span(type, query, &from, NULL, t.maxima, &found);

  topk_summary summary = {.count = t.k, .ahead = found.ahead};
  for (int lane = 0; lane < LANES; lane++) {
    summary.sum += found.sums.sum[lane];
    summary.weighted += found.sums.weighted[lane];
  }
  summary.weighted /= query->temperature;
  *record = summary;
  if (t.k == 1) {
    *topk_entries(record) = entry_at(type, span, find_peak(type, &from, &found));
    return;
  }
  const uint32_t *best = play_tournament(type, t, &from, found.peak).columns;
  /* The usual span has a loop of its own, which tests nothing for each entry. */
  const topk_span dense = {.data = span->data, .first_index = span->first_index};
  const bool is_dense = !span->ids && !span->offsets && !span->indices;
  for (int64_t nth = 0; is_dense && nth < t.k; nth++)
    topk_entries(record)[nth] = entry_at(type, &dense, best[nth]);
  for (int64_t nth = 0; !is_dense && nth < t.k; nth++)
    topk_entries(record)[nth] = entry_at(type, span, best[nth]);
}

static void select_span(const topk_query *query, const topk_span *span, void *scratch,
                        topk_summary *record) {
  WITH_TYPE(query->type, select_typed_span, query, span, scratch, record);
}

#endif
