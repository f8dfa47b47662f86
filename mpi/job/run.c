#include "pipeline.h"

#include <stdlib.h>

#include "gather.h"
#include "meter.h"
#include "signals.h"

typedef struct job_pipeline {
  const job_plan *plan;
  const job_team *team;
  job_store *store;
  job_crew *crew;
  job_gather gather;
  uint64_t *window; /* x at the targets, a batch after a batch */
  job_meter meter;
  double committed_at;
  job_fault *fault;
} job_pipeline;

static bool commit(job_pipeline *pipeline, job_fault *fault) {
  const double start = clock_now();
  const bool ok = store_commit(pipeline->store, pipeline->gather.carried, fault);
  pipeline->committed_at = clock_now();
  pipeline->gather.times.write += pipeline->committed_at - start;
  return ok;
}

/* What rank 0 does by the clock. */
static bool keep_time(job_pipeline *pipeline) {
  meter_update(&pipeline->meter, &pipeline->store->progress);
  return clock_now() - pipeline->committed_at <
             pipeline->plan->problem->options->checkpoint_seconds ||
         commit(pipeline, pipeline->fault);
}

/* Does the rounds from a position up to a batch. Ranks vote before each exchange, and while they
 * wait, so that one's failure or signal soon reaches all. */
static team_state run_rounds(job_pipeline *pipeline, job_position position, int64_t end,
                             bool looks_up) {
  const job_plan *plan = pipeline->plan;
  const job_team *team = pipeline->team;
  job_position ahead = position;
  uint64_t *values = pipeline->window;
  bool ok = true;
  while (position.batch < end) {
    while (ahead.batch < end && crew_has_room(pipeline->crew)) {
      job_share share = schedule_share(plan, ahead, team->rank);
      share.looks_up = looks_up;
      share.target_values = values;
      crew_issue(pipeline->crew, &share);
      ahead = schedule_next(plan, ahead);
      if (values && ahead.column == 0)
        values += plan->batch_selections;
    }
    void *result = NULL;
    team_state state = ok ? crew_await(pipeline->crew, &result, pipeline->fault) : TEAM_FAILED;
    if (state != TEAM_FAILED && signals_ask_to_stop())
      state = TEAM_STOPPED;
    state = team_vote(team, state, pipeline->fault);
    if (state >= TEAM_STOPPED)
      return state;
    if (state == TEAM_READY) {
      ok = looks_up || gather_round(&pipeline->gather, position, result, pipeline->fault);
      crew_retire(pipeline->crew);
      position = schedule_next(plan, position);
    }
    ok = ok && (team->rank != 0 || keep_time(pipeline));
  }
  return team_vote(team, ok ? TEAM_READY : TEAM_FAILED, pipeline->fault);
}

/* Each rank looks up the targets in its own columns, and then all know all, and can select. */
static team_state run_window(job_pipeline *pipeline, job_position *position) {
  const job_plan *plan = pipeline->plan;
  const job_position start = *position;
  int64_t count = 0;
  for (int64_t i = 0; i < plan->window && !schedule_is_done(plan, *position); i++) {
    job_share share;
    *position = (job_position){position->batch + schedule_batch(plan, position->batch, &share), 0};
    count += plan->batch_selections;
  }
  memset(pipeline->window, 0, (size_t)count * sizeof *pipeline->window);
  const team_state state =
      run_rounds(pipeline, (job_position){start.batch, 0}, position->batch, true);
  if (state != TEAM_READY)
    return state;
  team_unite_bits(pipeline->team, pipeline->window, count);
  return run_rounds(pipeline, start, position->batch, false);
}

static team_state run_all(job_pipeline *pipeline) {
  const job_plan *plan = pipeline->plan;
  job_position position = plan->origin.position;
  if (!plan->window)
    return run_rounds(pipeline, position, plan->selection_grid.cells, false);
  team_state state = TEAM_READY;
  while (state == TEAM_READY && !schedule_is_done(plan, position))
    state = run_window(pipeline, &position);
  return state;
}

static bool prepare(job_pipeline *pipeline, const job_device *device) {
  const job_plan *plan = pipeline->plan;
  const job_problem *problem = plan->problem;
  for (int id = 0; id < SOURCE_COUNT; id++)
    if (problem->sources[id].dataset)
      topk_dataset_set_cache(problem->sources[id].dataset,
                             buffers_cache_bytes(problem, (source_id)id, plan->means.memory));
  pipeline->window = plan->window ? malloc((size_t)buffers_window_bytes(plan)) : NULL;
  if (plan->window && !pipeline->window)
    return OUT_OF_MEMORY(pipeline->fault);
  return gather_open(&pipeline->gather, plan, pipeline->team, pipeline->store, pipeline->fault) &&
         crew_start(&pipeline->crew, plan, device, pipeline->fault);
}

/* Saves what was done before a stop or a failure. The first fault is the one to report. */
static team_state salvage(job_pipeline *pipeline, team_state state) {
  job_fault second = {0};
  const job_position position = pipeline->store->progress.origin.position;
  const bool saves = pipeline->team->rank == 0 && !pipeline->store->part.has_failed &&
                     (state == TEAM_STOPPED || position.batch > 0 || position.column > 0);
  const bool ok = !saves || commit(pipeline, state == TEAM_STOPPED ? pipeline->fault : &second);
  if (state == TEAM_FAILED)
    return state;
  return team_vote(pipeline->team, ok ? TEAM_STOPPED : TEAM_FAILED, pipeline->fault);
}

static team_state finish(job_pipeline *pipeline) {
  const double start = clock_now();
  const bool ok = pipeline->team->rank != 0 || store_finish(pipeline->store, pipeline->fault);
  pipeline->gather.times.write += clock_now() - start;
  return team_vote(pipeline->team, ok ? TEAM_READY : TEAM_FAILED, pipeline->fault);
}

team_state pipeline_run(const job_plan *plan, const job_team *team, const job_device *device,
                        job_store *store, pipeline_account *account, job_fault *fault) {
  job_pipeline pipeline = {.plan = plan, .team = team, .store = store, .fault = fault};
  team_state state = TEAM_FAILED;
  if (team_agree(team, prepare(&pipeline, device), fault) &&
      team_agree(team, team->rank != 0 || store_begin(store, plan, pipeline.gather.carried, fault),
                 fault)) {
    pipeline.meter = meter_start(plan, &store->progress);
    pipeline.committed_at = pipeline.meter.start;
    state = run_all(&pipeline);
    account->start_fraction = pipeline.meter.start_fraction;
    meter_erase(&pipeline.meter);
    state = state == TEAM_READY ? finish(&pipeline) : salvage(&pipeline, state);
    account->start = pipeline.meter.start;
    account->seconds = clock_now() - account->start;
  }
  const crew_account crew = crew_end(pipeline.crew);
  account->kernel = crew.kernel;
  account->times = crew.times;
  account->times.merge = pipeline.gather.times.merge;
  account->times.write = pipeline.gather.times.write;
  gather_close(&pipeline.gather);
  free(pipeline.window);
  return state;
}
