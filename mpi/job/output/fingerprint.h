/* Everything that decides a job's results, as lines of text, and its hash: the fingerprint. */
#ifndef TOPK_JOB_IDENTITY_H
#define TOPK_JOB_IDENTITY_H

#include "hdf5/write/result.h"
#include "problem.h"

typedef struct job_identity {
  char settings[TOPK_SETTINGS_SIZE]; /* lines of "name: value" */
  char fingerprint[TOPK_FINGERPRINT_SIZE];
} job_identity;

/* Reads a few samples of the input. */
bool identity_take(job_identity *identity, const job_problem *problem, job_fault *fault);

/* What differs between two jobs' settings, as "-k was 10 and is now 11". */
topk_message identity_difference(const char *was, const char *is);

#endif
