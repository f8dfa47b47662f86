/* Compares what a stored result was made from with this job's options and inputs. */
#ifndef TOPK_OUTPUT_PROVENANCE_H
#define TOPK_OUTPUT_PROVENANCE_H

#include "fingerprint.h"

typedef struct job_provenance {
  topk_message changes;       /* It is empty if the file is this job's result, or is no result. */
  bool differs_only_in_files; /* The changes are those that --trust-inputs would ignore. */
  bool has_same_first_input;
  topk_message first_input; /* of the stored result */
} job_provenance;

/* Takes any regular file, as topk_result_inspect does, and gives its facts too. */
bool provenance_inspect(job_provenance *found, topk_result_facts *facts, const char *path,
                        const job_problem *problem, const job_fingerprint *fingerprint,
                        topk_message *error);

#endif
