/* A model of what a collective call on the CPU adds to the local selection. */
#ifndef TOPK_BENCH_MODEL_H
#define TOPK_BENCH_MODEL_H

#include "topk_mpi.h"

/* Microseconds, each with all ranks at it at once. */
typedef struct model_costs {
  double hop;     /* of a short message, from rank to rank */
  double message; /* for a rank to send one more, or take one more in */
  double byte;    /* of a long message */
  double convert; /* a record, to the format that is sent */
  double merge;   /* of a record, for each one that goes into it */
  double finish;  /* a record */
} model_costs;

/* Collective over an even number of ranks. */
model_costs measure_costs(MPI_Comm comm, int rows, int k);

double model_microseconds(const model_costs *costs, int ranks, int rows, int k);

#endif
