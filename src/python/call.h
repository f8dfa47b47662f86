/* One call from Python, as the extension module passes it to the library that has MPI. */
#ifndef TOPK_PYTHON_CALL_H
#define TOPK_PYTHON_CALL_H

#include "topk_linear.h"

typedef struct topk_python_call {
  int device;
  void *stream;
  bool waits;
  int threads;
  int64_t memory;
  bool is_linear;
  topk_input input;
  topk_block block; /* the input's, if it has any dimensions */
  topk_linear layer;
  topk_options options;
  topk_output output;
} topk_python_call;

/* Makes the call on all ranks of a communicator, given by its Fortran handle, which needs no mpi.h.
 * A rank that has already failed passes that status, with the message in its context, which may be
 * NULL. */
typedef topk_status topk_python_collective_call(topk_context *context, int handle,
                                                const topk_python_call *call, topk_status status);
topk_python_collective_call topk_python_collective;

#endif
