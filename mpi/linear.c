/* This call has a file of its own, so that only its callers need libtopk_linear.a. */
#include <stdlib.h>

#include "call.h"
#include "collective.h"
#include "core/arguments.h"
#include "core/float_state.h"
#include "core/outputs.h"
#include "core/run.h"
#include "topk_mpi.h"

typedef struct linear_call {
  topk_communicator communicator;
  MPI_Comm callers_comm;
  int root;
  topk_linear slice;
  topk_options options;
  const topk_output *output;
  unsigned wanted; /* by any rank */
} linear_call;

static bool sums_target_values(const linear_call *call) {
  const unsigned needing =
      call->options.targets_per_row > 1 ? TOPK_WANT_TARGETS : TOPK_WANT_TARGET_RANK;
  return (call->wanted & needing) && !call->options.target_values;
}

static double factor_or_default(double factor) { return factor == 0 ? 1 : factor; }

/* topk_mpi_finish compares the options, but the ranks must first take the same steps to reach it,
 * on slices of the same layer. */
static topk_status agree_on_layer(const linear_call *call) {
  topk_context *context = call->communicator.context;
  const topk_linear *slice = &call->slice;
  const struct {
    const char *name;
    double value;
  } facts[] = {{"type", slice->type},
               {"rows", (double)slice->rows},
               {"depth", (double)slice->depth},
               {"alpha", factor_or_default(slice->alpha)},
               {"beta", factor_or_default(slice->beta)},
               {"softcap", slice->softcap},
               {"targets_per_row", (double)topk_max(call->options.targets_per_row, 1)},
               {"having target_values", sums_target_values(call)}};
  enum { FACTS = sizeof facts / sizeof *facts };
  double first[FACTS];
  for (int i = 0; i < FACTS; i++)
    first[i] = facts[i].value;
  TOPK_TRY(topk_broadcast(context, call->communicator.comm, 0, first, sizeof first));
  topk_status status = TOPK_OK;
  for (int i = 0; status == TOPK_OK && i < FACTS; i++)
    if (first[i] != facts[i].value && !(isnan(first[i]) && isnan(facts[i].value)))
      status = TOPK_REFUSE(context, "its layer differs from rank 0's in %s", facts[i].name);
  return topk_share_status(&call->communicator, status);
}

/* A partial takes memory for all k entries, so k must first be bounded by the whole layer's
 * columns. This also checks the options and the rows. */
static topk_status bound_k(linear_call *call) {
  topk_context *context = call->communicator.context;
  double columns = (double)topk_max(call->slice.columns, 0);
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, &columns, 1, MPI_DOUBLE, MPI_SUM,
                         call->communicator.comm));
  const int64_t total = (int64_t)fmin(columns, (double)TOPK_MAX_ELEMENTS);
  const topk_input shape = {.type = call->slice.type, .rows = call->slice.rows};
  topk_task task;
  topk_status status = topk_make_task(context, &shape, &call->options, call->wanted, &task);
  if (status == TOPK_OK && task.rows > 0 && call->wanted)
    status = topk_check_k(context, &task.query, total);
  TOPK_TRY(topk_share_status(&call->communicator, status));
  call->options.k = topk_needed_k(&task.query, total);
  return TOPK_OK;
}

static topk_status sum_target_values(const linear_call *call, void **values) {
  topk_context *context = call->communicator.context;
  const int64_t count = call->slice.rows * topk_max(call->options.targets_per_row, 1);
  topk_status status;
  if (count > INT32_MAX)
    status = TOPK_REFUSE(context, "a layer across ranks takes fewer than 2^31 targets");
  else if ((*values = calloc((size_t)count + 1, sizeof(double))) == NULL)
    status = TOPK_FAIL(context, TOPK_ERROR_MEMORY, "out of host memory for target values");
  else
    status = topk_linear_target_values(context, &call->slice, &call->options, *values);
  TOPK_TRY(topk_share_status(&call->communicator, status));
  return TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, *values, (int)count,
                       call->slice.type == TOPK_F64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                       call->communicator.comm);
}

static topk_status add_and_finish(const linear_call *call) {
  const topk_input shape = {.type = topk_real_type(call->slice.type), .rows = call->slice.rows};
  topk_partial *partial = NULL;
  topk_status status = topk_partial_create(call->communicator.context, &partial, &shape,
                                           &call->options, call->wanted);
  if (status == TOPK_OK)
    status = topk_linear_add(partial, &call->slice);
  status = topk_share_status(&call->communicator, status);
  if (status == TOPK_OK)
    status = topk_mpi_finish(partial, call->callers_comm, call->root, call->output);
  topk_partial_destroy(partial);
  return status;
}

topk_status topk_mpi_linear_select(topk_context *context, MPI_Comm comm, int root,
                                   const topk_linear *slice, const topk_options *options,
                                   const topk_output *output) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  linear_call call = {.callers_comm = comm,
                      .root = root,
                      .slice = slice ? *slice : (topk_linear){0},
                      .options = options ? *options : (topk_options){0},
                      .output = output};
  TOPK_TRY(topk_communicator_open(context, comm, &call.communicator));
  TOPK_TRY(topk_begin_collective(&call.communicator, TOPK_CALL_LINEAR_SELECT,
                                 slice ? TOPK_OK : TOPK_REFUSE(context, "slice is NULL")));
  if (output && topk_is_root(&call.communicator, root))
    call.wanted = topk_output_wanted(output);
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, &call.wanted, 1, MPI_UNSIGNED,
                         MPI_BOR, call.communicator.comm));
  TOPK_TRY(agree_on_layer(&call));
  TOPK_TRY(bound_k(&call));
  void *values = NULL;
  topk_status status = TOPK_OK;
  if (sums_target_values(&call)) {
    status = sum_target_values(&call, &values);
    call.options.target_values = values;
  }
  if (status == TOPK_OK)
    status = add_and_finish(&call);
  free(values);
  return status;
}
