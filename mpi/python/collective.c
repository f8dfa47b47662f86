/* These are Python's calls with comm=. They are a library of their own, so that importing the
 * package loads no MPI. */
#include <stdlib.h>

#include "communicator.h"
#include "core/arguments.h"
#include "core/outputs.h"
#include "core/run.h"
#include "python/call.h"
#include "topk_mpi.h"

static bool sums_target_values(const topk_python_call *call) {
  return call->is_linear && call->output.target_rank && !call->options.target_values;
}

static topk_status sum_target_values(const topk_communicator *communicator,
                                     const topk_python_call *call, void *values) {
  topk_context *context = communicator->context;
  topk_status status;
  if (values)
    status = topk_linear_target_values(context, &call->layer, &call->options, values);
  else
    status = TOPK_FAIL(context, TOPK_ERROR_MEMORY, "out of host memory for target values");
  TOPK_TRY(topk_agree(communicator, topk_blame_rank(communicator, status)));
  return TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, values, (int)call->layer.rows,
                       call->layer.type == TOPK_F64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                       communicator->comm);
}

static topk_status finish_slice(const topk_communicator *communicator, MPI_Comm comm,
                                const topk_python_call *call, const topk_options *options) {
  const topk_input shape = {.type = topk_real_type(call->layer.type), .rows = call->layer.rows};
  topk_partial *partial = NULL;
  topk_status status = topk_partial_create(communicator->context, &partial, &shape, options,
                                           topk_output_wanted(&call->output));
  if (status == TOPK_OK)
    status = topk_linear_add(partial, &call->layer);
  status = topk_agree(communicator, topk_blame_rank(communicator, status));
  if (status == TOPK_OK)
    status = topk_mpi_finish(partial, comm, TOPK_MPI_ALL, &call->output);
  topk_partial_destroy(partial);
  return status;
}

/* A partial takes memory for all k entries, so k must first be bounded by the whole layer's
 * columns. Bad options are left for topk_partial_create to refuse. */
static topk_status bound_k(const topk_communicator *communicator, const topk_python_call *call,
                           topk_options *options) {
  topk_context *context = communicator->context;
  double columns = (double)topk_max(call->layer.columns, 0);
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, &columns, 1, MPI_DOUBLE, MPI_SUM,
                         communicator->comm));
  topk_task task;
  if (topk_make_task(context, &(topk_input){.type = call->layer.type}, options,
                     topk_output_wanted(&call->output), &task) == TOPK_OK)
    options->k = topk_needed_k(&task.query, (int64_t)fmin(columns, (double)TOPK_MAX_ELEMENTS));
  return TOPK_OK;
}

static topk_status select_from_slice(const topk_communicator *communicator, MPI_Comm comm,
                                     const topk_python_call *call) {
  topk_options options = call->options;
  TOPK_TRY(bound_k(communicator, call, &options));
  if (!sums_target_values(call))
    return finish_slice(communicator, comm, call, &options);
  void *values = calloc((size_t)call->layer.rows, sizeof(double));
  options.target_values = values;
  topk_status status = sum_target_values(communicator, call, values);
  if (status == TOPK_OK)
    status = finish_slice(communicator, comm, call, &options);
  free(values);
  return status;
}

/* Checks that all ranks will make the same collective calls, on slices of the same layer. The
 * library compares only their options, and only once they have reached the same call. */
static topk_status agree_on_steps(const topk_communicator *communicator,
                                  const topk_python_call *call, topk_status status) {
  topk_context *context = communicator->context;
  const topk_linear *layer = &call->layer;
  const int64_t summed = sums_target_values(call) ? layer->rows : 0;
  const double own[] = {call->is_linear, (double)summed, layer->type,   (double)layer->depth,
                        layer->alpha,    layer->beta,    layer->softcap};
  double first[sizeof own / sizeof *own];
  memcpy(first, own, sizeof own);
  TOPK_TRY(topk_broadcast(context, communicator->comm, 0, first, sizeof first));
  for (size_t i = 0; status == TOPK_OK && i < sizeof own / sizeof *own; i++)
    if (first[i] != own[i])
      status = TOPK_REFUSE(context, "its call differs from rank 0's in kind, type, rows, targets, "
                                    "depth, alpha, beta or softcap");
  if (status == TOPK_OK && summed > INT32_MAX)
    status = TOPK_REFUSE(context, "targets need fewer than 2^31 rows");
  return topk_agree(communicator, topk_blame_rank(communicator, status));
}

topk_status topk_python_collective(topk_context *context, int handle, const topk_python_call *call,
                                   topk_status status) {
  TOPK_TRY(topk_mpi_require_running(context));
  MPI_Comm comm = MPI_Comm_f2c(handle);
  topk_communicator communicator;
  TOPK_TRY(topk_communicator_open(context, comm, &communicator));
  TOPK_TRY(agree_on_steps(&communicator, call, status));
  return call->is_linear ? select_from_slice(&communicator, comm, call)
                         : topk_mpi_select(context, comm, TOPK_MPI_ALL, &call->input,
                                           &call->options, &call->output);
}
