/* This file carries out a selection's plan. */
#include "gather.h"
#include "operations.h"
#include "records.h"
#include "reference.h"
#include "threads.h"

typedef struct selecting {
  topk_plan plan;
  char *workspaces;
  int64_t workspace_bytes;
  void *segment_records; /* [segments][selections], if there are several segments */
} selecting;

/* Cuts a span at the selection's length, and places the target among its columns. */
static topk_span span_for(const topk_task *task, int64_t selection, topk_span span,
                          topk_target target) {
  topk_task columns = {.columns = span.columns,
                       .first_column = span.first_index,
                       .column_ids = span.ids,
                       .indices = span.indices,
                       .first_cell = span.first_cell,
                       .lengths = task->lengths,
                       .first_position = task->first_position};
  columns.columns = span.columns = topk_columns_within(&columns, selection);
  span.target = target;
  if (target.state)
    span.target.column = topk_column_of(&columns, target.given - task->query.index_base);
  return span;
}

static topk_span span_in_place(const topk_task *task, int64_t selection, int64_t begin,
                               int64_t end) {
  const int64_t offset = topk_origin_of(task, selection) + (task->offsets ? 0 : begin);
  return (topk_span){.data = (const char *)task->data + offset * topk_type_size(task->query.type),
                     .columns = end - begin,
                     .first_index = task->first_column + (task->indices ? 0 : begin),
                     .ids = task->column_ids ? task->column_ids + begin : NULL,
                     .offsets = task->offsets,
                     .indices = task->indices,
                     .first_cell = task->first_cell + begin};
}

/* Saves gathering a piece that has ids, if no sum is wanted and the piece should add few winners.
 * It selects in place, and reads only the winners' ids. If one of those is skipped, it returns
 * false and leaves the record unchanged. */
static bool try_without_gathering(const topk_plan *plan, const topk_workspace *workspace,
                                  int64_t selection, int64_t pieces_before, const topk_span *piece,
                                  topk_summary *record) {
  enum { FEW_WINNERS = 4 };
  const topk_task *task = plan->task;
  const topk_query *query = &task->query;
  if (!task->column_ids || task->column_stride != 1 || topk_needs_sum(query) ||
      record->count < query->k || query->k > FEW_WINNERS * pieces_before)
    return false;
  topk_summary *found = workspace->piece_record;
  plan->kernels->select_span(query, piece, workspace->kernel_scratch, found);
  const topk_entry *entries = topk_entries(found), last = topk_entries(record)[query->k - 1];
  int64_t winners = 0;
  for (; winners < found->count; winners++) {
    /* INT64_MAX stands in for the id, since a negative one would pass for padding. Ties then lose
     * here, and ids.h settles them. */
    if (!topk_precedes(query, (topk_entry){entries[winners].value, INT64_MAX}, last))
      break;
    if ((uint64_t)entries[winners].index >= topk_id_bound(task, selection))
      return false;
  }
  found->count = winners;
  topk_merge_records_into(query, 1, record, found, workspace->merged_record);
  return true;
}

static void select_segment(const topk_plan *plan, const topk_workspace *workspace, int64_t first,
                           int64_t count, int64_t segment, void *records) {
  const topk_task *task = plan->task;
  const topk_query *query = &task->query;
  int64_t longest = 0;
  for (int64_t i = 0; i < count; i++) {
    workspace->targets[i] =
        topk_find_target(task, (first + i) / task->inner, (first + i) % task->inner);
    *topk_record(query, records, i) = (topk_summary){0};
    longest = topk_max(longest, topk_columns_within(task, first + i));
  }
  const int64_t last = topk_min((segment + 1) * plan->segment_columns, longest);
  for (int64_t begin = segment * plan->segment_columns, pieces = 0; begin < last;
       begin += plan->piece_columns, pieces++) {
    const int64_t end = topk_min(begin + plan->piece_columns, last);
    topk_span piece = span_in_place(task, first, begin, end);
    if (try_without_gathering(plan, workspace, first, pieces, &piece, records))
      continue;
    const bool gathers = !topk_lies_side_by_side(task, begin, end);
    if (gathers) {
      piece.columns = topk_gather(task, first, count, begin, end, workspace);
      piece.ids = workspace->ids;
    }
    for (int64_t i = 0; i < count; i++) {
      topk_summary *record = topk_record(query, records, i);
      if (gathers)
        piece.data = workspace->gathered + i * workspace->gathered_pitch;
      const topk_span span = span_for(task, first + i, piece, workspace->targets[i]);
      if (span.columns == 0)
        continue;
      const bool merges = record->count > 0;
      plan->kernels->select_span(query, &span, workspace->kernel_scratch,
                                 merges ? workspace->piece_record : record);
      if (merges)
        topk_merge_records_into(query, 1, record, workspace->piece_record,
                                workspace->merged_record);
    }
  }
  for (int64_t i = 0; i < count; i++)
    topk_note_options(topk_record(query, records, i), task, first + i, &workspace->targets[i]);
}

static topk_summary *segment_record(const selecting *call, int64_t segment, int64_t selection) {
  const topk_task *task = call->plan.task;
  return topk_record(&task->query, call->segment_records,
                     segment * task->rows * task->inner + selection);
}

static void select_items(const void *argument, int worker, int64_t begin, int64_t end) {
  const selecting *call = argument;
  const topk_plan *plan = &call->plan;
  const topk_task *task = plan->task;
  const topk_workspace workspace =
      topk_lay_out_workspace(plan, call->workspaces + worker * call->workspace_bytes);
  for (int64_t item = begin; item < end; item++) {
    const int64_t segment = item % plan->segments;
    const int64_t first = item / plan->segments * plan->batch;
    const int64_t count = topk_min(plan->batch, task->rows * task->inner - first);
    void *records = plan->segments > 1 ? segment_record(call, segment, first) : workspace.records;
    if (task->sink.records)
      topk_prefetch_record(&task->query, topk_full_format(), task->sink.records, first);
    if (plan->method == TOPK_METHOD_REFERENCE)
      topk_reference_record(task, first, records);
    else if (plan->method == TOPK_METHOD_LANES)
      plan->kernels->select_lanes(task, first, count, records);
    else
      select_segment(plan, &workspace, first, count, segment, records);
    if (plan->segments == 1)
      topk_put_records(task, first, count, records);
  }
}

static void join_segments(const selecting *call) {
  const topk_task *task = call->plan.task;
  const topk_workspace workspace = topk_lay_out_workspace(&call->plan, call->workspaces);
  for (int64_t selection = 0; selection < task->rows * task->inner; selection++)
    for (int64_t segment = 1; segment < call->plan.segments; segment++)
      topk_merge_records_into(&task->query, 1, segment_record(call, 0, selection),
                              segment_record(call, segment, selection), workspace.merged_record);
  topk_put_records(task, 0, task->rows * task->inner, call->segment_records);
}

topk_status topk_cpu_select(topk_context *context, const topk_task *task) {
  selecting call = {.plan = topk_plan_selection(context, task)};
  const topk_plan *plan = &call.plan;
  call.workspace_bytes = topk_lay_out_workspace(plan, NULL).bytes;
  const int64_t all_workspaces = plan->workers * call.workspace_bytes;
  const int64_t records = plan->segments > 1 ? plan->segments * task->rows * task->inner : 0;
  void *scratch;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_BACKEND,
                        all_workspaces + records * topk_record_size(&task->query), &scratch));
  call.workspaces = scratch;
  call.segment_records = call.workspaces + all_workspaces;
  context->kernel_name = plan->name;
  topk_divide_work(context, plan->workers, plan->batches * plan->segments, select_items, &call);
  if (plan->segments > 1)
    join_segments(&call);
  return TOPK_OK;
}
