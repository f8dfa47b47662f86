/* What the public calls share: the ranks check that they ask the same thing, and then exchange. */
#ifndef TOPK_COLLECTIVE_H
#define TOPK_COLLECTIVE_H

#include "call.h"

/* What one rank passed, unchecked. */
typedef struct topk_collective {
  topk_status status; /* a failure that this rank has met already, for all to share */
  bool finishes;      /* a partial, in place of input and options */
  const topk_partial *partial;
  const topk_input *input;
  const topk_options *options;
  const topk_output *output;
  int root;
} topk_collective;

/* Collective, with the same status on every rank. */
topk_status topk_run_collective(const topk_communicator *communicator,
                                const topk_collective *request);

#endif
