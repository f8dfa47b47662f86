#include "journal.h"

#include "checksum.h"
#include "hash.h"

/* The last character numbers the layout of marks and records. */
static const char MAGIC[8] = "topkjrn2";

static int64_t whole_pages(int64_t bytes) {
  return topk_ceil_div(bytes, JOURNAL_PAGE) * JOURNAL_PAGE;
}

job_journal journal_after(job_part *part, int64_t end) {
  return (job_journal){.part = part, .start = whole_pages(end - JOURNAL_SPARE_BYTES)};
}

static int64_t mark_offset(const job_journal *journal, int64_t place) {
  return journal->start + place * JOURNAL_PAGE;
}

int64_t journal_end(const job_journal *journal) { return mark_offset(journal, 2); }

static uint64_t checksum_of(const journal_mark *mark) {
  return hash_of(mark, offsetof(journal_mark, checksum));
}

bool journal_read_latest(job_journal *journal, job_fault *fault) {
  for (int place = 0; place < 2; place++) {
    journal_mark mark;
    if (!part_read(journal->part, mark_offset(journal, place), &mark, sizeof mark, fault))
      return false;
    if (memcmp(mark.magic, MAGIC, sizeof MAGIC) != 0 || mark.checksum != checksum_of(&mark)) {
      journal->has_damaged_mark |= mark.magic[0] || mark.sequence;
      journal->is_other_version |=
          memcmp(mark.magic, MAGIC, sizeof MAGIC - 1) == 0 && mark.magic[7] != MAGIC[7];
    } else if (mark.sequence > journal->latest.sequence) {
      journal->latest = mark;
    }
  }
  return true;
}

bool journal_commit(job_journal *journal, const job_progress *progress, const void *records,
                    job_fault *fault) {
  const journal_mark *latest = &journal->latest;
  journal_mark mark = {.sequence = latest->sequence + 1,
                       .progress = *progress,
                       .record_offset = journal_end(journal)};
  /* The latest mark's records must outlast this commit. */
  if (latest->progress.record_bytes &&
      mark.record_offset + progress->record_bytes > latest->record_offset)
    mark.record_offset = whole_pages(latest->record_offset + latest->progress.record_bytes);
  mark.record_checksum = checksum_at(mark.record_offset, records, progress->record_bytes);
  memcpy(mark.magic, MAGIC, sizeof MAGIC);
  mark.checksum = checksum_of(&mark);
  job_part *part = journal->part;
  if (!part_write(part, mark.record_offset, records, progress->record_bytes, fault) ||
      !part_sync(part, fault) ||
      !part_write(part, mark_offset(journal, mark.sequence % 2), &mark, sizeof mark, fault) ||
      !part_sync(part, fault))
    return false;
  journal->latest = mark;
  part->is_worthless = false;
  return true;
}
