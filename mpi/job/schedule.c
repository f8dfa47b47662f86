/* Which batch and which columns a plan gives each rank in each round. */
#include "plan.h"

int64_t plan_batch(const job_plan *plan, int64_t cell, topk_box *batch) {
  *batch = (topk_box){0};
  return cell < plan->selection_grid.cells
             ? grid_take(&plan->selection_grid, cell, plan->batch_cells, batch)
             : 0;
}

/* The column cells of a collective round, on all ranks together. */
static int64_t round_cells(const job_plan *plan, job_position round) {
  return topk_min(plan->column_grid.cells - round.column, plan->tile_cells * plan->resources.ranks);
}

/* Each band's selections are consecutive in the batch, as are its records. */
static cell_grid bands_of(const job_plan *plan, const topk_box *batch) {
  const job_problem *problem = plan->problem;
  topk_box band = problem_with_length(problem, batch, 1);
  shape_limit(problem->dimensions, band.count, plan->band_selections);
  for (int d = 0; d < problem->dimensions; d++)
    if (is_axis(problem, d) || band.count[d] == batch->count[d])
      band.count[d] = problem->shape[d];
  return grid_of(problem->dimensions, batch, band.count);
}

job_assignment plan_assignment(const job_plan *plan, job_position round, int rank) {
  topk_box batch = {0};
  for (int dealt = 0; dealt <= (plan->is_collective ? 0 : rank); dealt++)
    round.batch += plan_batch(plan, round.batch, &batch);
  job_assignment assignment = {bands_of(plan, &batch), 0, plan->column_grid.cells};
  if (plan->is_collective) {
    const int64_t each = round_cells(plan, round) / plan->resources.ranks;
    const int64_t over = round_cells(plan, round) % plan->resources.ranks;
    assignment.first_cell = round.column + rank * each + topk_min(rank, over);
    assignment.end_cell = assignment.first_cell + each + (rank < over);
  }
  return assignment;
}

int64_t plan_tile(const job_plan *plan, const job_assignment *assignment, const topk_box *band,
                  int64_t cell, int64_t most, topk_box *tile) {
  const int64_t cells =
      grid_take_before(&plan->column_grid, cell, assignment->end_cell, most, tile);
  *tile = box_intersection(plan->problem->dimensions, band, tile);
  return cells;
}

job_position plan_next_round(const job_plan *plan, job_position round) {
  if (plan->is_collective) {
    round.column = (round.column + round_cells(plan, round)) % plan->column_grid.cells;
    if (round.column > 0)
      return round;
  }
  topk_box batch;
  for (int dealt = 0; dealt < (plan->is_collective ? 1 : plan->resources.ranks); dealt++)
    round.batch += plan_batch(plan, round.batch, &batch);
  return round;
}
