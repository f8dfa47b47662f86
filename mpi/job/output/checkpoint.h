/* The progress that OUTPUT.part holds: two marks, which are written in turn so that one is always
 * whole, and then the records of a batch that is half done. The marks lie in spare room at the end
 * of HDF5's part of the file, because HDF5 cuts off what follows before it has written the summary.
 */
#ifndef TOPK_JOB_JOURNAL_H
#define TOPK_JOB_JOURNAL_H

#include "parcel.h"
#include "part.h"
#include "plan.h"

enum { JOURNAL_PAGE = 4096, JOURNAL_SPARE_BYTES = 3 * JOURNAL_PAGE };

typedef struct job_progress {
  job_origin origin;
  job_totals totals;
  int64_t record_bytes;     /* 0 between batches */
  uint64_t header_checksum; /* of all before the marks but the datasets' elements */
  uint64_t row_checksum;    /* of the finished rows */
} job_progress;

/* As stored, in the host's byte order. */
typedef struct journal_mark {
  char magic[8];
  int64_t sequence; /* from 1; 0 if there is no mark */
  job_progress progress;
  int64_t record_offset;
  uint64_t record_checksum;
  uint64_t checksum; /* of the mark itself */
} journal_mark;

typedef struct job_journal {
  job_part *part;
  int64_t start;
  journal_mark latest;
  bool has_damaged_mark;
  bool is_other_version;
} job_journal;

/* End is that of HDF5's part, spare room included. */
job_journal journal_after(job_part *part, int64_t end);

/* Where the marks end. */
int64_t journal_end(const job_journal *journal);

bool journal_read_latest(job_journal *journal, job_fault *fault);

/* Syncs the file's data, and only then writes and syncs the mark that covers it. */
bool journal_commit(job_journal *journal, const job_progress *progress, const void *records,
                    job_fault *fault);

#endif
