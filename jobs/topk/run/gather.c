#include "gather.h"

#include <stdlib.h>

#include "topk_mpi.h"

enum { LOADED_BYTES = 128 << 10 };

static int64_t array_bytes(const job_plan *plan) {
  return plan->batch_rows * plan->problem->record_bytes;
}

static char *records_of(const job_gather *gather, int64_t batch, int64_t array) {
  const job_plan *plan = gather->plan;
  return (char *)gather->records +
         (batch % plan->batches * plan->arrays + array) * array_bytes(plan);
}

static int64_t value_bytes(const job_plan *plan) {
  return plan->looks_up * plan->batch_rows * topk_type_size(topk_real_type(plan->problem->type));
}

static char *target_values_of(const job_gather *gather, int64_t batch) {
  return gather->target_values + batch % gather->plan->batches * value_bytes(gather->plan);
}

/* Rank 0 takes over the batch that the checkpoint has half done. */
static bool load_records(job_gather *gather, const job_output *output) {
  const job_checkpoint *latest = &output->checkpoints.latest;
  char piece[LOADED_BYTES];
  gather->masked_nans = latest->progress.masked_nans;
  for (int64_t done = 0; done < latest->progress.record_bytes; done += LOADED_BYTES) {
    const int64_t bytes = topk_min(latest->progress.record_bytes - done, LOADED_BYTES);
    if (!part_read(&output->part, latest->record_offset + done, piece, bytes, gather->error) ||
        !succeeded(
            topk_copy_to_device(gather->context, records_of(gather, 0, 0) + done, piece, bytes),
            gather->context, gather->error))
      return false;
  }
  return true;
}

bool gather_open(job_gather *gather, const job_plan *plan, const job_ranks *ranks,
                 topk_context *context, job_output *output, topk_message *error) {
  *gather = (job_gather){.plan = plan, .ranks = ranks, .context = context, .error = error};
  const int64_t size = fields_bytes(plan->problem, plan->batch_rows);
  const int own = plan->is_collective ? 0 : plan->batches;
  const int writers = ranks->rank == 0 ? plan->writer_slots : 0;
  topk_set_host(context, ranks->host);
  gather->results = calloc((size_t)plan->batches, sizeof *gather->results);
  if (!gather->results)
    return OUT_OF_MEMORY(error);
  if (!succeeded(topk_set_memory(context, plan->exchange_bytes), context, error) ||
      !succeeded(topk_allocate(context, false, array_bytes(plan) * plan->batches * plan->arrays,
                               &gather->records),
                 context, error) ||
      !problem_attach(plan->problem, context, &plan->problem->region, &(topk_records){0},
                      &gather->merged, error) ||
      !succeeded(topk_allocate(context, true,
                               (own + writers) * size + plan->batches * value_bytes(plan) + 1,
                               &gather->host),
                 context, error))
    return false;
  for (int i = 0; i < own + writers; i++)
    (i < own ? &gather->results[i] : &gather->writer.slots[i - own])->memory =
        (char *)gather->host + i * size;
  gather->target_values = (char *)gather->host + (own + writers) * size;
  return ranks->rank != 0 ||
         (load_records(gather, output) && writer_start(&gather->writer, plan, output, error));
}

void gather_close(job_gather *gather) {
  writer_stop(&gather->writer);
  topk_partial_destroy(gather->merged);
  topk_partial_destroy(gather->other);
  topk_synchronize(gather->context);
  topk_release(gather->context, true, gather->host);
  topk_release(gather->context, false, gather->records);
  free(gather->results);
}

void gather_begin(job_gather *gather, job_position position, round_number number,
                  bool only_looks_up, job_round *round) {
  const job_plan *plan = gather->plan;
  const bool is_loaded = gather->ranks->rank == 0 && number.batch == 0 && number.nth == 0 &&
                         plan->origin.position.column > 0;
  *round = (job_round){.assignment = plan_assignment(plan, position, gather->ranks->rank),
                       .only_looks_up = only_looks_up,
                       .is_first = number.nth < plan->arrays && !is_loaded,
                       .records = records_of(gather, number.batch, number.nth % plan->arrays),
                       .target_values = target_values_of(gather, number.batch),
                       .results = &gather->results[number.batch % plan->batches]};
  round->results->batch = round->assignment.bands.region;
  if (number.nth == 0 && (only_looks_up || !plan->is_collective))
    memset(round->target_values, 0, (size_t)value_bytes(plan));
}

void gather_end(job_gather *gather, const job_round *round) {
  gather->masked_nans += gather->plan->is_collective ? round->masked_nans : 0;
}

void gather_target_values(job_gather *gather, int64_t batch) {
  ranks_unite_bits(gather->ranks, (unsigned char *)target_values_of(gather, batch),
                   value_bytes(gather->plan));
}

bool gather_prepare(job_gather *gather, job_position position, round_number number) {
  const job_plan *plan = gather->plan;
  const job_problem *problem = plan->problem;
  topk_context *context = gather->context;
  topk_box batch;
  plan_batch(plan, position.batch, &batch);
  for (int64_t array = 0; plan->is_collective && array < topk_min(number.nth, plan->arrays);
       array++) {
    /* The ranks have every column once between them, and one answers for all. */
    const topk_records records = {
        .memory = records_of(gather, number.batch, array),
        .columns = array == 0 && gather->ranks->rank == 0 ? problem->columns : 0};
    if (!problem_attach(problem, context, &batch, &records,
                        array == 0 ? &gather->merged : &gather->other, gather->error) ||
        (array > 0 &&
         !succeeded(topk_partial_merge(gather->merged, gather->other), context, gather->error)))
      return false;
  }
  return gather->ranks->rank != 0 || writer_wait(&gather->writer, gather->error);
}

/* An MPI error ends the job, so the statuses need no test. */
static void pass_results(const job_gather *gather, int from, job_results *results) {
  const job_problem *problem = gather->plan->problem;
  const int64_t rows = problem_sides(problem, &results->batch).rows;
  for (int field = -1; field < TOPK_FIELD_COUNT; field++) {
    const int64_t bytes =
        field < 0 ? (int64_t)sizeof results->totals
                  : rows * field_length(problem, field) * field_stored_size(problem, field);
    if (bytes == 0)
      continue;
    void *data = field < 0 ? (void *)&results->totals : results_field(problem, results, field);
    if (gather->ranks->rank == 0)
      topk_receive(NULL, gather->ranks->comm, from, JOB_TAG, data, bytes);
    else
      topk_send(NULL, gather->ranks->comm, 0, JOB_TAG, data, bytes);
  }
}

/* Rank 0 takes one rank's batch at a time, which bounds its memory. */
static void receive_batches(job_gather *gather, int64_t grain, job_results *own) {
  job_writer *writer = &gather->writer;
  for (int rank = 0; rank < gather->ranks->count && grain < gather->plan->row_grid.boxes; rank++) {
    gather->has_failed = gather->has_failed || !writer_wait(writer, gather->error);
    job_results *next = writer_next(writer);
    if (rank == 0) {
      const job_results spare = *next;
      *next = *own;
      *own = spare;
    }
    grain += plan_batch(gather->plan, grain, &next->batch);
    next->is_packed = true;
    if (rank > 0)
      pass_results(gather, rank, next);
    if (!gather->has_failed)
      writer_submit(writer);
  }
}

bool gather_results(job_gather *gather, job_position position, int64_t batch) {
  const job_plan *plan = gather->plan;
  const job_ranks *ranks = gather->ranks;
  if (!plan->is_collective) {
    job_results *own = &gather->results[batch % plan->batches];
    if (ranks->rank == 0)
      receive_batches(gather, position.batch, own);
    else if (own->batch.count[0] > 0)
      pass_results(gather, ranks->rank, own);
    return true;
  }
  const int64_t masked_nans = ranks_sum(ranks, gather->masked_nans);
  gather->masked_nans = 0;
  topk_output output = {0};
  if (ranks->rank == 0) {
    job_results *next = writer_next(&gather->writer);
    plan_batch(plan, position.batch, &next->batch);
    output = results_begin(plan->problem, next, target_values_of(gather, batch), masked_nans);
  }
  if (!succeeded(topk_mpi_finish(gather->merged, ranks->comm, 0, &output), gather->context,
                 gather->error))
    return false;
  if (ranks->rank == 0)
    writer_submit(&gather->writer);
  return true;
}

bool gather_commit(job_gather *gather, job_position position, round_number number) {
  const job_plan *plan = gather->plan;
  job_output *output = gather->writer.output;
  topk_message *error = gather->error;
  topk_box batch;
  plan_batch(plan, position.batch, &batch);
  const int64_t size = plan->problem->record_bytes;
  const int64_t total = number.nth ? problem_sides(plan->problem, &batch).rows * size : 0;
  const int64_t piece = topk_max(plan->exchange_bytes / 8 / size, 1) * size;
  const bool writes = gather->ranks->rank == 0 && !gather->has_failed;
  bool ok = writes && writer_flush(&gather->writer, error);
  for (int64_t done = 0; done < total; done += piece) {
    const int64_t bytes = topk_min(piece, total - done);
    const void *merged;
    if (!succeeded(topk_mpi_merge_records(gather->merged, gather->ranks->comm,
                                          records_of(gather, number.batch, 0) + done, bytes,
                                          topk_min(number.nth, plan->arrays), array_bytes(plan),
                                          &merged),
                   gather->context, error))
      return false;
    ok = ok && checkpoints_write_records(&output->checkpoints, total, done, merged, bytes, error);
  }
  const int64_t masked_nans = total ? ranks_sum(gather->ranks, gather->masked_nans) : 0;
  ok = ok && output_commit(
                 output, &(job_half_batch){total ? position.column : 0, total, masked_nans}, error);
  gather->has_failed |= writes && !ok;
  return true;
}
