/* The settings text lists everything that decides a job's results, and the fingerprint is its hash.
 *
 * Result files hold both, so the text is part of format 1, and the same job must always give the
 * same bytes. It has these lines of "name: value", in this order:
 *   1. --dataset, and then the input's shape and type;
 *   2. the other options that change results, as options_setting gives them;
 *   3. with --weights, the weights' shape and type;
 *   4. hashes of sampled content of the logits, the bias and the targets, which are 0 for an absent
 *      dataset, and with --weights one of the weights.
 * The places of the samples, and what is hashed of an encoding, are part of the format too. */
#ifndef TOPK_OUTPUT_FINGERPRINT_H
#define TOPK_OUTPUT_FINGERPRINT_H

#include "result.h"
#include "watch.h"

typedef struct job_fingerprint {
  char settings[TOPK_SETTINGS_SIZE];
  char digits[TOPK_FINGERPRINT_SIZE];
  watched_file latest_file; /* It is recorded beside the settings, and is not hashed. */
} job_fingerprint;

/* Makes the settings and the digits, for which it reads a few samples of the input. */
bool fingerprint_take(job_fingerprint *fingerprint, const job_problem *problem,
                      topk_message *error);

/* Says what differs between two settings texts, as in "-k was 10 and is now 11". */
topk_message fingerprint_difference(const char *was, const char *is);

#endif
