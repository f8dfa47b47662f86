/* The main thread's loop: it keeps the crew supplied with shares, and gathers round after round
 * while the crew works on later ones. */
#ifndef TOPK_JOB_PIPELINE_H
#define TOPK_JOB_PIPELINE_H

#include "crew.h"
#include "store.h"

typedef struct pipeline_account {
  job_times times;
  const char *kernel;
  double start;          /* of the first read */
  double seconds;        /* from then until OUTPUT is complete and synced */
  double start_fraction; /* of the job that was done before; rank 0 alone knows it */
} pipeline_account;

/* Collective. Gives TEAM_READY when OUTPUT is complete. After TEAM_STOPPED, and after any
 * failure but the store's own, the progress is committed. */
team_state pipeline_run(const job_plan *plan, const job_team *team, const job_device *device,
                        job_store *store, pipeline_account *account, job_fault *fault);

#endif
