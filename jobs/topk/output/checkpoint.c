#include "checkpoint.h"

#include "base/checksum.h"

/* The last character numbers the layout of checkpoints and records. */
static const char MAGIC[8] = "topkjrn2";

static int64_t whole_pages(int64_t bytes) {
  return topk_ceil_div(bytes, CHECKPOINT_PAGE) * CHECKPOINT_PAGE;
}

job_checkpoints checkpoints_after(job_part *part, int64_t end) {
  return (job_checkpoints){.part = part, .start = whole_pages(end - CHECKPOINT_SPARE_BYTES)};
}

static int64_t offset_of(const job_checkpoints *checkpoints, int64_t place) {
  return checkpoints->start + place * CHECKPOINT_PAGE;
}

int64_t checkpoints_end(const job_checkpoints *checkpoints) { return offset_of(checkpoints, 2); }

static uint64_t checksum_of(const job_checkpoint *stored) {
  return hash_of(stored, offsetof(job_checkpoint, checksum));
}

bool checkpoints_read_latest(job_checkpoints *checkpoints, topk_message *error) {
  for (int place = 0; place < 2; place++) {
    job_checkpoint stored;
    if (!part_read(checkpoints->part, offset_of(checkpoints, place), &stored, sizeof stored, error))
      return false;
    if (memcmp(stored.magic, MAGIC, sizeof MAGIC) != 0 || stored.checksum != checksum_of(&stored))
      checkpoints->has_damaged |= stored.magic[0] || stored.sequence;
    else if (stored.sequence > checkpoints->latest.sequence)
      checkpoints->latest = stored;
  }
  return true;
}

bool checkpoints_verify_records(const job_checkpoints *checkpoints, bool *is_intact,
                                topk_message *error) {
  const job_checkpoint *latest = &checkpoints->latest;
  uint64_t sum = 0;
  const bool ok = part_add_checksum(checkpoints->part, latest->record_offset,
                                    latest->progress.record_bytes, &sum, error);
  *is_intact = sum == latest->record_checksum;
  return ok;
}

/* The latest checkpoint's records must outlast the writing of the next one's. */
static int64_t place_records(const job_checkpoints *checkpoints, int64_t bytes) {
  const job_checkpoint *latest = &checkpoints->latest;
  const int64_t first = checkpoints_end(checkpoints);
  return latest->progress.record_bytes && first + bytes > latest->record_offset
             ? whole_pages(latest->record_offset + latest->progress.record_bytes)
             : first;
}

bool checkpoints_write_records(job_checkpoints *checkpoints, int64_t total, int64_t offset,
                               const void *records, int64_t bytes, topk_message *error) {
  const int64_t place = place_records(checkpoints, total) + offset;
  checkpoints->record_checksum =
      (offset ? checkpoints->record_checksum : 0) + checksum_at(place, records, bytes);
  return (offset > 0 || part_check_name(checkpoints->part, error)) &&
         part_write(checkpoints->part, place, records, bytes, error);
}

bool checkpoints_commit(job_checkpoints *checkpoints, const job_progress *progress,
                        topk_message *error) {
  job_checkpoint next = {.sequence = checkpoints->latest.sequence + 1,
                         .progress = *progress,
                         .record_offset = place_records(checkpoints, progress->record_bytes),
                         .record_checksum =
                             progress->record_bytes ? checkpoints->record_checksum : 0};
  memcpy(next.magic, MAGIC, sizeof MAGIC);
  next.checksum = checksum_of(&next);
  job_part *part = checkpoints->part;
  if (!part_check_name(part, error) || !part_sync(part, error) ||
      !part_write(part, offset_of(checkpoints, next.sequence % 2), &next, sizeof next, error) ||
      !part_sync(part, error))
    return false;
  checkpoints->latest = next;
  part->is_worthless = false;
  return true;
}
