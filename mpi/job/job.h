/* A whole job, from its options to its exit status. */
#ifndef TOPK_JOB_JOB_H
#define TOPK_JOB_JOB_H

#include "options.h"
#include "team.h"

/* Collective. Gives TEAM_READY when OUTPUT is complete, or else every rank has the same fault. */
team_state job_run(const job_options *options, const job_team *team, job_fault *fault);

int job_exit_status(team_state state, const job_fault *fault);

#endif
