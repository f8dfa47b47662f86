#include "contents.h"

#include "checksum.h"
#include "job/coordinates.h"
#include "layout.h"

/* Shorter runs share their pages with later batches, so the disk would take each many times. */
enum { LONG_RUN_BYTES = 16 << 10 };

enum { INDICES = 0, AT_BLOCK = 1 << 14, BLOCK_BYTES = 1 << 20 };

/* In blocks, so that the disk takes one while the next is summed. An at_ output is made from the
 * indices on the way. */
static bool write_run(const job_contents *contents, int field, int64_t offset, const char *from,
                      int64_t count, bool writes_behind, uint64_t *sum, topk_message *error) {
  const job_problem *problem = contents->problem;
  job_part *part = contents->checkpoints->part;
  const int64_t size = layout_element_size(problem, field);
  const bool is_at = field >= TOPK_FIRST_AT;
  char made[8 * AT_BLOCK];
  for (int64_t done = 0, length; done < count; done += length, offset += length * size) {
    length = topk_min(count - done, is_at ? AT_BLOCK : BLOCK_BYTES / size);
    if (is_at)
      coordinates_look_up(problem, field - TOPK_FIRST_AT,
                          from + done * results_element_size(problem, INDICES), length, made);
    const char *block = is_at ? made : from + done * size;
    *sum += checksum_at(offset, block, length * size);
    if (!part_write(part, offset, block, length * size, error))
      return false;
    if (writes_behind)
      part_write_behind(part, length * size);
  }
  return true;
}

static bool transfer_field(const job_contents *contents, int field, const topk_box *rows,
                           const job_results *results, uint64_t *sum, topk_message *error) {
  const job_problem *problem = contents->problem;
  job_part *part = contents->checkpoints->part;
  const topk_box whole = layout_box(problem, field, &problem->region);
  const topk_box held = layout_box(problem, field, results ? &results->batch : rows);
  const topk_box box = layout_box(problem, field, rows);
  const topk_output output = results ? results_output(problem, results) : (topk_output){0};
  const int held_field = field >= TOPK_FIRST_AT ? INDICES : field;
  const char *elements = topk_output_get(&output, held_field);
  const box_runs runs = box_runs_of(problem->dimensions, &whole, &box);
  box_runs in_memory = runs;
  in_memory.whole = &held;
  const int64_t held_size = results_element_size(problem, held_field);
  const int64_t size = layout_element_size(problem, field), bytes = runs.length * size;
  const bool writes_behind = runs.count == 1 || bytes >= LONG_RUN_BYTES;
  for (int64_t run = 0; run < runs.count; run++) {
    const int64_t offset = contents->facts->offsets[field] + box_run_offset(&runs, run) * size;
    const char *from = elements ? elements + box_run_offset(&in_memory, run) * held_size : NULL;
    if (from ? !write_run(contents, field, offset, from, runs.length, writes_behind, sum, error)
             : !part_add_checksum(part, offset, bytes, sum, error))
      return false;
  }
  return true;
}

bool contents_transfer(const job_contents *contents, const cell_grid *grid, int64_t first,
                       int64_t end, const job_results *results, uint64_t *sum,
                       topk_message *error) {
  while (first < end) {
    topk_box rows;
    first += grid_take_before(grid, first, end, end, &rows);
    for (int field = 0; field < TOPK_FIELD_COUNT; field++)
      if (layout_element_size(contents->problem, field) &&
          !transfer_field(contents, field, &rows, results, sum, error))
        return false;
  }
  return true;
}

bool contents_add_header(const job_contents *contents, uint64_t *sum, topk_message *error) {
  const job_checkpoints *checkpoints = contents->checkpoints;
  for (int64_t at = 0; at < checkpoints->start;) {
    int64_t next = checkpoints->start, skipped = 0;
    for (int field = 0; field < TOPK_FIELD_COUNT; field++) {
      const int64_t offset = contents->facts->offsets[field];
      const int64_t bytes = layout_bytes(contents->problem, field);
      if (bytes > 0 && offset >= at && offset < next) {
        next = offset;
        skipped = bytes;
      }
    }
    if (!part_add_checksum(checkpoints->part, at, next - at, sum, error))
      return false;
    at = next + skipped;
  }
  return true;
}

bool contents_verify(const job_contents *contents, bool *is_intact, topk_message *error) {
  const job_checkpoint *latest = &contents->checkpoints->latest;
  const job_progress *progress = &latest->progress;
  const cell_grid grid = plan_selection_grid(contents->problem, &progress->origin);
  const int64_t finished = progress->origin.position.batch;
  uint64_t header = 0, rows = 0;
  if (!contents_add_header(contents, &header, error) ||
      !checkpoints_verify_records(contents->checkpoints, is_intact, error))
    return false;
  /* After the last row, the job itself changes the header. */
  *is_intact &=
      (header == progress->header_checksum || finished == grid.cells) && finished <= grid.cells;
  if (*is_intact && !contents_transfer(contents, &grid, 0, finished, NULL, &rows, error))
    return false;
  *is_intact = *is_intact && rows == progress->row_checksum;
  return true;
}
