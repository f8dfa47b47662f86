#include "worker.h"

#include "base/clock.h"

bool worker_open(job_worker *worker, const job_plan *plan, const job_weights *weights, int device,
                 int threads, topk_message *error) {
  *worker = (job_worker){.plan = plan};
  const topk_status status = topk_create_for_thread(&worker->context, device);
  topk_context *context = worker->context;
  return succeeded(status, context, error) &&
         succeeded(topk_set_memory(context, plan->scratch_bytes), context, error) &&
         succeeded(topk_set_threads(context, threads), context, error) &&
         targets_open(&worker->targets, plan->problem, plan->band_rows, error) &&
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
  for (int64_t grain = assignment->first_grain; grain < assignment->end_grain;) {
    topk_box tile;
    grain += plan_tile(plan, assignment, band, grain, &tile);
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

static bool do_band(job_worker *worker, job_round *round, const topk_box *band,
                    topk_message *error) {
  const job_plan *plan = worker->plan;
  const job_problem *problem = plan->problem;
  const job_assignment *assignment = &round->assignment;
  topk_context *context = worker->context;
  const topk_box batch = problem_with_length(problem, &assignment->bands.region, 1);
  const int64_t first =
      box_offset(problem->dimensions, &batch, problem_with_length(problem, band, 1).start);
  char *values = plan->looks_up
                     ? round->target_values + first * topk_type_size(topk_real_type(problem->type))
                     : NULL;
  if (!targets_read(&worker->targets, band, error))
    return false;
  if (values && (round->only_looks_up || !plan->is_collective) &&
      !visit_tiles(worker, assignment, band, values, error))
    return false;
  if (round->only_looks_up)
    return true;
  const topk_records records = {.memory = round->records + first * problem->record_bytes,
                                .is_blank = round->is_first,
                                .targets = worker->targets.indices,
                                .target_values = values};
  if (!problem_attach(problem, context, band, &records, &worker->partial, error) ||
      !visit_tiles(worker, assignment, band, NULL, error))
    return false;
  round->masked_nans += worker->source->masked_nans;
  worker->source->masked_nans = 0;
  return assignment->first_grain < assignment->end_grain || !round->is_first ||
         succeeded(topk_partial_reset(worker->partial), context, error);
}

static bool finish_batch(job_worker *worker, const job_round *round, topk_message *error) {
  const job_problem *problem = worker->plan->problem;
  job_results *results = round->results;
  const topk_records records = {.memory = round->records, .columns = problem->columns};
  const topk_output output =
      results_begin(problem, results, round->target_values, round->masked_nans);
  return problem_attach(problem, worker->context, &results->batch, &records, &worker->partial,
                        error) &&
         succeeded(topk_partial_finish(worker->partial, &output), worker->context, error) &&
         results_pack(problem, results, error);
}

int64_t worker_items(const job_plan *plan, const job_round *round) {
  return plan->is_collective ? topk_max(round->assignment.bands.boxes, 1) : 1;
}

static bool do_bands(job_worker *worker, job_round *round, int64_t item, topk_message *error) {
  const box_grid *bands = &round->assignment.bands;
  const bool is_collective = worker->plan->is_collective;
  for (int64_t band = item; band < (is_collective ? item + 1 : bands->boxes); band++) {
    topk_box box;
    grid_take(bands, band, 1, &box);
    if (!do_band(worker, round, &box, error))
      return false;
  }
  return is_collective ? succeeded(topk_synchronize(worker->context), worker->context, error)
                       : finish_batch(worker, round, error);
}

bool worker_do(job_worker *worker, job_round *round, int64_t item, topk_message *error) {
  const double start = clock_now();
  const bool ok = round->assignment.bands.boxes == 0 || do_bands(worker, round, item, error);
  worker->seconds += clock_now() - start;
  return ok;
}
