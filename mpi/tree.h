/* The tree combines one message from each rank at rank 0, in a fixed order, and brings the outcome
 * back. Its shape depends on the number of ranks alone, so ranks that disagree on all else still
 * meet in it. */
#ifndef TOPK_TREE_H
#define TOPK_TREE_H

#include "communicator.h"

enum {
  TOPK_TREE_TAG = 1,
  TOPK_TREE_RADIX = 4,
  /* MPI sends a message of up to about this length without waiting for its receiver. */
  TOPK_SHORT_MESSAGE = 4000
};

typedef struct topk_reduction topk_reduction;

struct topk_reduction {
  void *message;
  void *incoming;
  int64_t capacity; /* the bytes of each buffer, which are the same on every rank */
  /* Returns how many bytes of the message to send. If it is NULL, all are sent. */
  int64_t (*length)(const void *message);
  /* Combines the incoming message, which comes from later ranks, into the message. */
  void (*combine)(const topk_reduction *reduction);
  const void *argument;
};

/* Both are collective, and allocate nothing, so that no rank can drop out alone. */
topk_status topk_tree_reduce(const topk_communicator *communicator,
                             const topk_reduction *reduction);
topk_status topk_tree_broadcast(const topk_communicator *communicator,
                                const topk_reduction *reduction);

#endif
