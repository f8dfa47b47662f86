/* OUTPUT.part as a file: held under a lock, read and written at offsets, and at last renamed. */
#ifndef TOPK_JOB_PART_H
#define TOPK_JOB_PART_H

#include <limits.h>

#include "job/options.h"

typedef struct job_part {
  const job_options *options;
  char path[PATH_MAX];
  bool is_held;
  int descriptor;
  int64_t needed_bytes; /* what the file must grow to, as far as is known */
  int64_t unsent_bytes; /* written, but not yet on their way to the disk */
  bool is_worthless;    /* it holds no progress, so releasing removes it */
  bool has_failed;      /* what was written since the last sync is in doubt */
} job_part;

/* Touches no file. */
bool part_name(job_part *part, const job_options *options, topk_message *error);

/* Opens or creates the file, and leaves its content as it is. Refuses one that a job holds,
 * with --resume only after a few seconds. */
bool part_hold(job_part *part, topk_message *error);
void part_release(job_part *part);

/* Checks that the path still leads to the file that is held. */
bool part_check_name(const job_part *part, topk_message *error);

/* Refuses a file that has another name too, and so must not be emptied. */
bool part_check_unshared(const job_part *part, topk_message *error);

/* Empties the file, for a new start, and makes it as private as the OUTPUT that it will replace. */
bool part_clear(job_part *part, topk_message *error);

/* Takes the disk space now, where the file system can, so that a job that cannot fit ends now. */
bool part_reserve(job_part *part, int64_t bytes, topk_message *error);

bool part_write(job_part *part, int64_t offset, const void *data, int64_t bytes,
                topk_message *error);
bool part_sync(job_part *part, topk_message *error);

/* Counts bytes just written, and now and then starts the disk on all. It then works while the job
 * does, and a sync has little left to wait for. */
void part_write_behind(job_part *part, int64_t bytes);

/* Bytes past the end read as zeros. */
bool part_read(const job_part *part, int64_t offset, void *data, int64_t bytes,
               topk_message *error);

/* Adds the checksum of a range of the file to `sum`. */
bool part_add_checksum(const job_part *part, int64_t offset, int64_t bytes, uint64_t *sum,
                       topk_message *error);

/* Makes the file OUTPUT, durably, with the permissions of the one that it replaces. */
bool part_publish(job_part *part, topk_message *error);

/* Reports a failed write. Yields false. */
bool part_fail(job_part *part, const char *cause, topk_message *error);

#endif
