#include "schedule.h"

bool schedule_is_done(const job_plan *plan, job_position position) {
  return position.batch == plan->selection_grid.cells;
}

int64_t schedule_batch(const job_plan *plan, int64_t cell, job_share *share) {
  *share = (job_share){0};
  if (cell == plan->selection_grid.cells)
    return 0;
  const int64_t cells = grid_take(&plan->selection_grid, cell, plan->batch_cells, &share->batch);
  const box_sides sides = problem_sides(plan->problem, &share->batch);
  share->selections = sides.rows * sides.inner;
  share->end_cell = plan->column_grid.cells;
  return cells;
}

/* The column cells of a round whose ranks share one batch. */
static int64_t span_cells(const job_plan *plan, job_position position) {
  const int64_t left = plan->column_grid.cells - position.column;
  return topk_ceil_div(left, topk_ceil_div(left, plan->share_cells * plan->means.ranks));
}

job_share schedule_share(const job_plan *plan, job_position position, int rank) {
  job_share share;
  if (!plan->merges_shares) {
    for (int dealt = 0; dealt <= rank; dealt++)
      position.batch += schedule_batch(plan, position.batch, &share);
    return share;
  }
  schedule_batch(plan, position.batch, &share);
  const int64_t span = span_cells(plan, position);
  const int64_t each = span / plan->means.ranks;
  const int64_t over = span % plan->means.ranks;
  share.first_cell = position.column + rank * each + topk_min(rank, over);
  share.end_cell = share.first_cell + each + (rank < over);
  return share;
}

job_position schedule_next(const job_plan *plan, job_position position) {
  if (plan->merges_shares) {
    position.column += span_cells(plan, position);
    if (position.column < plan->column_grid.cells)
      return position;
    position.column = 0;
  }
  job_share share;
  for (int dealt = 0; dealt < (plan->merges_shares ? 1 : plan->means.ranks); dealt++)
    position.batch += schedule_batch(plan, position.batch, &share);
  return position;
}

int64_t schedule_tile(const job_plan *plan, const job_share *share, int64_t cell, topk_box *tile) {
  topk_box columns;
  const int64_t cells =
      grid_take_before(&plan->column_grid, cell, share->end_cell, plan->tile_cells, &columns);
  *tile = box_intersection(plan->problem->rank, &share->batch, &columns);
  return cells;
}
