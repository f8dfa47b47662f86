#include "exchange.h"

#include "batch.h"
#include "core/outputs.h"
#include "core/run.h"

_Static_assert(TOPK_MAX_SENDERS <= (int)TOPK_MAX_MERGE_INPUTS, "a round must fit in one merge");

/* A batch's records take the staging memory divided by this. All its buffers together then take
 * about twice the staging memory. */
enum { RECORDS_DIVISOR = 4 };

static topk_context *context_of(const topk_batch *batch) {
  return batch->call->communicator.context;
}

static int64_t sent_size(const topk_batch *batch) {
  return topk_formatted_size(&batch->call->task.query, batch->format);
}

static int64_t real_size(const topk_batch *batch) {
  return topk_type_size(topk_real_type(batch->delivered.type));
}

static const void *advanced(const void *array, int64_t bytes) {
  return array ? (const char *)array + bytes : NULL;
}

/* A partial brings its own target values. For a slab, the ranks look them up together. */
static bool looks_up_targets(const topk_call *call) {
  const topk_query *query = &call->task.query;
  return !call->records && ((query->wanted & TOPK_WANT_TARGET_RANK) || query->targets_per_row > 1);
}

/* Returns the batch's part of this rank's task. */
static topk_task cut_task(const topk_batch *batch) {
  topk_task task = batch->call->task;
  if (task.columns)
    task.data = advanced(task.data, topk_origin(&task, batch->tile.row, batch->tile.first_inner) *
                                        topk_type_size(task.query.type));
  const int64_t first = topk_first_selection(&batch->tiling, &batch->tile);
  const int64_t first_target = first * task.query.targets_per_row;
  task.targets = advanced(task.targets, first_target * 8);
  task.target_values = looks_up_targets(batch->call)
                           ? batch->target_values
                           : advanced(task.target_values, first_target * real_size(batch));
  task.lengths = advanced(task.lengths, first * 8);
  task.uniforms = advanced(task.uniforms, first * real_size(batch));
  task.rows = batch->tile.rows;
  task.inner = batch->tile.inner;
  task.sink = (topk_sink){0};
  return task;
}

static int64_t target_value_bytes(const topk_batch *batch) {
  return batch->selections * batch->delivered.targets_per_row * real_size(batch);
}

static topk_status look_up_targets(const topk_batch *batch) {
  topk_task task = cut_task(batch);
  task.target_values = NULL;
  memset(batch->target_values, 0, (size_t)target_value_bytes(batch));
  return task.columns ? topk_run_look_up(context_of(batch), &task, batch->target_values) : TOPK_OK;
}

/* One rank at most holds each target and the others give zeros, so OR shares the exact bits. */
static topk_status unite_target_values(const topk_batch *batch) {
  const topk_communicator *communicator = &batch->call->communicator;
  const int64_t words = target_value_bytes(batch) / 4;
  return TOPK_MPI_CALL(communicator->context, MPI_Allreduce, MPI_IN_PLACE, batch->target_values,
                       (int)words, MPI_UINT32_T, MPI_BOR, communicator->comm);
}

/* Each rank samples its share with its own uniforms, so all must have the same. */
static topk_status compare_uniforms(const topk_batch *batch) {
  topk_context *context = context_of(batch);
  const int64_t bytes = batch->selections * real_size(batch);
  int64_t *words = memset(batch->target_values, 0, (size_t)batch->selections * 8);
  const topk_status copied = topk_copy_bytes(context, words, cut_task(batch).uniforms, bytes);
  TOPK_TRY(topk_share_status(&batch->call->communicator, topk_run_end(context, true, copied)));
  const uint64_t hash = topk_hash_words(words, (size_t)batch->selections);
  uint64_t ones_and_zeros[] = {hash, ~hash};
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, ones_and_zeros, 2, MPI_UINT64_T,
                         MPI_BOR, batch->call->communicator.comm));
  if (ones_and_zeros[0] & ones_and_zeros[1])
    return TOPK_REFUSE(context, "the ranks differ in uniforms: each must pass the same ones");
  return TOPK_OK;
}

/* These two return the records that a round sends, on the device and on the host. */
static char *held_records(const topk_batch *batch, int round) { return batch->records[round % 2]; }

static char *outgoing_records(const topk_batch *batch, int round) {
  return context_of(batch)->backend->is_remote ? batch->outgoing : held_records(batch, round);
}

static topk_status copy_if_remote(topk_context *context, void *to, const void *from,
                                  int64_t bytes) {
  return to == from ? TOPK_OK : topk_copy_bytes(context, to, from, bytes);
}

/* Queues the merge whose result this round sends. After the last round, the result is finished
 * instead. */
static topk_status merge_for(const topk_batch *batch, int round, topk_merge_task *task) {
  topk_context *context = context_of(batch);
  const bool is_sent = round < batch->round_count;
  task->query = batch->call->task.query;
  task->merged = held_records(batch, round);
  task->merged_format = is_sent ? batch->format : topk_full_format();
  TOPK_TRY(context->backend->merge(context, task));
  return is_sent ? copy_if_remote(context, outgoing_records(batch, round), task->merged,
                                  task->selections * sent_size(batch))
                 : TOPK_OK;
}

static topk_status queue_own_records(const topk_batch *batch) {
  const topk_call *call = batch->call;
  const topk_task task = cut_task(batch);
  topk_merge_task shortening = {.selections = batch->selections,
                                .input_count = 1,
                                .inputs = {held_records(batch, 1)},
                                .input_format = topk_full_format()};
  if (call->records)
    shortening.inputs[0] =
        topk_record(&task.query, call->records, topk_first_selection(&batch->tiling, &batch->tile));
  else
    TOPK_TRY(topk_run_add(context_of(batch), &task, held_records(batch, 1), true));
  return merge_for(batch, 0, &shortening);
}

/* Returns where a part's records lie among those that a round sends. */
static int64_t part_offset(const topk_batch *batch, const topk_round *round, int part) {
  return (round->selections[part].begin - round->selections[0].begin) * sent_size(batch);
}

static int64_t part_bytes(const topk_batch *batch, const topk_round *round, int part) {
  return topk_range_length(round->selections[part]) * sent_size(batch);
}

/* A rank that has failed sends empty records, so that no other waits for it. */
static topk_status send_and_receive(const topk_batch *batch, int number, bool has_failed) {
  const topk_communicator *communicator = &batch->call->communicator;
  const topk_round *round = &batch->rounds[number];
  const int64_t own_bytes = part_bytes(batch, round, round->own_part);
  topk_transfer transfers[TOPK_MAX_SENDERS + TOPK_MAX_PARTS];
  int count = 0;
  for (const int *sender = round->senders; sender < round->senders + round->sender_count;
       sender++) {
    if (*sender != communicator->rank) {
      transfers[count] =
          (topk_transfer){*sender, false, batch->incoming + count * own_bytes, own_bytes};
      count++;
    }
  }
  /* Each rank starts after its own part, so that they do not all send to the same rank first. */
  for (int step = 1; step < round->parts; step++) {
    const int part = (round->own_part + step) % round->parts;
    char *records = outgoing_records(batch, number) + part_offset(batch, round, part);
    transfers[count++] =
        (topk_transfer){round->receivers[part], true, records, part_bytes(batch, round, part)};
    if (has_failed)
      memset(records, 0, (size_t)part_bytes(batch, round, part));
  }
  return topk_transfer_all(communicator->context, communicator->comm, TOPK_EXCHANGE_TAG, transfers,
                           count);
}

static topk_status queue_merge(const topk_batch *batch, int number) {
  const topk_round *round = &batch->rounds[number];
  const int64_t bytes = part_bytes(batch, round, round->own_part);
  topk_merge_task task = {.selections = topk_range_length(round->selections[round->own_part]),
                          .input_count = round->sender_count,
                          .input_format = batch->format};
  if (task.selections == 0)
    return TOPK_OK;
  for (int i = 0, received = 0; i < round->sender_count; i++)
    task.inputs[i] = round->senders[i] == batch->call->communicator.rank
                         ? held_records(batch, number) + part_offset(batch, round, round->own_part)
                         : batch->received + received++ * bytes;
  TOPK_TRY(copy_if_remote(context_of(batch), batch->received, batch->incoming,
                          (round->sender_count - 1) * bytes));
  return merge_for(batch, number + 1, &task);
}

static topk_status queue_finish(const topk_batch *batch) {
  topk_context *context = context_of(batch);
  const topk_task whole = cut_task(batch);
  const topk_task task = {.rows = topk_range_length(batch->share),
                          .inner = 1,
                          .sink = {batch->finished, .faults = context->faults}};
  if (task.rows == 0)
    return TOPK_OK;
  TOPK_TRY(topk_finish_part(context, &whole, batch->share.begin, task,
                            held_records(batch, batch->round_count), batch->checks_repeats));
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    TOPK_TRY(copy_if_remote(context,
                            topk_batch_output(batch, &batch->outputs, field, batch->share.begin),
                            topk_output_get(&batch->finished, field),
                            task.rows * topk_output_bytes(&batch->delivered, field)));
  return TOPK_OK;
}

/* Waits for finishing, and sets its faults aside. They must not be reported yet, since they may
 * only follow from the empty records of a rank that has failed. */
static topk_status await_finish(const topk_batch *batch, topk_status status, topk_faults *faults) {
  topk_context *context = context_of(batch);
  if (status == TOPK_OK)
    status = context->backend->synchronize(context);
  if (status != TOPK_OK)
    return topk_run_end(context, true, status);
  *faults = *context->faults;
  *context->faults = (topk_faults){0};
  return TOPK_OK;
}

/* The ranks first agree that all have their memory. After that, a rank that fails still sends and
 * receives, and all learn of the failure before any output is delivered. */
static topk_status run_batch(topk_batch *batch, topk_status status, topk_faults *faults) {
  topk_context *context = context_of(batch);
  TOPK_TRY(topk_share_status(&batch->call->communicator,
                             status == TOPK_OK ? topk_prepare_batch(batch) : status));
  if (batch->delivered.wanted & TOPK_WANT_SAMPLE)
    TOPK_TRY(compare_uniforms(batch));
  if (looks_up_targets(batch->call)) {
    status = look_up_targets(batch);
    TOPK_TRY(unite_target_values(batch));
  }
  if (status == TOPK_OK)
    status = topk_run_end(context, true, queue_own_records(batch));
  for (int round = 0; round < batch->round_count; round++) {
    TOPK_TRY(send_and_receive(batch, round, status != TOPK_OK));
    if (status == TOPK_OK)
      status = topk_run_end(context, round + 1 < batch->round_count, queue_merge(batch, round));
  }
  topk_faults found = {0};
  status = await_finish(batch, status == TOPK_OK ? queue_finish(batch) : status, &found);
  TOPK_TRY(topk_gather_outputs(batch));
  TOPK_TRY(topk_share_status(&batch->call->communicator, status));
  /* A bad target or uniform spoils only its own row's outputs, so it is reported after all batches
   * are delivered. */
  if (found.bad_target_plus_1)
    faults->bad_target_plus_1 = found.bad_target_plus_1;
  faults->bad_uniform |= found.bad_uniform;
  found.bad_target_plus_1 = found.bad_uniform = 0;
  return topk_agree(&batch->call->communicator, topk_report_faults(context, &found));
}

topk_status topk_run_exchange(const topk_call *call, const topk_facts *facts) {
  const topk_task *task = &call->task;
  const bool may_repeat = facts->flags & TOPK_MAY_REPEAT;
  const int64_t selection_bytes =
      topk_record_size(&task->query) + 8 * (task->query.targets_per_row - 1);
  const int64_t fitting = topk_max(facts->staging_bytes / RECORDS_DIVISOR / selection_bytes, 1);
  topk_batch batch = {
      .call = call,
      .delivered = topk_delivered_query(call, facts),
      .format = topk_shortest_format(&task->query, may_repeat ? INT64_MAX : facts->bounds.end),
      .checks_repeats = may_repeat,
      .tiling = {.task = task,
                 .host_output = true,
                 .tile_rows = topk_max(fitting / task->inner, 1),
                 .tile_inner = topk_min(fitting, task->inner)}};
  topk_faults faults = {0};
  topk_status delivery = TOPK_OK;
  while (topk_next_tile(&batch.tiling, &batch.tile)) {
    TOPK_TRY(run_batch(&batch, delivery, &faults));
    delivery = topk_deliver_batch(&batch);
  }
  if (delivery != TOPK_OK)
    return topk_share_status(&call->communicator, delivery);
  return topk_agree(&call->communicator, topk_report_faults(call->communicator.context, &faults));
}
