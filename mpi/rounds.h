/* The rounds say who sends what to whom when all ranks merge at once, as in a reduce-scatter.
 *
 * In a round, some consecutive ranks share some selections. Both are cut into up to 8 parts, and
 * each rank sends its records of part j to one rank of part j. Each part then goes on by itself,
 * until it is one rank. Outputs travel back along the same edges, from the last round to the
 * first. */
#ifndef TOPK_ROUNDS_H
#define TOPK_ROUNDS_H

#include "core/ranges.h"
#include "topk_mpi.h"

enum {
  TOPK_MAX_PARTS = 8,
  TOPK_MAX_SENDERS = 2 * TOPK_MAX_PARTS - 1,
  TOPK_MAX_ROUNDS = 11 /* for 2^31 ranks */
};

/* This is a round as one rank sees it. */
typedef struct topk_round {
  int parts;
  int own_part;
  topk_range selections[TOPK_MAX_PARTS];
  /* These ranks get this rank's records of each part. It gets its own part itself. */
  int receivers[TOPK_MAX_PARTS];
  int sender_count;
  /* These ranks, this one included, hold records of its part. They are in the order of merging. */
  int senders[TOPK_MAX_SENDERS];
  int collector; /* the rank that needs all the round's outputs, or TOPK_MPI_ALL */
} topk_round;

/* Fills in a rank's rounds, and returns how many there are. */
int topk_plan_rounds(int rank, int ranks, int root, int64_t selections,
                     topk_round rounds[TOPK_MAX_ROUNDS]);

#endif
