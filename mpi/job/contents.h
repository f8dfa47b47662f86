/* The bytes of OUTPUT.part that a checkpoint vouches for: writing them, and checking them. */
#ifndef TOPK_JOB_CONTENTS_H
#define TOPK_JOB_CONTENTS_H

#include "hdf5/write/result.h"
#include "journal.h"

typedef struct job_contents {
  const job_problem *problem;
  const topk_result_facts *facts;
  const job_journal *journal;
} job_contents;

/* Writes a batch's rows, and adds their checksum to `sum`. */
bool contents_write(const job_contents *contents, const topk_box *batch, const void *parcel,
                    uint64_t *sum, job_fault *fault);

/* Adds the checksum of HDF5's metadata, which says what the datasets are and where they lie. */
bool contents_add_header(const job_contents *contents, uint64_t *sum, job_fault *fault);

/* Reads back all that the latest mark vouches for. It fails only if reading does. */
bool contents_verify(const job_contents *contents, bool *is_intact, job_fault *fault);

#endif
