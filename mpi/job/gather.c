#include "gather.h"

#include <stdlib.h>

#include "buffers.h"
#include "cpu/records.h"
#include "messages.h"
#include "schedule.h"
#include "tree.h"

/* An MPI error ends the job, so the statuses of messages need no test. */

static bool allocate(void **memory, bool is_needed, int64_t bytes) {
  *memory = is_needed ? calloc((size_t)bytes, 1) : NULL;
  return *memory || !is_needed;
}

bool gather_open(job_gather *gather, const job_plan *plan, const job_team *team, job_store *store,
                 job_fault *fault) {
  *gather = (job_gather){.plan = plan, .team = team, .store = store};
  const job_problem *problem = plan->problem;
  const int64_t selections = plan->batch_selections;
  const bool finishes = plan->merges_shares && team->rank == 0;
  return (allocate(&gather->spare, plan->merges_shares, 2 * buffers_record_bytes(plan)) &&
          allocate(&gather->carried, finishes, buffers_record_bytes(plan)) &&
          allocate(&gather->output, finishes,
                   topk_output_lay_out(&problem->query, selections, NULL, NULL)) &&
          allocate(&gather->parcel, team->rank == 0, parcel_size(problem, selections))) ||
         OUT_OF_MEMORY(fault);
}

void gather_close(job_gather *gather) {
  free(gather->spare);
  free(gather->carried);
  free(gather->output);
  free(gather->parcel);
}

static bool write_parcel(job_gather *gather, const job_share *share, const void *parcel,
                         job_fault *fault) {
  const double start = clock_now();
  const bool ok = store_write(gather->store, &share->batch, parcel, fault);
  gather->times.write += clock_now() - start;
  return ok;
}

/* Rank 0 takes one parcel at a time, which bounds its memory. */
static bool gather_parcels(job_gather *gather, job_position position, const void *own,
                           job_fault *fault) {
  const job_plan *plan = gather->plan;
  const job_team *team = gather->team;
  if (team->rank != 0) {
    const int64_t selections = schedule_share(plan, position, team->rank).selections;
    if (selections)
      topk_send(NULL, team->comm, 0, TEAM_TAG, own, parcel_size(plan->problem, selections));
    return true;
  }
  bool ok = true;
  for (int rank = 0; rank < team->ranks && !schedule_is_done(plan, position); rank++) {
    job_share share;
    position.batch += schedule_batch(plan, position.batch, &share);
    if (rank != 0)
      topk_receive(NULL, team->comm, rank, TEAM_TAG, gather->parcel,
                   parcel_size(plan->problem, share.selections));
    ok = ok && write_parcel(gather, &share, rank ? gather->parcel : own, fault);
  }
  return ok;
}

static void finish_records(job_gather *gather, const job_share *share, const void *records) {
  const job_problem *problem = gather->plan->problem;
  const box_sides sides = problem_sides(problem, &share->batch);
  /* Targets and k were checked against the row's length, so no fault can arise. */
  topk_faults faults = {0};
  topk_task task = {
      .query = problem->query, .rows = sides.rows, .inner = sides.inner, .sink.faults = &faults};
  topk_output_lay_out(&task.query, share->selections, gather->output, &task.sink.output);
  topk_put_records(&task, 0, share->selections, records);
  parcel_pack(problem, &share->batch, &task.sink.output, gather->parcel);
}

/* The spare buffer has room for as many records again after the incoming ones. */
static void merge_incoming(const topk_reduction *reduction) {
  const topk_query *query = reduction->argument;
  topk_merge_records_into(query, reduction->capacity / topk_record_size(query), reduction->message,
                          reduction->incoming, (char *)reduction->incoming + reduction->capacity);
}

static bool gather_records(job_gather *gather, job_position position, bool ends_batch,
                           void *records, job_fault *fault) {
  const topk_query *query = &gather->plan->problem->query;
  job_share share;
  schedule_batch(gather->plan, position.batch, &share);
  const job_team *team = gather->team;
  topk_tree_reduce(&(topk_group){NULL, team->comm, team->rank, team->ranks},
                   &(topk_reduction){records, gather->spare,
                                     share.selections * topk_record_size(query),
                                     .combine = merge_incoming, .argument = query});
  if (gather->team->rank != 0)
    return true;
  if (position.column > 0)
    topk_merge_records_into(query, share.selections, records, gather->carried, gather->spare);
  const int64_t carried_bytes = ends_batch ? 0 : share.selections * topk_record_size(query);
  memcpy(gather->carried, records, (size_t)carried_bytes);
  gather->store->progress.record_bytes = carried_bytes;
  if (!ends_batch)
    return true;
  finish_records(gather, &share, records);
  return write_parcel(gather, &share, gather->parcel, fault);
}

bool gather_round(job_gather *gather, job_position position, void *result, job_fault *fault) {
  const job_position next = schedule_next(gather->plan, position);
  const double start = clock_now() - gather->times.write;
  const bool ok = gather->plan->merges_shares
                      ? gather_records(gather, position, next.column == 0, result, fault)
                      : gather_parcels(gather, position, result, fault);
  gather->times.merge += clock_now() - gather->times.write - start;
  gather->store->progress.origin.position = next;
  return ok;
}
