#include "plan.h"

#include "threads.h"

enum {
  /* A piece of these sizes stays in the second-level cache, together with what is derived from
   * it. */
  PIECE_COLUMNS = 1 << 18,
  GATHERED_BYTES = 1 << 19,
  MIN_PIECE_COLUMNS = 1024,
  /* Sorting and merging one entry costs about as much as scanning so many columns. */
  COLUMNS_PER_ENTRY = 64,
  ITEMS_PER_WORKER = 4
};

/* The lanes kernel costs about columns * k. The rows kernel costs columns + k, but takes longer to
 * set up, and must gather its columns along an inner axis. */
static bool prefers_lanes(const topk_task *task, int lanes) {
  const int64_t k = task->query.k;
  if (task->lengths || task->offsets || task->columns > TOPK_LANES_COLUMNS || k > TOPK_LANES_K ||
      2 * task->rows * task->inner < lanes)
    return false;
  if (task->inner >= lanes)
    return task->columns * k <= (int64_t)lanes * 256;
  return k == 1 ? task->columns <= 32 : task->columns * (k + lanes) <= (int64_t)lanes * 160;
}

static void choose_method(const topk_context *context, topk_plan *plan) {
  const topk_task *task = plan->task;
  const topk_instruction_set *set = topk_cpu_state_of(context)->set;
  if (!plan->kernels || !topk_kernels_take(&task->query)) {
    plan->method = TOPK_METHOD_REFERENCE;
    plan->name = "reference";
  } else if (prefers_lanes(task, plan->kernels->lanes)) {
    plan->method = TOPK_METHOD_LANES;
    plan->name = set->lanes;
    plan->batch = plan->kernels->lanes;
  } else if (task->column_stride == 1 && !task->column_ids) {
    plan->method = TOPK_METHOD_ROWS;
    plan->name = set->rows;
    plan->piece_columns = PIECE_COLUMNS;
  } else {
    const int64_t size = topk_type_size(task->query.type);
    plan->method = TOPK_METHOD_GATHERED_ROWS;
    plan->name = set->gathered_rows;
    /* With both ids and lengths, each selection skips different columns. */
    plan->batch = task->column_ids && task->lengths ? 1 : topk_min(task->inner, TOPK_MAX_BATCH);
    plan->piece_columns = GATHERED_BYTES / (plan->batch * size + (task->column_ids ? 8 : 0));
  }
}

topk_workspace topk_lay_out_workspace(const topk_plan *plan, void *memory) {
  const topk_task *task = plan->task;
  const int64_t record_size = topk_record_size(&task->query);
  topk_workspace workspace = {0};
  workspace.records = topk_carve(memory, &workspace.bytes, plan->batch * record_size);
  if (plan->method < TOPK_METHOD_ROWS)
    return workspace;
  if (plan->piece_columns < task->columns) {
    workspace.piece_record = topk_carve(memory, &workspace.bytes, record_size);
    workspace.merged_record = topk_carve(memory, &workspace.bytes, record_size);
  }
  workspace.targets =
      topk_carve(memory, &workspace.bytes, plan->batch * (int64_t)sizeof(topk_target));
  if (plan->method == TOPK_METHOD_GATHERED_ROWS) {
    /* An odd number of cache lines keeps the lines from evicting each other. */
    const int64_t bytes = plan->piece_columns * topk_type_size(task->query.type);
    workspace.gathered_pitch = (topk_ceil_div(bytes, TOPK_CACHE_LINE) | 1) * TOPK_CACHE_LINE;
    workspace.gathered =
        topk_carve(memory, &workspace.bytes, plan->batch * workspace.gathered_pitch);
    if (task->column_ids)
      workspace.ids = topk_carve(memory, &workspace.bytes, plan->piece_columns * 8);
  }
  workspace.kernel_scratch =
      topk_carve(memory, &workspace.bytes,
                 plan->kernels->span_scratch_bytes(plan->piece_columns, task->query.k));
  return workspace;
}

/* Shrinks the pieces, then the batches, and then the number of workers, until the workspaces fit or
 * nothing can shrink. */
static void fit_workspaces(topk_plan *plan, int64_t memory) {
  const int64_t shortest =
      topk_max(MIN_PIECE_COLUMNS, TOPK_PIECE_COLUMNS_PER_K * plan->task->query.k);
  for (int64_t bytes;
       (bytes = topk_lay_out_workspace(plan, NULL).bytes) > memory / plan->workers;) {
    if (plan->piece_columns >= 2 * shortest) {
      plan->piece_columns /= 2;
    } else if (plan->method == TOPK_METHOD_GATHERED_ROWS && plan->batch > 1) {
      plan->batch /= 2;
    } else {
      plan->workers = (int)topk_max(memory / bytes, 1);
      return;
    }
  }
}

/* Cuts the columns into segments where there are too few batches to keep every worker busy. */
static void cut_segments(topk_plan *plan, int64_t memory) {
  const topk_task *task = plan->task;
  const int64_t worthwhile = task->columns / (task->query.k * (COLUMNS_PER_ENTRY / 8));
  const int64_t fitting = memory / topk_record_size(&task->query) / (task->rows * task->inner);
  const int64_t wanted = topk_ceil_div((int64_t)ITEMS_PER_WORKER * plan->workers, plan->batches);
  const int64_t segments = topk_max(topk_min(wanted, topk_min(worthwhile, fitting)), 1);
  plan->segment_columns = topk_ceil_div(task->columns, segments);
  plan->segments = topk_ceil_div(task->columns, plan->segment_columns);
  plan->piece_columns = topk_min(plan->piece_columns, plan->segment_columns);
}

topk_plan topk_plan_selection(const topk_context *context, const topk_task *task) {
  const int64_t selections = task->rows * task->inner;
  const int64_t entries_work = topk_min(task->query.k, task->columns) * COLUMNS_PER_ENTRY;
  topk_plan plan = {.task = task,
                    .kernels = topk_kernels_for(context, task->query.type),
                    .workers =
                        topk_workers_for(context, selections * (task->columns + entries_work)),
                    .batch = 1,
                    .segments = 1,
                    .segment_columns = task->columns};
  choose_method(context, &plan);
  if (plan.method >= TOPK_METHOD_ROWS)
    plan.piece_columns = topk_min(topk_max(plan.piece_columns, entries_work), task->columns);
  fit_workspaces(&plan, context->memory_limit / 4);
  plan.batches = topk_ceil_div(selections, plan.batch);
  if (plan.method >= TOPK_METHOD_ROWS && plan.workers > 1)
    cut_segments(&plan, context->memory_limit / 4);
  plan.workers = (int)topk_min(plan.workers, plan.batches * plan.segments);
  return plan;
}
