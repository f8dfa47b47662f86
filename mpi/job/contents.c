#include "contents.h"

#include "checksum.h"
#include "layout.h"

/* Shorter runs share their pages with later batches, so the disk would take each many times. */
enum { LONG_RUN_BYTES = 16 << 10 };

/* Adds the checksum of a box of rows, which it writes from a parcel or, given none, reads. */
static bool transfer(const job_contents *contents, const topk_box *rows, const job_totals *parcel,
                     uint64_t *sum, job_fault *fault) {
  const job_problem *problem = contents->problem;
  job_part *part = contents->journal->part;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t size = parcel_element_size(problem, field);
    if (size == 0)
      continue;
    const topk_box whole = layout_box(problem, field, &problem->region);
    const topk_box box = layout_box(problem, field, rows);
    const box_runs runs = box_runs_of(problem->rank, &whole, &box);
    const int64_t bytes = runs.length * size;
    const char *from =
        parcel ? (const char *)parcel + parcel_offset(problem, parcel->rows, field) : NULL;
    for (int64_t run = 0; run < runs.count; run++) {
      const int64_t offset = contents->facts->offsets[field] + box_run_offset(&runs, run) * size;
      if (from)
        *sum += checksum_at(offset, from + run * bytes, bytes);
      if (from ? !part_write(part, offset, from + run * bytes, bytes, fault)
               : !part_add_checksum(part, offset, bytes, sum, fault))
        return false;
    }
    if (from && (runs.count == 1 || bytes >= LONG_RUN_BYTES))
      part_write_behind(part, runs.count * bytes);
  }
  return true;
}

bool contents_write(const job_contents *contents, const topk_box *batch, const void *parcel,
                    uint64_t *sum, job_fault *fault) {
  return transfer(contents, batch, parcel, sum, fault);
}

bool contents_add_header(const job_contents *contents, uint64_t *sum, job_fault *fault) {
  const job_journal *journal = contents->journal;
  for (int64_t at = 0; at < journal->start;) {
    int64_t next = journal->start, skipped = 0;
    for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
      const int64_t offset = contents->facts->offsets[field];
      const int64_t bytes = layout_bytes(contents->problem, field);
      if (bytes > 0 && offset >= at && offset < next) {
        next = offset;
        skipped = bytes;
      }
    }
    if (!part_add_checksum(journal->part, at, next - at, sum, fault))
      return false;
    at = next + skipped;
  }
  return true;
}

bool contents_verify(const job_contents *contents, bool *is_intact, job_fault *fault) {
  const journal_mark *mark = &contents->journal->latest;
  const job_progress *progress = &mark->progress;
  const cell_grid grid = plan_selection_grid(contents->problem, &progress->origin);
  const int64_t finished = progress->origin.position.batch;
  uint64_t header = 0, records = 0, rows = 0;
  if (!contents_add_header(contents, &header, fault) ||
      !part_add_checksum(contents->journal->part, mark->record_offset, progress->record_bytes,
                         &records, fault))
    return false;
  /* After the last row, the job itself changes the header. */
  *is_intact = (header == progress->header_checksum || finished == grid.cells) &&
               records == mark->record_checksum && finished <= grid.cells;
  for (int64_t cell = 0; *is_intact && cell < finished;) {
    topk_box box;
    cell += grid_take_before(&grid, cell, finished, finished, &box);
    if (!transfer(contents, &box, NULL, &rows, fault))
      return false;
  }
  *is_intact = *is_intact && rows == progress->row_checksum;
  return true;
}
