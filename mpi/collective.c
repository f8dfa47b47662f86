#include "collective.h"

#include "arguments.h"
#include "exchange.h"
#include "outputs.h"
#include "overlap.h"
#include "partial.h"
#include "tile.h"

/* The columns that one rank supplies. */
typedef struct holding {
  int64_t supplied;
  const topk_range *ranges;
  int64_t range_count;
  topk_range slab;
} holding;

static bool gets_output(const topk_group *group, const topk_request *request) {
  return request->output && topk_is_root(group, request->root);
}

/* Settles what must be known before a rank can check its own arguments. One maximum serves for
 * all of it: a least value is the negated maximum of negations, and a union is one flag a bit. */
static topk_status settle_terms(const topk_request *request, topk_exchange *exchange) {
  enum { ROOT, NEGATED_ROOT, FINISHES, SELECTS, NEGATED_STAGING, OUTPUTS };
  const topk_group *group = &exchange->group;
  topk_context *context = group->context;
  int64_t terms[OUTPUTS + TOPK_OUTPUT_COUNT] = {[ROOT] = request->root,
                                                [NEGATED_ROOT] = -(int64_t)request->root,
                                                [FINISHES] = request->finishes,
                                                [SELECTS] = !request->finishes,
                                                [NEGATED_STAGING] =
                                                    context ? -topk_staging_bytes(context) : 0};
  for (int field = 0; field < TOPK_OUTPUT_COUNT && gets_output(group, request); field++)
    terms[OUTPUTS + field] = topk_output_get(request->output, field) != NULL;
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, terms, OUTPUTS + TOPK_OUTPUT_COUNT,
                         MPI_INT64_T, MPI_MAX, group->comm));
  if (terms[FINISHES] && terms[SELECTS])
    return TOPK_REFUSE(context, "some ranks called topk_mpi_finish, and others topk_mpi_select");
  if (terms[ROOT] != -terms[NEGATED_ROOT])
    return TOPK_REFUSE(context, "the ranks differ in root (%d and %d)", (int)-terms[NEGATED_ROOT],
                       (int)terms[ROOT]);
  if (request->root < TOPK_MPI_ALL || request->root >= group->ranks)
    return TOPK_REFUSE(context, "root is %d, but must be TOPK_MPI_ALL or a rank from 0 to %d",
                       request->root, group->ranks - 1);
  exchange->root = request->root;
  exchange->staging_bytes = -terms[NEGATED_STAGING];
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    exchange->delivered |= (unsigned)terms[OUTPUTS + field] << field;
  return TOPK_OK;
}

static topk_status take_partial(const topk_partial *partial, topk_exchange *exchange,
                                holding *held) {
  if (!partial)
    return TOPK_REFUSE(NULL, "partial is NULL");
  exchange->task = partial->shape;
  exchange->records = partial->records;
  held->supplied = partial->supplied;
  held->ranges = partial->ranges.items;
  held->range_count = partial->ranges.count;
  return TOPK_OK;
}

static topk_status take_slab(const topk_request *request, topk_exchange *exchange, holding *held) {
  topk_context *context = exchange->group.context;
  topk_task *task = &exchange->task;
  TOPK_REQUIRE_CONTEXT(context);
  TOPK_TRY(topk_make_task(context, request->input, request->options, exchange->delivered, task));
  if (task->rows == 0 || task->columns == 0)
    return TOPK_OK;
  held->slab = (topk_range){task->first_column, task->first_column + task->columns};
  held->ranges = &held->slab;
  held->range_count = !task->column_ids;
  return topk_count_columns(context, task, &held->supplied);
}

static topk_status take_request(const topk_request *request, topk_exchange *exchange,
                                holding *held) {
  const topk_group *group = &exchange->group;
  TOPK_TRY(request->status);
  TOPK_TRY(request->finishes ? take_partial(request->partial, exchange, held)
                             : take_slab(request, exchange, held));
  if (request->root == group->rank && !request->output)
    return TOPK_REFUSE(group->context, "output is NULL on the root");
  if (gets_output(group, request))
    exchange->task.sink.output = *request->output;
  return topk_check_output(group->context, &exchange->task, &exchange->task.sink.output);
}

/* If rank 0 has failed its task means nothing, but then its failure is the one reported. */
static topk_status agree_on_task(const topk_exchange *exchange, topk_status status) {
  const topk_group *group = &exchange->group;
  topk_task first = exchange->task;
  TOPK_TRY(topk_broadcast(group->context, group->comm, 0, &first, sizeof first));
  char mismatch[128];
  if (status == TOPK_OK &&
      topk_describe_mismatch(&first, &exchange->task, mismatch, sizeof mismatch))
    status = TOPK_REFUSE(group->context, "ranks 0 and %d differ in %s", group->rank, mismatch);
  return topk_group_agree(group, status);
}

static topk_status check_columns(const topk_exchange *exchange, const holding *held) {
  const topk_group *group = &exchange->group;
  int64_t totals[2] = {held->supplied, held->range_count};
  TOPK_TRY(TOPK_MPI_CALL(group->context, MPI_Allreduce, MPI_IN_PLACE, totals, 2, MPI_INT64_T,
                         MPI_SUM, group->comm));
  TOPK_TRY(topk_check_k(group->context, &exchange->task.query, totals[0]));
  return topk_check_overlap(group, held->ranges, held->range_count, totals[1]);
}

topk_status topk_run_request(const topk_group *group, const topk_request *request) {
  topk_exchange exchange = {.group = *group};
  holding held = {0};
  TOPK_TRY(settle_terms(request, &exchange));
  const topk_status own = take_request(request, &exchange, &held);
  TOPK_TRY(agree_on_task(&exchange, topk_group_blame(group, own)));
  if (exchange.task.rows == 0 || exchange.delivered == 0)
    return TOPK_OK;
  TOPK_TRY(check_columns(&exchange, &held));
  return topk_run_exchange(&exchange);
}

topk_status topk_mpi_select(topk_context *context, MPI_Comm comm, int root, const topk_input *input,
                            const topk_options *options, const topk_output *output) {
  const topk_request request = {.input = input, .options = options, .output = output, .root = root};
  topk_group group;
  TOPK_TRY(topk_group_open(context, comm, &group));
  return topk_run_request(&group, &request);
}

topk_status topk_mpi_argmax(topk_context *context, MPI_Comm comm, int root, const topk_input *input,
                            const topk_options *options, int64_t *argmax, void *argmax_value) {
  const topk_output output = {.argmax = argmax, .argmax_value = argmax_value};
  return topk_mpi_select(context, comm, root, input, options, &output);
}

topk_status topk_mpi_finish(const topk_partial *partial, MPI_Comm comm, int root,
                            const topk_output *output) {
  const topk_request request = {
      .finishes = true, .partial = partial, .output = output, .root = root};
  topk_group group;
  TOPK_TRY(topk_group_open(partial ? partial->context : NULL, comm, &group));
  return topk_run_request(&group, &request);
}
