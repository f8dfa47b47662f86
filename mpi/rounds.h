/* Who sends what to whom when all ranks merge at once (a reduce-scatter).
 *
 * In a round, some consecutive ranks share some selections. Both are cut into up to 8 parts, and
 * each rank sends its records of part j to one rank of part j. Each part then goes on by itself,
 * until it is one rank. Outputs travel back along the same edges, from the last round to the first.
 */
#ifndef TOPK_ROUNDS_H
#define TOPK_ROUNDS_H

#include "core/ranges.h"
#include "topk_mpi.h"

enum {
  TOPK_MAX_PARTS = 8,
  TOPK_MAX_SENDERS = 2 * TOPK_MAX_PARTS - 1,
  TOPK_MAX_ROUNDS = 11 /* for 2^31 ranks */
};

/* A round as one rank sees it. */
typedef struct topk_round {
  int parts;
  int own_part;
  topk_range selections[TOPK_MAX_PARTS];
  int receivers[TOPK_MAX_PARTS]; /* of this rank's records; itself for its own part */
  int sender_count;
  int senders[TOPK_MAX_SENDERS]; /* of its part's records, in the order of merging; itself too */
  int collector;                 /* the rank that needs all the round's outputs, or TOPK_MPI_ALL */
} topk_round;

/* Fills in a rank's rounds, and returns how many there are. */
int topk_plan_rounds(int rank, int ranks, int root, int64_t selections,
                     topk_round rounds[TOPK_MAX_ROUNDS]);

#endif
