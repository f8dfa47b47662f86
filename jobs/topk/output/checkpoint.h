/* The progress that OUTPUT.part holds: two checkpoints, which are written in turn so that one is
 * always whole, and then the records of a batch that is half done. The checkpoints lie in spare
 * room at the end of HDF5's part of the file, because HDF5 cuts off what follows. */
#ifndef TOPK_OUTPUT_CHECKPOINT_H
#define TOPK_OUTPUT_CHECKPOINT_H

#include "part.h"
#include "plan/plan.h"
#include "results.h"

enum { CHECKPOINT_PAGE = 4096, CHECKPOINT_SPARE_BYTES = 3 * CHECKPOINT_PAGE };

typedef struct job_progress {
  job_origin origin;
  job_totals totals;
  int64_t record_bytes;     /* 0 between batches */
  int64_t masked_nans;      /* among the columns that those records have had */
  uint64_t header_checksum; /* of all before the checkpoints but the datasets' elements */
  uint64_t row_checksum;    /* of the finished rows */
} job_progress;

/* A checkpoint is stored as this struct, in the host's byte order. */
typedef struct job_checkpoint {
  char magic[8];
  int64_t sequence; /* from 1; 0 if there is no checkpoint */
  job_progress progress;
  int64_t record_offset;
  uint64_t record_checksum;
  uint64_t checksum; /* of the checkpoint itself */
} job_checkpoint;

typedef struct job_checkpoints {
  job_part *part;
  int64_t start;
  job_checkpoint latest;
  uint64_t record_checksum; /* of the records written for the next checkpoint */
  bool has_damaged;
} job_checkpoints;

/* Places the checkpoints in a file whose HDF5 part, with its spare room, has this end. */
job_checkpoints checkpoints_after(job_part *part, int64_t end);
int64_t checkpoints_end(const job_checkpoints *checkpoints);

bool checkpoints_read_latest(job_checkpoints *checkpoints, topk_message *error);

/* Finds whether the latest checkpoint's records are still as they were written. */
bool checkpoints_verify_records(const job_checkpoints *checkpoints, bool *is_intact,
                                topk_message *error);

/* Writes the next checkpoint's records, of `total` bytes, piece after piece. */
bool checkpoints_write_records(job_checkpoints *checkpoints, int64_t total, int64_t offset,
                               const void *records, int64_t bytes, topk_message *error);

/* Syncs the file's data, and only then writes and syncs the checkpoint that covers it. */
bool checkpoints_commit(job_checkpoints *checkpoints, const job_progress *progress,
                        topk_message *error);

#endif
