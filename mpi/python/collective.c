/* These are Python's calls with comm=. They are a library of their own, so that importing the
 * package loads no MPI. */
#include "communicator.h"
#include "python/call.h"
#include "topk_mpi.h"

/* The ranks first share any mistake that Python found, and check that they make the same call. */
topk_status topk_python_collective(topk_context *context, int handle, const topk_python_call *call,
                                   topk_status status) {
  TOPK_TRY(topk_mpi_require_running(context));
  MPI_Comm comm = MPI_Comm_f2c(handle);
  topk_communicator communicator;
  TOPK_TRY(topk_communicator_open(context, comm, &communicator));
  bool is_linear = call->is_linear;
  TOPK_TRY(topk_broadcast(context, communicator.comm, 0, &is_linear, sizeof is_linear));
  if (status == TOPK_OK && is_linear != call->is_linear)
    status = TOPK_REFUSE(context, "its call differs from rank 0's, which is %s",
                         is_linear ? "linear_select" : "select");
  TOPK_TRY(topk_agree(&communicator, topk_blame_rank(&communicator, status)));
  return is_linear ? topk_mpi_linear_select(context, comm, TOPK_MPI_ALL, &call->layer,
                                            &call->options, &call->output)
                   : topk_mpi_select(context, comm, TOPK_MPI_ALL, &call->input, &call->options,
                                     &call->output);
}
