/* The job's ranks, and how they agree. Every function here is collective. */
#ifndef TOPK_JOB_TEAM_H
#define TOPK_JOB_TEAM_H

#include <mpi.h>

#include "fault.h"

enum { HOST_NAME_SIZE = 128, CORE_LIST_SIZE = 256, TEAM_TAG = 2 };

typedef struct job_team {
  MPI_Comm comm;
  int rank;
  int ranks;
  double joined_at; /* before MPI started */
  int host_rank;    /* among the ranks on this host */
  char host[HOST_NAME_SIZE];
  char cores[CORE_LIST_SIZE]; /* that this rank may use, as "0-3,8" */
  int core_share;             /* those cores, divided among the ranks that may use them too */
  bool allows_threads;        /* MPI does, beside the one that calls it */
  bool is_confined;           /* to one core, while the launcher has cores that no rank uses */
} job_team;

/* From best to worst. */
typedef enum team_state { TEAM_READY, TEAM_BUSY, TEAM_STOPPED, TEAM_FAILED } team_state;

/* Starts and ends MPI. An MPI error ends every rank. */
void team_join(job_team *team);
void team_leave(void);

/* Makes a team of a communicator's ranks, once MPI has started. */
void team_form(job_team *team, MPI_Comm comm);

/* Returns the worst of the ranks' states. After TEAM_FAILED, every rank holds the fault of the
 * first that failed. */
team_state team_vote(const job_team *team, team_state state, job_fault *fault);

/* Whether every rank is ok, as team_vote. */
static inline bool team_agree(const job_team *team, bool ok, job_fault *fault) {
  return team_vote(team, ok ? TEAM_READY : TEAM_FAILED, fault) == TEAM_READY && ok;
}

int64_t team_maximum(const job_team *team, int64_t value);

/* Gives every rank rank 0's bytes. */
void team_share(const job_team *team, void *data, size_t bytes);

/* Gives every rank the bitwise or of all ranks' words. */
void team_unite_bits(const job_team *team, uint64_t *words, int64_t count);

/* Copies one rank's bytes to rank 0. Returns whether this is rank 0. */
bool team_pass(const job_team *team, int from, const void *own, void *received, size_t bytes);

/* Whether this rank is the first for which the condition holds: the one to say so. */
bool team_is_first(const job_team *team, bool condition);

#endif
