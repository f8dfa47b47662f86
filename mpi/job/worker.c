#include "worker.h"

#include "outputs.h"
#include "parcel.h"
#include "run.h"

bool worker_open(job_worker *worker, const job_plan *plan, const job_device *device, int threads,
                 const atomic_bool *is_cancelled, job_fault *fault) {
  *worker = (job_worker){.is_cancelled = is_cancelled};
  for (int id = 0; id < SOURCE_COUNT; id++) {
    topk_dataset *dataset = plan->problem->sources[id].dataset;
    if (dataset && !topk_reader_open(&worker->readers[id], dataset, &fault->message))
      return false;
  }
  const buffer_sizes for_tiles = buffers_for_worker(plan, device->backend->is_remote);
  if (!loader_open(&worker->tiles, plan, device, worker->readers, &for_tiles, fault))
    return false;
  topk_context *context = worker->tiles.context;
  const buffer_sizes for_probes = buffers_for_probe(plan);
  const job_device cpu = device_cpu();
  return succeeded(topk_set_memory(context, plan->scratch_bytes), context, fault) &&
         succeeded(topk_set_threads(context, threads), context, fault) &&
         (!plan->needs_target_values ||
          loader_open(&worker->probes, plan, &cpu, worker->readers, &for_probes, fault));
}

void worker_close(job_worker *worker) {
  loader_close(&worker->probes);
  loader_close(&worker->tiles);
  for (int id = 0; id < SOURCE_COUNT; id++)
    topk_reader_close(worker->readers[id]);
}

job_times worker_times(const job_worker *worker) {
  const double read = worker->tiles.read_seconds + worker->probes.read_seconds;
  return (job_times){.read = read, .compute = worker->busy_seconds - read};
}

/* Every share ends with a wait for the device, so the targets' buffers are free when one starts. */
static bool take_targets(job_worker *worker, const job_share *share, topk_task *task,
                         job_fault *fault) {
  job_loader *loader = &worker->tiles;
  const job_plan *plan = loader->plan;
  int64_t *targets = loader->buffers.of[BUFFER_HOST_TARGETS];
  void *values = loader->buffers.of[BUFFER_HOST_TARGET_VALUES];
  const int64_t bytes = share->selections * 8;
  if (!targets_read(plan->problem, worker->readers[SOURCE_TARGETS], share, targets, fault))
    return false;
  if (share->looks_up)
    return targets_look_up(&worker->probes, share, targets, share->target_values,
                           worker->is_cancelled, fault);
  if (share->target_values)
    memcpy(values, share->target_values, (size_t)bytes);
  else if (values &&
           !targets_look_up(&worker->probes, share, targets, values, worker->is_cancelled, fault))
    return false;
  const void *uploaded;
  if (!loader_upload(loader, BUFFER_HOST_TARGETS, BUFFER_TARGETS, bytes, &uploaded, fault))
    return false;
  task->targets = uploaded;
  return !values || loader_upload(loader, BUFFER_HOST_TARGET_VALUES, BUFFER_TARGET_VALUES, bytes,
                                  &task->target_values, fault);
}

/* Tells the task which columns a tile has. */
static bool place_tile(job_loader *loader, const topk_box *tile, topk_task *task,
                       job_fault *fault) {
  const job_problem *problem = loader->plan->problem;
  task->columns = problem_sides(problem, tile).columns;
  task->row_stride = task->columns * task->inner;
  task->first_column = tile->start[problem->first_axis];
  task->column_ids = NULL;
  if (!problem->options->all_axes)
    return true;
  const box_runs runs = box_runs_of(problem->rank, &problem->region, tile);
  task->first_column = runs.count == 1 ? box_run_offset(&runs, 0) : 0;
  if (runs.count == 1)
    return true;
  if (!loader_reclaim(loader, BUFFER_HOST_COLUMN_IDS, fault))
    return false;
  int64_t *id = loader->buffers.of[BUFFER_HOST_COLUMN_IDS];
  for (int64_t run = 0; run < runs.count; run++)
    for (int64_t column = box_run_offset(&runs, run), end = column + runs.length; column < end;)
      *id++ = column++;
  const void *uploaded;
  const bool ok = loader_upload(loader, BUFFER_HOST_COLUMN_IDS, BUFFER_COLUMN_IDS,
                                task->columns * 8, &uploaded, fault);
  task->column_ids = uploaded;
  return ok;
}

static topk_status select_tile(job_loader *loader, const topk_task *task, bool is_first) {
  topk_context *context = loader->context;
  void *records = loader->buffers.of[BUFFER_RECORDS];
  return loader->plan->has_pieces ? topk_run_add(context, task, records, is_first)
                                  : topk_run_select(context, task);
}

static topk_status hand_over(job_loader *loader, const job_share *share, const topk_task *task,
                             void *result) {
  const job_plan *plan = loader->plan;
  topk_context *context = loader->context;
  void *const *buffers = loader->buffers.of;
  const int64_t selections = task->rows * task->inner;
  if (plan->has_pieces && !plan->merges_shares)
    TOPK_TRY(topk_run_finish(context, task, buffers[BUFFER_RECORDS], false));
  void *found = buffers[plan->merges_shares ? BUFFER_RECORDS : BUFFER_OUTPUT];
  const int64_t bytes = plan->merges_shares
                            ? selections * topk_record_size(&task->query)
                            : topk_output_lay_out(&task->query, selections, NULL, NULL);
  if (context->backend->is_remote) {
    TOPK_TRY(topk_copy_bytes(context, buffers[BUFFER_DOWNLOAD], found, bytes));
    found = buffers[BUFFER_DOWNLOAD];
  }
  TOPK_TRY(topk_synchronize(context));
  if (plan->merges_shares) {
    memcpy(result, found, (size_t)bytes);
  } else {
    topk_output output;
    topk_output_lay_out(&task->query, selections, found, &output);
    parcel_pack(plan->problem, &share->batch, &output, result);
  }
  return TOPK_OK;
}

static bool do_share(job_worker *worker, const job_share *share, void *result, job_fault *fault) {
  job_loader *loader = &worker->tiles;
  const job_plan *plan = loader->plan;
  const job_problem *problem = plan->problem;
  const box_sides sides = problem_sides(problem, &share->batch);
  topk_task task = {.query = problem->query,
                    .rows = sides.rows,
                    .inner = sides.inner,
                    .column_stride = sides.inner};
  if (problem->options->targets && !take_targets(worker, share, &task, fault))
    return false;
  if (share->looks_up)
    return true;
  if (!plan->merges_shares)
    topk_output_lay_out(&task.query, share->selections, loader->buffers.of[BUFFER_OUTPUT],
                        &task.sink.output);
  for (int64_t cell = share->first_cell; cell < share->end_cell;) {
    if (*worker->is_cancelled)
      return true;
    const bool is_first = cell == share->first_cell;
    topk_box tile;
    cell += schedule_tile(plan, share, cell, &tile);
    if (!loader_load(loader, &tile, &task.data, fault) ||
        !place_tile(loader, &tile, &task, fault) ||
        !succeeded(select_tile(loader, &task, is_first), loader->context, fault))
      return false;
  }
  return succeeded(hand_over(loader, share, &task, result), loader->context, fault);
}

bool worker_do(job_worker *worker, const job_share *share, void *result, job_fault *fault) {
  if (share->first_cell == share->end_cell) {
    memset(result, 0,
           (size_t)(share->selections * topk_record_size(&worker->tiles.plan->problem->query)));
    return true;
  }
  const double start = clock_now();
  const bool ok = do_share(worker, share, result, fault);
  worker->busy_seconds += clock_now() - start;
  return ok;
}
