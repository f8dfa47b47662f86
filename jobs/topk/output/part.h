/* OUTPUT.part as a file: it is held under a lock, read and written at offsets, and at last renamed.
 *
 * Some file systems have no locks, or keep them to one node. So a job that starts afresh makes a
 * new file, and one that resumes without a lock makes a copy. It writes only through its own
 * descriptor, and fails once the name leads elsewhere. */
#ifndef TOPK_OUTPUT_PART_H
#define TOPK_OUTPUT_PART_H

#include <limits.h>

#include "cli/options.h"

typedef struct job_part {
  const job_options *options;
  char path[PATH_MAX];
  char held_path[32]; /* leads HDF5 to the held file, whatever has become of its name */
  bool is_held;
  bool is_locked;
  int descriptor;
  int64_t needed_bytes; /* what the file must grow to, as far as is known */
  int64_t unsent_bytes; /* written, but not yet on their way to the disk */
  bool is_worthless;    /* it holds no progress, so releasing removes it */
  bool has_failed;      /* what was written since the last sync is in doubt */
} job_part;

/* Sets the path, and touches no file. */
bool part_name(job_part *part, const job_options *options, topk_message *error);

/* Opens or creates the file, and leaves its content as it is. If another job holds it, this
 * fails, although with --resume it first waits a few seconds. */
bool part_hold(job_part *part, topk_message *error);
void part_release(job_part *part);

/* Checks that the path still leads to the file that is held. */
bool part_check_name(const job_part *part, topk_message *error);

/* Puts an empty file in the held one's place, as private as the OUTPUT that it will replace. */
bool part_renew(job_part *part, topk_message *error);

/* Puts a copy in the held file's place, unless the lock keeps other jobs from writing to it. */
bool part_make_own(job_part *part, topk_message *error);

/* Takes the disk space now, where the file system can, so that a job that cannot fit ends now. */
bool part_reserve(job_part *part, int64_t bytes, topk_message *error);

bool part_write(job_part *part, int64_t offset, const void *data, int64_t bytes,
                topk_message *error);
bool part_sync(job_part *part, topk_message *error);

/* Counts bytes just written, and now and then starts sending them to the disk. The disk then works
 * while the job does, and a sync has little left to wait for. */
void part_write_behind(job_part *part, int64_t bytes);

/* Bytes past the end read as zeros. */
bool part_read(const job_part *part, int64_t offset, void *data, int64_t bytes,
               topk_message *error);

/* Adds the checksum of a range of the file to `sum`. */
bool part_add_checksum(const job_part *part, int64_t offset, int64_t bytes, uint64_t *sum,
                       topk_message *error);

/* Makes the file OUTPUT, durably, with the permissions of the one that it replaces. */
bool part_publish(job_part *part, topk_message *error);

/* Reports a failed write, and returns false. */
bool part_fail(job_part *part, const char *cause, topk_message *error);

#endif
