/* The job's MPI ranks, and how they agree on going on. An MPI error ends every rank. */
#ifndef TOPK_BASE_RANKS_H
#define TOPK_BASE_RANKS_H

#include <mpi.h>

#include "say.h"

enum { HOST_NAME_SIZE = 128, CORE_LIST_SIZE = 256, JOB_TAG = 2 };

typedef struct job_ranks {
  MPI_Comm comm;
  int rank;
  int count;
  int host_rank; /* among the ranks on this host */
  int host_count;
  int first_on_host; /* the lowest rank of this host, which names it where names may repeat */
  char host[HOST_NAME_SIZE];
  char cores[CORE_LIST_SIZE]; /* that this rank may use, as "0-3,8" */
  int threads;                /* those cores, divided among the ranks that may use them too */
  bool is_confined;           /* to one core, while the launcher has cores that no rank uses */
} job_ranks;

/* From best to worst. A refusal is of options or input, before the work starts. */
typedef enum job_state { JOB_READY, JOB_BUSY, JOB_STOPPED, JOB_REFUSED, JOB_FAILED } job_state;

/* Begins the message with this rank's number and host, if there are other ranks. */
void ranks_blame(const job_ranks *ranks, topk_message *error);

/* The rest are collective. */

job_ranks ranks_of(MPI_Comm comm);

/* Returns the worst of the ranks' states. After a refusal or a failure, every rank has the message
 * of the first that met it. The request, unless NULL, becomes the largest of any rank. */
job_state ranks_vote(const job_ranks *ranks, job_state state, int *request, topk_message *error);

/* Votes on a step that is done, or else has failed. */
static inline job_state ranks_agree(const job_ranks *ranks, bool ok, topk_message *error) {
  return ranks_vote(ranks, ok ? JOB_READY : JOB_FAILED, NULL, error);
}

int64_t ranks_maximum(const job_ranks *ranks, int64_t value);

/* Returns the sum on rank 0. */
int64_t ranks_sum(const job_ranks *ranks, int64_t value);

/* Sets each bit that is set on any rank. */
void ranks_unite_bits(const job_ranks *ranks, unsigned char *bytes, int64_t count);

/* Gives every rank rank 0's bytes. */
void ranks_broadcast(const job_ranks *ranks, void *data, size_t bytes);

/* Copies one rank's bytes to rank 0. Returns whether this is rank 0. */
bool ranks_pass(const job_ranks *ranks, int from, const void *own, void *received, size_t bytes);

#endif
