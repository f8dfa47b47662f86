/* A rank's worker threads. They take shares as they come free, and the main thread gets the
 * results back in the order in which it issued the shares. */
#ifndef TOPK_JOB_CREW_H
#define TOPK_JOB_CREW_H

#include "worker.h"

typedef struct job_crew job_crew;

/* What the workers did. Times are the mean over them. */
typedef struct crew_account {
  job_times times;
  const char *kernel; /* of the largest share; NULL if none ran */
} crew_account;

/* Returns once every worker has its buffers. End the crew even on failure. */
bool crew_start(job_crew **crew, const job_plan *plan, const job_device *device, job_fault *fault);

/* Drops unfinished shares, and frees the crew, which may be NULL. */
crew_account crew_end(job_crew *crew);

bool crew_has_room(const job_crew *crew);
void crew_issue(job_crew *crew, const job_share *share);

/* Waits a moment for the oldest share. Gives TEAM_READY with its result, which stays valid until
 * it is retired; TEAM_BUSY; or TEAM_FAILED if any share has. */
team_state crew_await(job_crew *crew, void **result, job_fault *fault);
void crew_retire(job_crew *crew);

#endif
