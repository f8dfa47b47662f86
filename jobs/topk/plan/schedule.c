#include "schedule.h"

int64_t plan_batch(const job_plan *plan, int64_t grain, topk_box *batch) {
  *batch = (topk_box){0};
  return grain < plan->row_grid.boxes ? grid_take(&plan->row_grid, grain, plan->batch_grains, batch)
                                      : 0;
}

/* The grains of columns in a collective round, on all ranks together. */
static int64_t round_grains(const job_plan *plan, job_position round) {
  return topk_min(plan->column_grid.boxes - round.column,
                  plan->tile_grains * plan->resources.ranks);
}

/* Each band's rows are consecutive in the batch, as are its records. */
static box_grid bands_of(const job_plan *plan, const topk_box *batch) {
  const job_problem *problem = plan->problem;
  topk_box band = problem_with_length(problem, batch, 1);
  shape_limit(problem->dimensions, band.count, plan->band_rows);
  for (int d = 0; d < problem->dimensions; d++)
    if (is_axis(problem, d) || band.count[d] == batch->count[d])
      band.count[d] = problem->shape[d];
  return grid_of(problem->dimensions, batch, band.count);
}

job_assignment plan_assignment(const job_plan *plan, job_position round, int rank) {
  topk_box batch = {0};
  for (int dealt = 0; dealt <= (plan->is_collective ? 0 : rank); dealt++)
    round.batch += plan_batch(plan, round.batch, &batch);
  job_assignment assignment = {bands_of(plan, &batch), 0, plan->column_grid.boxes};
  if (plan->is_collective) {
    const int64_t each = round_grains(plan, round) / plan->resources.ranks;
    const int64_t over = round_grains(plan, round) % plan->resources.ranks;
    assignment.first_grain = round.column + rank * each + topk_min(rank, over);
    assignment.end_grain = assignment.first_grain + each + (rank < over);
  }
  return assignment;
}

int64_t plan_tile(const job_plan *plan, const job_assignment *assignment, const topk_box *band,
                  int64_t grain, topk_box *tile) {
  const int64_t grains =
      grid_take_before(&plan->column_grid, grain, assignment->end_grain, plan->tile_grains, tile);
  *tile = box_intersection(plan->problem->dimensions, band, tile);
  return grains;
}

job_position plan_next_round(const job_plan *plan, job_position round) {
  if (plan->is_collective) {
    round.column = (round.column + round_grains(plan, round)) % plan->column_grid.boxes;
    if (round.column > 0)
      return round;
  }
  topk_box batch;
  for (int dealt = 0; dealt < (plan->is_collective ? 1 : plan->resources.ranks); dealt++)
    round.batch += plan_batch(plan, round.batch, &batch);
  return round;
}
