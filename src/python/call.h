/* One call from Python, as the extension module passes it to the library that has MPI. */
#ifndef TOPK_PYTHON_CALL_H
#define TOPK_PYTHON_CALL_H

#include "topk_linear.h"

typedef struct topk_python_call {
  bool is_linear;
  topk_input input;
  topk_block block; /* the input's, if it has one */
  topk_linear layer;
  topk_options options;
  topk_output output;
  int comm; /* a Fortran handle, which needs no mpi.h */
} topk_python_call;

/* A rank that has failed passes that status, with the message in its context, which may be NULL. */
topk_status topk_python_collective(topk_context *context, const topk_python_call *call,
                                   topk_status status);

#endif
