#include "emit.h"

#include "outputs.h"
#include "tile.h"

static topk_query plain_lists(topk_query query) {
  const bool needs_sum = topk_cumulative_needs_sum(&query) ||
                         (!query.renormalize && (query.wanted & TOPK_WANT_SOFTMAX));
  query.wanted = TOPK_WANT_INDICES | TOPK_WANT_VALUES | (needs_sum ? TOPK_WANT_PROBABILITIES : 0);
  query.renormalize = query.unsorted = false;
  query.top_p = 1;
  return query;
}

topk_cumulative_task topk_split_off_cumulative(topk_task *task, void *memory) {
  const topk_query query = plain_lists(task->query);
  topk_output lists;
  topk_output_lay_out(&query, task->rows * task->inner, memory, &lists);
  const topk_cumulative_task step = {.query = task->query,
                                     .selections = task->rows * task->inner,
                                     .inner = task->inner,
                                     .indices = lists.indices,
                                     .values = lists.values,
                                     .probabilities = lists.probabilities,
                                     .uniforms = task->uniforms,
                                     .sink = {task->sink.output, .faults = task->sink.faults}};
  task->query = query;
  task->query.wanted |= step.query.wanted & ~(unsigned)TOPK_WANT_WITH_K;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (TOPK_WANT_WITH_K >> field & 1)
      topk_output_set(&task->sink.output, field, topk_output_get(&lists, field));
  return step;
}

static topk_status select_or_finish(topk_context *context, const topk_task *task,
                                    const void *records) {
  return records ? context->backend->finish(context, task, records)
                 : context->backend->select(context, task);
}

topk_status topk_emit(topk_context *context, const topk_task *task, const void *records) {
  if (!topk_is_cumulative(&task->query))
    return select_or_finish(context, task, records);
  const int64_t selections = task->rows * task->inner;
  const topk_query lists = plain_lists(task->query);
  topk_task plain = *task;
  bool host_uniforms;
  void *memory;
  TOPK_TRY(topk_needs_staging(context, task->uniforms, &host_uniforms));
  TOPK_TRY(topk_stage_array(context, TOPK_SLOT_UNIFORMS, host_uniforms, task->uniforms,
                            topk_type_size(topk_real_type(lists.type)), 0, selections,
                            &plain.uniforms));
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_LISTS,
                        topk_output_lay_out(&lists, selections, NULL, NULL), &memory));
  const topk_cumulative_task step = topk_split_off_cumulative(&plain, memory);
  /* The step leaves masked entries out by itself, and selecting is faster if it need not. */
  if (!records && !task->lengths && !task->column_ids && lists.k <= task->columns &&
      plain.query.wanted == lists.wanted)
    plain.query.ragged = false;
  TOPK_TRY(select_or_finish(context, &plain, records));
  return context->backend->cumulate(context, &step);
}
