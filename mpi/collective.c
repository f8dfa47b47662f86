#include "collective.h"

#include "core/arguments.h"
#include "core/float_state.h"
#include "core/outputs.h"
#include "core/partial.h"
#include "core/run.h"
#include "core/tile.h"
#include "exchange.h"
#include "handshake.h"
#include "overlap.h"

/* Only the root knows which outputs are wanted, so the other ranks guess those of its last call.
 * They guess only up to so many elements, where a wrong guess costs about as much as asking
 * first. */
enum { MAX_GUESSED_ON_CPU = 1 << 18, MAX_GUESSED_ON_GPU = 1 << 24 };

/* This is one rank's side of a call. */
typedef struct progress {
  topk_call call;
  topk_facts facts; /* of this rank alone */
  topk_range slab;
  topk_ranges ranges;
  topk_status checked;  /* the outcome of checking its arguments */
  topk_status selected; /* the outcome of making its records */
} progress;

static bool gets_output(const topk_communicator *communicator, const topk_collective *request) {
  return request->output && topk_is_root(communicator, request->root);
}

/* Returns where the context keeps the outputs of the last call like this one, or NULL if the call
 * needs no guess or is invalid. */
static unsigned *recently_wanted(topk_context *context, const topk_collective *request) {
  if (!context || request->kind != TOPK_CALL_SELECT || !request->input)
    return NULL;
  const topk_options options = request->options ? *request->options : (topk_options){0};
  const int64_t words[] = {request->root, request->input->rows, options.k, options.smallest};
  return &context->recently_wanted[topk_hash_words(words, sizeof words / sizeof *words) %
                                   TOPK_RECENT_CALLS];
}

static topk_status take_partial(const topk_partial *partial, progress *own) {
  TOPK_TRY(topk_check_finish(partial));
  own->call.task = partial->shape;
  own->call.records = partial->records;
  own->facts.supplied = partial->supplied;
  own->facts.coverage = partial->coverage;
  own->facts.flags |= partial->may_repeat ? TOPK_MAY_REPEAT : 0;
  own->ranges = partial->ranges;
  return TOPK_OK;
}

static topk_status take_slab(const topk_collective *request, unsigned wanted, progress *own) {
  topk_context *context = own->call.communicator.context;
  topk_task *task = &own->call.task;
  TOPK_REQUIRE_CONTEXT(context);
  TOPK_TRY(topk_make_task(context, request->input, request->options, wanted, task));
  own->facts.coverage = topk_coverage_of(request->input);
  if (task->rows == 0 || task->columns == 0)
    return TOPK_OK;
  const bool may_repeat = task->column_ids || request->input->block;
  own->slab = (topk_range){task->first_column, task->first_column + task->columns};
  own->ranges = (topk_ranges){&own->slab, .count = !may_repeat};
  own->facts.flags |= may_repeat ? TOPK_MAY_REPEAT : 0;
  return topk_count_columns(context, task, &own->facts.supplied);
}

static topk_status take_output(const topk_collective *request, progress *own) {
  const topk_communicator *communicator = &own->call.communicator;
  topk_context *context = communicator->context;
  if (request->root == communicator->rank && !request->output)
    return TOPK_REFUSE(context, "output is NULL on the root");
  if (!gets_output(communicator, request))
    return TOPK_OK;
  own->call.task.sink.output = *request->output;
  TOPK_TRY(topk_check_output(context, &own->call.task.query, request->output));
  if (topk_check_outputs_apart(context, &own->call.task) != TOPK_OK)
    own->facts.flags |= TOPK_OUTPUTS_OVERLAP;
  for (int field = 0;
       field < TOPK_OUTPUT_COUNT && context->backend->is_remote && communicator->ranks > 1;
       field++) {
    const void *output = topk_output_get(request->output, field);
    bool is_on_device = false;
    if (output)
      TOPK_TRY(context->backend->reaches(context, output, &is_on_device));
    own->facts.flags |= is_on_device ? TOPK_HAS_DEVICE_OUTPUT : 0;
  }
  return TOPK_OK;
}

static bool is_valid_root(const topk_communicator *communicator, int root) {
  return root >= TOPK_MPI_ALL && root < communicator->ranks;
}

static topk_status check_request(const topk_collective *request, unsigned wanted, progress *own) {
  const topk_communicator *communicator = &own->call.communicator;
  TOPK_TRY(request->status);
  if (!is_valid_root(communicator, request->root))
    return TOPK_REFUSE(communicator->context,
                       "root is %d, but must be TOPK_MPI_ALL or a rank from 0 to %d", request->root,
                       communicator->ranks - 1);
  TOPK_TRY(request->kind == TOPK_CALL_FINISH ? take_partial(request->partial, own)
                                             : take_slab(request, wanted, own));
  TOPK_TRY(take_output(request, own));
  const int64_t words[] = {request->kind, request->root, (int64_t)topk_hash_shape(&own->call.task)};
  own->facts.hash = topk_hash_words(words, sizeof words / sizeof *words);
  own->facts.staging_bytes = topk_staging_bytes(communicator->context);
  for (int64_t i = 0; i < own->ranges.count; i++)
    own->facts.bounds = (topk_range){topk_min(own->facts.bounds.begin, own->ranges.items[i].begin),
                                     topk_max(own->facts.bounds.end, own->ranges.items[i].end)};
  return TOPK_OK;
}

/* Checks this rank's arguments for a call that computes these outputs. */
static void take_request(const topk_communicator *communicator, const topk_collective *request,
                         unsigned wanted, progress *own) {
  *own = (progress){.call = {.communicator = *communicator, .root = request->root},
                    .facts.bounds = {INT64_MAX, 0}};
  own->facts.delivered =
      gets_output(communicator, request) ? topk_output_wanted(request->output) : 0;
  own->checked = topk_blame_rank(communicator, check_request(request, wanted, own));
}

static bool is_worth_guessing(const topk_call *call) {
  const topk_task *task = &call->task;
  const bool is_remote = call->communicator.context->backend->is_remote;
  /* Targets that this call does not need may not be there to read. */
  return call->records || (task->query.wanted && !task->targets &&
                           task->rows * task->inner * task->columns <=
                               (is_remote ? MAX_GUESSED_ON_GPU : MAX_GUESSED_ON_CPU));
}

static topk_status shake_hands(progress *own, bool is_guess, topk_handshake *all) {
  const topk_call *call = &own->call;
  const bool loads = own->checked == TOPK_OK && own->selected == TOPK_OK && topk_is_short(call) &&
                     (!is_guess || is_worth_guessing(call));
  if (loads)
    own->selected = topk_blame_rank(&call->communicator, topk_load_records(call, all));
  all->facts = own->facts;
  all->facts.flags |= loads ? 0 : TOPK_RECORDS_MISSING;
  all->facts.flags |= own->checked == TOPK_OK && own->selected == TOPK_OK ? 0 : TOPK_RANK_FAILED;
  return topk_run_handshake(call, all);
}

static bool is_stopped(const topk_facts *facts) {
  return facts->flags & (TOPK_RANK_FAILED | TOPK_RANKS_DIFFER);
}

/* Works out why the call cannot go on. If rank 0 has failed its task means nothing, but then its
 * failure is the one reported. */
static topk_status explain(const topk_collective *request, const progress *own) {
  static const char *const NAMES[] = {"select", "finish", "linear_select", "kth"};
  enum { ROOT, NEGATED_ROOT, KIND, NEGATED_KIND, FACTS };
  const topk_communicator *communicator = &own->call.communicator;
  topk_context *context = communicator->context;
  int64_t most[FACTS] = {request->root, -(int64_t)request->root, request->kind,
                         -(int64_t)request->kind};
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, most, FACTS, MPI_INT64_T, MPI_MAX,
                         communicator->comm));
  if (most[KIND] != -most[NEGATED_KIND])
    return TOPK_REFUSE(context, "some ranks called topk_mpi_%s, and others topk_mpi_%s",
                       NAMES[most[KIND]], NAMES[-most[NEGATED_KIND]]);
  if (most[ROOT] != -most[NEGATED_ROOT])
    return TOPK_REFUSE(context, "the ranks differ in root (%d and %d)", (int)-most[NEGATED_ROOT],
                       (int)most[ROOT]);
  topk_task first = own->call.task;
  TOPK_TRY(topk_broadcast(context, communicator->comm, 0, &first, sizeof first));
  topk_status status = own->checked != TOPK_OK ? own->checked : own->selected;
  char mismatch[128];
  if (status == TOPK_OK &&
      topk_describe_mismatch(&first, &own->call.task, mismatch, sizeof mismatch))
    status = TOPK_REFUSE(context, "ranks 0 and %d differ in %s", communicator->rank, mismatch);
  TOPK_TRY(topk_agree(communicator, status));
  return TOPK_REFUSE(context, "the ranks differ in their arguments");
}

/* Leaves all ranks' facts, and a short call's outputs, in the message. A wrong guess needs a second
 * handshake, but simulations repeat their calls, so one is usually enough. */
static topk_status agree_on_facts(const topk_communicator *communicator,
                                  const topk_collective *request, progress *own,
                                  topk_handshake *all) {
  unsigned *recent = recently_wanted(communicator->context, request);
  const unsigned asked =
      gets_output(communicator, request) ? topk_output_wanted(request->output) : 0;
  const unsigned guess = request->root == communicator->rank || !recent ? asked : asked | *recent;
  take_request(communicator, request, guess, own);
  TOPK_TRY(shake_hands(own, true, all));
  const unsigned wanted = all->facts.delivered;
  if (recent)
    *recent = wanted;
  const bool was_right = request->kind == TOPK_CALL_FINISH || guess == wanted;
  if (!is_stopped(&all->facts) && was_right &&
      !(topk_is_short(&own->call) && (all->facts.flags & TOPK_RECORDS_MISSING)))
    return TOPK_OK;
  if (!was_right && own->selected == TOPK_OK)
    take_request(communicator, request, wanted, own);
  TOPK_TRY(shake_hands(own, false, all));
  return is_stopped(&all->facts) ? explain(request, own) : TOPK_OK;
}

static topk_status run_alone(const topk_call *call, const topk_facts *facts) {
  topk_context *context = call->communicator.context;
  const topk_status status = call->records ? topk_run_finish(context, &call->task, call->records,
                                                             facts->flags & TOPK_MAY_REPEAT)
                                           : topk_run_select(context, &call->task);
  return topk_run_end(context, true, status);
}

topk_status topk_run_collective(const topk_communicator *communicator,
                                const topk_collective *request) {
  progress own;
  topk_handshake all;
  TOPK_TRY(agree_on_facts(communicator, request, &own, &all));
  const topk_call *call = &own.call;
  if (call->task.rows == 0 || all.facts.delivered == 0)
    return TOPK_OK;
  TOPK_TRY(topk_check_coverage(communicator->context, all.facts.coverage));
  TOPK_TRY(topk_check_k(communicator->context, &call->task.query, all.facts.supplied));
  if (all.facts.flags & TOPK_OUTPUTS_OVERLAP)
    TOPK_TRY(topk_share_status(communicator,
                               topk_check_outputs_apart(communicator->context, &call->task)));
  if (all.facts.flags & TOPK_BOUNDS_OVERLAP)
    TOPK_TRY(topk_check_overlap(communicator, &own.ranges));
  if (communicator->ranks == 1)
    return run_alone(call, &all.facts);
  if (topk_is_short(call))
    return topk_deliver_short(call, &all);
  /* A partial's records are already laid out for its own k. */
  if (!call->records)
    own.call.task.query.k = topk_needed_k(&call->task.query, all.facts.supplied);
  return topk_run_exchange(call, &all.facts);
}

topk_status topk_begin_collective(const topk_communicator *communicator, topk_call_kind kind,
                                  topk_status status) {
  const topk_input empty = {.type = TOPK_F32};
  const topk_collective request = {status, kind, .input = &empty, .root = TOPK_MPI_ALL};
  return topk_run_collective(communicator, &request);
}

topk_status topk_mpi_select(topk_context *context, MPI_Comm comm, int root, const topk_input *input,
                            const topk_options *options, const topk_output *output) {
  const topk_collective request = {
      .input = input, .options = options, .output = output, .root = root};
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_communicator communicator;
  TOPK_TRY(topk_communicator_open(context, comm, &communicator));
  return topk_run_collective(&communicator, &request);
}

topk_status topk_mpi_argmax(topk_context *context, MPI_Comm comm, int root, const topk_input *input,
                            const topk_options *options, int64_t *argmax, void *argmax_value) {
  const topk_output output = {.argmax = argmax, .argmax_value = argmax_value};
  return topk_mpi_select(context, comm, root, input, options, &output);
}

topk_status topk_mpi_finish(const topk_partial *partial, MPI_Comm comm, int root,
                            const topk_output *output) {
  const topk_collective request = {
      .kind = TOPK_CALL_FINISH, .partial = partial, .output = output, .root = root};
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_communicator communicator;
  TOPK_TRY(topk_communicator_open(partial ? partial->context : NULL, comm, &communicator));
  return topk_run_collective(&communicator, &request);
}
