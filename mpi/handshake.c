#include "handshake.h"

#include "core/outputs.h"
#include "core/run.h"
#include "cpu/records.h"

enum { PAYLOAD_BYTES = sizeof(topk_handshake) - offsetof(topk_handshake, payload) };

static int64_t selections_of(const topk_call *call) { return call->task.rows * call->task.inner; }

bool topk_is_short(const topk_call *call) {
  const topk_query *query = &call->task.query;
  const int64_t selections = selections_of(call);
  /* Some outputs need messages of their own first: target_rank and several targets a row need
   * values from other ranks, and sample needs the uniforms compared. */
  return call->communicator.ranks > 1 && !(query->wanted & TOPK_WANT_SAMPLE) &&
         query->targets_per_row == 1 &&
         (call->records || !(query->wanted & TOPK_WANT_TARGET_RANK)) && selections > 0 &&
         selections <= PAYLOAD_BYTES / topk_record_size(query) &&
         topk_output_lay_out(query, selections, NULL, NULL) + (int64_t)sizeof(topk_faults) <=
             PAYLOAD_BYTES;
}

static topk_status queue_records(const topk_call *call, void *to, int64_t bytes) {
  topk_context *context = call->communicator.context;
  if (call->records)
    return topk_copy_bytes(context, to, call->records, bytes);
  topk_task task = call->task;
  task.sink = (topk_sink){0};
  if (!context->backend->is_remote)
    return topk_run_add(context, &task, to, true);
  void *records;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_EXCHANGE, bytes, &records));
  TOPK_TRY(topk_run_add(context, &task, records, true));
  return topk_copy_bytes(context, to, records, bytes);
}

topk_status topk_load_records(const topk_call *call, topk_handshake *message) {
  message->payload_bytes = selections_of(call) * topk_record_size(&call->task.query);
  /* A record with fewer than k entries would otherwise send old bytes of the stack. */
  memset(message->payload, 0, (size_t)message->payload_bytes);
  return topk_run_end(call->communicator.context, true,
                      queue_records(call, message->payload, message->payload_bytes));
}

static bool has_all_records(const topk_facts *facts) {
  return !(facts->flags & (TOPK_RANK_FAILED | TOPK_RANKS_DIFFER | TOPK_RECORDS_MISSING));
}

static int64_t length_of(const void *sent) {
  const topk_handshake *message = sent;
  return (int64_t)offsetof(topk_handshake, payload) +
         (has_all_records(&message->facts) ? message->payload_bytes : 0);
}

static void combine(const topk_reduction *reduction) {
  const topk_call *call = reduction->argument;
  topk_handshake *message = reduction->message;
  const topk_handshake *incoming = reduction->incoming;
  topk_facts *facts = &message->facts;
  const topk_facts *other = &incoming->facts;
  facts->flags |= other->flags | (facts->hash != other->hash ? TOPK_RANKS_DIFFER : 0);
  if (facts->bounds.begin < other->bounds.end && other->bounds.begin < facts->bounds.end)
    facts->flags |= TOPK_BOUNDS_OVERLAP;
  facts->bounds = (topk_range){topk_min(facts->bounds.begin, other->bounds.begin),
                               topk_max(facts->bounds.end, other->bounds.end)};
  facts->supplied = topk_min(facts->supplied + other->supplied, INT64_MAX / 2);
  facts->coverage = topk_join_coverage(facts->coverage, other->coverage);
  facts->staging_bytes = topk_min(facts->staging_bytes, other->staging_bytes);
  facts->delivered |= other->delivered;
  int64_t spare[PAYLOAD_BYTES / 8];
  if (has_all_records(facts))
    topk_merge_records_into(&call->task.query, selections_of(call), message->payload,
                            incoming->payload, spare);
}

/* One rank finishes for all, on the host, so that ranks with different devices get the same bits.
 */
static void finish(const topk_call *call, topk_handshake *message, void *records) {
  const topk_query delivered = topk_delivered_query(call, &message->facts);
  const int64_t selections = selections_of(call);
  topk_faults faults = {0};
  uint64_t listed[PAYLOAD_BYTES / 8];
  topk_task task = call->task;
  task.sink = (topk_sink){.faults = &faults};
  if (message->facts.flags & TOPK_MAY_REPEAT)
    task.sink.listed = memset(listed, 0, (size_t)(selections * topk_listed_slots(&task.query) * 8));
  memcpy(records, message->payload, (size_t)message->payload_bytes);
  const int64_t bytes =
      topk_output_lay_out(&delivered, selections, message->payload, &task.sink.output);
  topk_put_records(&task, 0, selections, records);
  memcpy((char *)message->payload + bytes, &faults, sizeof faults);
  message->payload_bytes = bytes + (int64_t)sizeof faults;
}

topk_status topk_run_handshake(const topk_call *call, topk_handshake *message) {
  topk_handshake incoming;
  const topk_reduction reduction = {message, &incoming, sizeof incoming, length_of, combine, call};
  TOPK_TRY(topk_tree_reduce(&call->communicator, &reduction));
  if (call->communicator.rank == 0) {
    /* The records cannot give an output that the ranks did not guess. */
    if (message->facts.delivered & ~call->task.query.wanted)
      message->facts.flags |= TOPK_RECORDS_MISSING;
    if (has_all_records(&message->facts))
      finish(call, message, incoming.payload);
  }
  return topk_tree_broadcast(&call->communicator, &reduction);
}

static topk_status copy_outputs(const topk_call *call, const topk_output *found, bool to_device) {
  const topk_query *query = &call->task.query;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    void *to = topk_output_get(&call->task.sink.output, field);
    if (!to)
      continue;
    const int64_t bytes = selections_of(call) * topk_output_bytes(query, field);
    if (to_device)
      TOPK_TRY(
          topk_copy_bytes(call->communicator.context, to, topk_output_get(found, field), bytes));
    else
      memcpy(to, topk_output_get(found, field), (size_t)bytes);
  }
  return TOPK_OK;
}

topk_status topk_deliver_short(const topk_call *call, const topk_handshake *message) {
  const topk_communicator *communicator = &call->communicator;
  const topk_query delivered = topk_delivered_query(call, &message->facts);
  topk_output found;
  topk_faults faults;
  char *payload = (char *)message->payload;
  memcpy(&faults, payload + topk_output_lay_out(&delivered, selections_of(call), payload, &found),
         sizeof faults);
  if (faults.targets_differ || faults.lengths_differ)
    return topk_report_faults(communicator->context, &faults);
  const bool to_device = message->facts.flags & TOPK_HAS_DEVICE_OUTPUT;
  const topk_status status =
      topk_run_end(communicator->context, to_device, copy_outputs(call, &found, to_device));
  if (to_device)
    TOPK_TRY(topk_share_status(communicator, status));
  return topk_report_faults(communicator->context, &faults);
}
