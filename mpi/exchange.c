#include "exchange.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cpu/records.h"
#include "outputs.h"
#include "run.h"
#include "tile.h"
#include "topk_mpi.h"
#include "tree.h"

/* One batch, and the host memory that every batch uses in turn. */
typedef struct topk_batch {
  topk_tiling tiling;
  topk_tile tile;
  void *records;
  void *spare; /* the targets' values, then the tree's spare records, then the outputs */
  topk_faults faults;
} topk_batch;

static int64_t selections_in(const topk_batch *batch) {
  return batch->tile.rows * batch->tile.inner;
}

static int64_t record_bytes(const topk_batch *batch) {
  return selections_in(batch) * topk_record_size(&batch->tiling.task->query);
}

/* The batch's part of this rank's task. */
static topk_task cut_task(const topk_batch *batch) {
  topk_task task = *batch->tiling.task;
  if (task.columns)
    task.data = (const char *)task.data + topk_origin(&task, batch->tile.row, batch->tile.along) *
                                              topk_type_size(task.query.type);
  if (task.targets)
    task.targets += topk_first_selection(&batch->tiling, &batch->tile);
  task.rows = batch->tile.rows;
  task.inner = batch->tile.inner;
  task.target_values = NULL;
  task.sink = (topk_sink){0};
  return task;
}

/* One rank at most holds each target and the others give zeros, so OR shares the exact bits. A rank
 * that has failed still takes part. */
static topk_status share_target_values(const topk_group *group, const topk_task *task, void *values,
                                       topk_status status) {
  const int64_t bytes = task->rows * task->inner * topk_type_size(topk_real_type(task->query.type));
  memset(values, 0, (size_t)bytes);
  if (status == TOPK_OK && task->columns)
    status = topk_group_blame(group, topk_run_look_up(group->context, task, values));
  TOPK_TRY(TOPK_MPI_CALL(group->context, MPI_Allreduce, MPI_IN_PLACE, values, (int)(bytes / 4),
                         MPI_UINT32_T, MPI_BOR, group->comm));
  return status;
}

static topk_status queue_selection(topk_context *context, const topk_task *task,
                                   topk_batch *batch) {
  void *records;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_TILE_RECORDS, record_bytes(batch), &records));
  TOPK_TRY(context->backend->clear(context, records, record_bytes(batch)));
  TOPK_TRY(topk_run_add(context, task, records));
  return topk_copy_bytes(context, batch->records, records, record_bytes(batch));
}

/* Leaves this rank's records in the batch, unless it has failed already. */
static topk_status make_records(const topk_exchange *exchange, topk_batch *batch,
                                topk_status status) {
  topk_context *context = exchange->group.context;
  topk_task task = cut_task(batch);
  if (!exchange->records && (task.query.wanted & TOPK_WANT_TARGET_RANK)) {
    status = share_target_values(&exchange->group, &task, batch->spare, status);
    task.target_values = batch->spare;
  }
  if (status != TOPK_OK)
    return status;
  if (exchange->records) {
    const int64_t first = topk_first_selection(&batch->tiling, &batch->tile);
    status =
        topk_copy_bytes(context, batch->records, topk_record(&task.query, exchange->records, first),
                        record_bytes(batch));
  } else {
    status = queue_selection(context, &task, batch);
  }
  return topk_group_blame(&exchange->group, topk_run_end(context, true, status));
}

/* Compares a hash of the targets among the ranks that hold any columns. */
static topk_status check_same_targets(const topk_group *group, const topk_batch *batch) {
  const topk_query *query = &batch->tiling.task->query;
  uint64_t hash = 0;
  for (int64_t selection = 0; selection < selections_in(batch); selection++) {
    const topk_summary *record = topk_record(query, batch->records, selection);
    const int64_t target = record->target_state & TOPK_TARGET_GIVEN ? record->target : -1;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U + (uint64_t)target;
  }
  const bool has_columns = topk_record(query, batch->records, 0)->count > 0;
  uint64_t seen[2] = {has_columns ? hash : 0, has_columns ? ~hash : 0};
  TOPK_TRY(TOPK_MPI_CALL(group->context, MPI_Allreduce, MPI_IN_PLACE, seen, 2, MPI_UINT64_T,
                         MPI_BOR, group->comm));
  if (seen[0] & seen[1])
    return TOPK_REFUSE(group->context,
                       "the ranks differ in targets: each must pass the same global indices");
  return TOPK_OK;
}

static topk_query delivered_query(const topk_exchange *exchange) {
  topk_query query = exchange->task.query;
  query.wanted = exchange->delivered;
  return query;
}

/* Merges the records, and leaves the outputs in the sink wherever they are wanted. One rank
 * finishes for all, on the host, so that ranks with different devices get the same bits. */
static topk_status combine(const topk_exchange *exchange, topk_batch *batch, topk_sink *sink) {
  const topk_group *group = &exchange->group;
  const int root = exchange->root == TOPK_MPI_ALL ? 0 : exchange->root;
  const int64_t selections = selections_in(batch);
  topk_task task = cut_task(batch);
  if (task.query.wanted & TOPK_WANT_TARGETS)
    TOPK_TRY(check_same_targets(group, batch));
  TOPK_TRY(topk_tree_merge(group->context, group->comm, root, &task.query, selections,
                           batch->records, batch->spare));
  const topk_query delivered = delivered_query(exchange);
  *sink = (topk_sink){.faults = &batch->faults};
  const int64_t bytes = topk_output_lay_out(&delivered, selections, batch->spare, &sink->output);
  task.sink = *sink;
  if (group->rank == root)
    topk_put_records(&task, 0, selections, batch->records);
  if (exchange->root != TOPK_MPI_ALL)
    return TOPK_OK;
  return topk_broadcast(group->context, group->comm, root, batch->spare, bytes);
}

/* A failure on one rank waits in `status` for the next agreement, which comes before any rank can
 * wait for its records. */
static topk_status run_batches(const topk_exchange *exchange, topk_batch *batch) {
  const topk_group *group = &exchange->group;
  topk_context *context = group->context;
  topk_status status = TOPK_OK;
  while (topk_next_tile(&batch->tiling, &batch->tile)) {
    topk_sink sink;
    TOPK_TRY(topk_group_agree(group, make_records(exchange, batch, status)));
    TOPK_TRY(combine(exchange, batch, &sink));
    status = topk_deliver_output(context, &batch->tiling, &batch->tile, &sink);
    status = topk_group_blame(group, topk_run_end(context, true, status));
  }
  return topk_group_agree(group,
                          status == TOPK_OK ? topk_report_faults(context, &batch->faults) : status);
}

topk_status topk_run_exchange(const topk_exchange *exchange) {
  const topk_group *group = &exchange->group;
  const topk_task *task = &exchange->task;
  const int64_t size = topk_record_size(&task->query);
  /* A batch's records are held once on the device and three times on the host. */
  const int64_t fitting = topk_max(exchange->staging_bytes / 4 / size, 1);
  topk_batch batch = {
      .tiling = {.task = task,
                 .far_output = true,
                 .tile_rows = topk_min(topk_max(fitting / task->inner, 1), task->rows),
                 .tile_inner = topk_min(fitting, task->inner)}};
  const int64_t selections = batch.tiling.tile_rows * batch.tiling.tile_inner;
  const topk_query delivered = delivered_query(exchange);
  const int64_t bytes =
      selections * size +
      topk_max(2 * selections * size, topk_output_lay_out(&delivered, selections, NULL, NULL));
  batch.records = malloc((size_t)bytes);
  if (!batch.records) {
    topk_set_error(group->context, "out of host memory for %" PRId64 " bytes", bytes);
    return topk_group_agree(group, topk_group_blame(group, TOPK_ERROR_MEMORY));
  }
  batch.spare = topk_record(&task->query, batch.records, selections);
  topk_status status = topk_group_agree(group, TOPK_OK);
  if (status == TOPK_OK)
    status = run_batches(exchange, &batch);
  free(batch.records);
  return status;
}
