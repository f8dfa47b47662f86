/* Everything that decides a job's results, as lines of text, and its hash: the fingerprint. */
#ifndef TOPK_JOB_FINGERPRINT_H
#define TOPK_JOB_FINGERPRINT_H

#include "hdf5/write/result.h"
#include "job/problem.h"

typedef struct job_fingerprint {
  char settings[TOPK_SETTINGS_SIZE]; /* lines of "name: value" */
  char digits[TOPK_FINGERPRINT_SIZE];
} job_fingerprint;

/* Reads a few samples of the input. */
bool fingerprint_take(job_fingerprint *fingerprint, const job_problem *problem,
                      topk_message *error);

/* What differs between two jobs' settings, as "-k was 10 and is now 11". */
topk_message fingerprint_difference(const char *was, const char *is);

#endif
