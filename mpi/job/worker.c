#include "worker.h"

#include "clock.h"

bool worker_open(job_worker *worker, const job_plan *plan, const job_weights *weights, int device,
                 int threads, topk_message *error) {
  *worker = (job_worker){.plan = plan};
  const topk_status status = topk_create_for_thread(&worker->context, device);
  topk_context *context = worker->context;
  return succeeded(status, context, error) &&
         succeeded(topk_set_memory(context, plan->scratch_bytes), context, error) &&
         succeeded(topk_set_threads(context, threads), context, error) &&
         targets_open(&worker->targets, plan->problem, plan->band_selections, error) &&
         source_of(plan->problem)->open(&worker->source, plan, weights, context, error);
}

void worker_close(job_worker *worker) {
  if (worker->source) {
    topk_synchronize(worker->context);
    source_of(worker->plan->problem)->close(worker->source);
  }
  targets_close(&worker->targets);
  topk_partial_destroy(worker->partial);
  topk_destroy(worker->context);
}

/* Adds each of a band's tiles or, given room for values, looks up the targets in each. */
static bool visit_tiles(job_worker *worker, const job_assignment *assignment, const topk_box *band,
                        void *values, topk_message *error) {
  const job_plan *plan = worker->plan;
  const source_kind *kind = source_of(plan->problem);
  for (int64_t cell = assignment->first_cell; cell < assignment->end_cell;) {
    topk_box tile;
    cell += plan_tile(plan, assignment, band, cell, plan->tile_cells, &tile);
    if (!(values ? kind->look_up(worker->source, &tile, worker->targets.indices, values, error)
                 : kind->add(worker->source, &tile, worker->partial, error)))
      return false;
    const int64_t elements = product(tile.count, 0, plan->problem->dimensions);
    if (!values && elements > worker->largest_tile) {
      worker->largest_tile = elements;
      worker->kernel = topk_kernel_name(worker->context);
    }
  }
  return true;
}

static bool do_band(job_worker *worker, const job_round *round, const topk_box *band,
                    topk_message *error) {
  const job_plan *plan = worker->plan;
  const job_problem *problem = plan->problem;
  const topk_query *query = &problem->query;
  const job_assignment *assignment = &round->assignment;
  topk_context *context = worker->context;
  const topk_box batch = problem_with_length(problem, &assignment->bands.region, 1);
  const int64_t first =
      box_offset(problem->dimensions, &batch, problem_with_length(problem, band, 1).start);
  const box_sides sides = problem_sides(problem, band);
  char *values = plan->looks_up
                     ? round->target_values + first * topk_type_size(topk_real_type(query->type))
                     : NULL;
  if (!targets_read(&worker->targets, band, error))
    return false;
  if (values && (round->only_looks_up || !plan->is_collective) &&
      !visit_tiles(worker, assignment, band, values, error))
    return false;
  if (round->only_looks_up)
    return true;
  const topk_records records = {.memory = round->records + first * topk_record_size(query),
                                .rows = sides.rows,
                                .inner = sides.inner,
                                .is_blank = round->is_first,
                                .targets = worker->targets.indices,
                                .target_values = values};
  if (!succeeded(topk_partial_attach(context, &worker->partial, query, &records), context, error) ||
      !visit_tiles(worker, assignment, band, NULL, error))
    return false;
  return assignment->first_cell < assignment->end_cell || !round->is_first ||
         succeeded(topk_partial_reset(worker->partial), context, error);
}

static bool finish_query(job_worker *worker, const job_round *round, const topk_query *query,
                         topk_output output, topk_message *error) {
  const job_problem *problem = worker->plan->problem;
  topk_context *context = worker->context;
  const box_sides sides = problem_sides(problem, &round->results->batch);
  const topk_records records = {.memory = round->records,
                                .rows = sides.rows,
                                .inner = sides.inner,
                                .columns = problem->columns};
  return succeeded(topk_partial_attach(context, &worker->partial, query, &records), context,
                   error) &&
         succeeded(topk_partial_finish(worker->partial, &output), context, error);
}

static bool finish_batch(job_worker *worker, const job_round *round, topk_message *error) {
  const job_problem *problem = worker->plan->problem;
  job_results *results = round->results;
  if (!finish_query(worker, round, &problem->query, results_output(problem, results), error) ||
      (problem->uncut_query.wanted && !finish_query(worker, round, &problem->uncut_query,
                                                    results_uncut_output(problem, results), error)))
    return false;
  results_pack(problem, results);
  return true;
}

static bool fill_cell(job_worker *worker, const job_round *round, int64_t nth,
                      topk_message *error) {
  const job_plan *plan = worker->plan;
  const job_problem *problem = plan->problem;
  const job_assignment *assignment = &round->assignment;
  if (assignment->first_cell == assignment->end_cell)
    return true;
  topk_box tile, cell;
  plan_tile(plan, assignment, &assignment->bands.region, assignment->first_cell, plan->tile_cells,
            &tile);
  plan_tile(plan, assignment, &tile, assignment->first_cell + nth, 1, &cell);
  const int64_t offset = box_offset(problem->dimensions, &tile, cell.start);
  return source_of(problem)->fill(worker->source, &cell,
                                  round->shared_tile + offset * topk_type_size(problem->query.type),
                                  error);
}

/* The main thread has other things to do between bands. */
static bool takes_single_bands(const job_plan *plan) {
  return plan->is_collective || plan_works_on_main(plan);
}

int64_t worker_items(const job_plan *plan, const job_round *round) {
  const job_assignment *assignment = &round->assignment;
  if (plan->shares_tiles)
    return topk_max(assignment->end_cell - assignment->first_cell, 1);
  return takes_single_bands(plan) ? topk_max(assignment->bands.cells, 1) : 1;
}

static bool do_bands(job_worker *worker, const job_round *round, int64_t item,
                     topk_message *error) {
  const cell_grid *bands = &round->assignment.bands;
  const int64_t end = takes_single_bands(worker->plan) ? item + 1 : bands->cells;
  bool ok = true;
  for (int64_t band = item; ok && band < end; band++) {
    topk_box box;
    grid_take(bands, band, 1, &box);
    ok = do_band(worker, round, &box, error);
  }
  if (ok && worker->plan->is_collective)
    ok = succeeded(topk_synchronize(worker->context), worker->context, error);
  else if (ok && end == bands->cells)
    ok = finish_batch(worker, round, error);
  return ok;
}

bool worker_do(job_worker *worker, const job_round *round, int64_t item, topk_message *error) {
  const double start = clock_now();
  const bool ok = round->assignment.bands.cells == 0 ||
                  (worker->plan->shares_tiles ? fill_cell : do_bands)(worker, round, item, error);
  worker->seconds += clock_now() - start;
  return ok;
}
