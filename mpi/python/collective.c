/* These are Python's calls with comm=. They are a library of their own, so that importing the
 * package loads no MPI. */
#include "communicator.h"
#include "core/float_state.h"
#include "core/run.h"
#include "handle.h"
#include "python/call.h"
#include "topk_mpi.h"

enum { SUMMED_AT_ONCE = 1 << 20 };

static topk_status copy_now(const topk_communicator *communicator, void *to, const void *from,
                            int64_t bytes) {
  topk_context *context = communicator->context;
  return topk_share_status(communicator,
                           topk_run_end(context, true, topk_copy_bytes(context, to, from, bytes)));
}

/* MPI has no 16-bit reals and may not reach the device, so this sums doubles on the host. */
static topk_status sum_over_ranks(const topk_communicator *communicator, topk_type type,
                                  char *array, int count) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_context *context = communicator->context;
  const int64_t bytes = count * topk_type_size(type);
  void *memory = NULL;
  TOPK_TRY(topk_share_status(communicator, topk_scratch(context, TOPK_SLOT_MESSAGES,
                                                        8 * (int64_t)count + bytes, &memory)));
  double *sums = memory;
  void *staged = sums + count;
  TOPK_TRY(copy_now(communicator, staged, array, bytes));
  for (int i = 0; i < count; i++)
    sums[i] = topk_load(staged, type, i);
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, sums, count, MPI_DOUBLE, MPI_SUM,
                         communicator->comm));
  for (int i = 0; i < count; i++)
    topk_store(staged, type, i, sums[i]);
  return copy_now(communicator, array, staged, bytes);
}

static topk_status run_backward(const topk_communicator *communicator,
                                const topk_python_call *call) {
  const topk_linear *layer = &call->layer;
  const int64_t count = layer->rows * layer->depth;
  TOPK_TRY(topk_share_status(communicator, topk_python_run(communicator->context, call)));
  for (int64_t first = 0; first < count; first += SUMMED_AT_ONCE)
    TOPK_TRY(sum_over_ranks(communicator, layer->type,
                            (char *)call->gradients.inputs + first * topk_type_size(layer->type),
                            (int)topk_min(count - first, SUMMED_AT_ONCE)));
  return TOPK_OK;
}

static topk_status run_select(topk_context *context, MPI_Comm comm, const topk_python_call *call,
                              const topk_options *options, const topk_output *output) {
  return call->is_linear
             ? topk_mpi_linear_select(context, comm, TOPK_MPI_ALL, &call->layer, options, output)
             : topk_mpi_select(context, comm, TOPK_MPI_ALL, &call->input, options, output);
}

/* The ranks first share any mistake that Python found, and check that they make the same call. */
topk_status topk_python_collective(topk_context *context, int handle, const topk_python_call *call,
                                   topk_status status) {
  static const char *const NAMES[] = {"select", "linear_select", "a backward pass"};
  TOPK_TRY(topk_mpi_require_running(context));
  MPI_Comm comm = topk_comm_of_handle(handle);
  topk_communicator communicator;
  TOPK_TRY(topk_communicator_open(context, comm, &communicator));
  const int own = call->function == TOPK_PYTHON_BACKWARD ? 2 : call->is_linear;
  /* Only ranks that need a gradient ask for the uncut lists, but all must help to make them. */
  int most[] = {communicator.rank == 0 ? own : 0, call->uncut.indices != NULL};
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, most, 2, MPI_INT, MPI_MAX,
                         communicator.comm));
  if (status == TOPK_OK && own != most[0])
    status = TOPK_REFUSE(context, "its call differs from rank 0's, which is %s", NAMES[most[0]]);
  TOPK_TRY(topk_share_status(&communicator, status));
  if (call->function == TOPK_PYTHON_BACKWARD)
    return run_backward(&communicator, call);
  TOPK_TRY(run_select(context, comm, call, &call->options, &call->output));
  topk_options uncut = call->options;
  uncut.top_p = 1;
  return most[1] ? run_select(context, comm, call, &uncut, &call->uncut) : TOPK_OK;
}
