#include "job.h"

#include <inttypes.h>

#include "arguments.h"
#include "hash.h"
#include "meter.h"
#include "report.h"
#include "say.h"
#include "show.h"

typedef struct job_state {
  const job_team *team;
  job_fault *fault;
  job_problem problem;
  job_identity identity;
  job_store store; /* rank 0's */
  job_device device;
  job_plan plan;
} job_state;

/* Ranks on different hosts may find different files under one name. */
static bool check_same_job(const job_state *job) {
  job_identity first = job->identity;
  team_share(job->team, &first, sizeof first);
  return strcmp(first.fingerprint, job->identity.fingerprint) == 0 ||
         REFUSE(job->fault, "its job differs from rank 0's (%s); give all ranks the same %s",
                identity_difference(first.settings, job->identity.settings).text,
                job->problem.options->input);
}

static bool open_files(job_state *job, const job_options *options) {
  const job_team *team = job->team;
  job_fault *fault = job->fault;
  return team_agree(team,
                    problem_open(&job->problem, options, fault) &&
                        identity_take(&job->identity, &job->problem, fault),
                    fault) &&
         team_agree(team, check_same_job(job), fault) &&
         team_agree(
             team, team->rank != 0 || store_open(&job->store, &job->problem, &job->identity, fault),
             fault);
}

/* Ranks that cut the job differently would wait for each other for ever. */
static bool check_same_plan(const job_state *job) {
  const job_plan *plan = &job->plan;
  const int64_t cuts[] = {plan->merges_shares, plan->batch_cells, plan->share_cells, plan->window};
  const uint64_t own =
      hash_more(hash_of(cuts, sizeof cuts), plan->origin.cell, sizeof plan->origin.cell);
  uint64_t first = own;
  team_share(job->team, &first, sizeof first);
  return own == first || REFUSE(job->fault,
                                "its --memory, its --split or the chunks of %s are not rank 0's; "
                                "give all ranks the same",
                                job->problem.options->input);
}

static bool make_plan(job_state *job) {
  const job_team *team = job->team;
  const job_options *options = job->problem.options;
  job_means means = {.ranks = team->ranks, .memory = options->memory, .split = options->split};
  means.threads = (int)team_maximum(team, job->device.threads);
  means.has_gpu = team_maximum(team, job->device.backend->is_remote);
  job_origin origin = job->store.progress.origin;
  team_share(team, &origin, sizeof origin);
  return team_agree(team, plan_make(&job->plan, &job->problem, &means, &origin, job->fault),
                    job->fault) &&
         team_agree(team, check_same_plan(job), job->fault);
}

static void warn_of_input(const job_problem *problem) {
  for (int id = 0; id < SOURCE_COUNT; id++)
    if (problem->sources[id].about && *problem->sources[id].about->warning.text)
      say_warning("%s", problem->sources[id].about->warning.text);
}

static void warn_of_results(const job_problem *problem, const job_totals *totals) {
  const job_options *options = problem->options;
  const unsigned of_softmax = TOPK_WANT_SOFTMAX | TOPK_WANT_ENTROPY | TOPK_WANT_TARGETS;
  if (totals->nonfinite_rows)
    say_warning("%" PRId64 " of %" PRId64
                " rows have no finite %s (they hold NaN or infinity, or are wholly masked)%s",
                totals->nonfinite_rows, problem->selections,
                options->smallest ? "minimum" : "maximum",
                options->outputs & of_softmax ? ", so their softmax is NaN or 0" : "");
  if (totals->rounded_values)
    say_warning("%s holds integers of 2^53 or more (%" PRId64 " selected), which are rounded to "
                "float64, so close ones may be out of order; subtract an offset from them first",
                problem->sources[SOURCE_LOGITS].about->path, totals->rounded_values);
  if (totals->overflowed_values)
    say_warning("overflow: --real-type %s stores %" PRId64
                " of the finite results as infinite; choose a wider type",
                topk_type_name(options->real_type), totals->overflowed_values);
}

static team_state do_work(job_state *job) {
  const job_team *team = job->team;
  const job_options *options = job->problem.options;
  if (!device_choose(&job->device, options, team, job->fault) || !make_plan(job))
    return TEAM_FAILED;
  if (team->rank == 0)
    warn_of_input(&job->problem);
  if (team_maximum(team, options->verbose))
    report_plan(&job->plan, team, &job->device);
  pipeline_account account = {0};
  const team_state state =
      pipeline_run(&job->plan, team, &job->device, &job->store, &account, job->fault);
  if (state == TEAM_STOPPED)
    topk_message_set(&job->fault->message,
                     "stopped by a signal, with %.0f%% saved in %s; run again with --resume",
                     floor(100 * meter_fraction(&job->plan, &job->store.progress)),
                     job->store.part.path);
  if (state != TEAM_READY)
    return state;
  if (!team_agree(team, team->rank != 0 || show_rows(&job->problem, job->fault), job->fault))
    return TEAM_FAILED;
  if (team->rank == 0)
    warn_of_results(&job->problem, &job->store.progress.totals);
  if (!team_maximum(team, options->quiet))
    report_summary(&job->plan, team, &job->device, &job->store, &account);
  return TEAM_READY;
}

team_state job_run(const job_options *options, const job_team *team, job_fault *fault) {
  job_state job = {.team = team, .fault = fault};
  team_state state = open_files(&job, options) ? TEAM_READY : TEAM_FAILED;
  if (state == TEAM_READY && !team_maximum(team, job.store.was_complete)) {
    state = do_work(&job);
  } else if (state == TEAM_READY) {
    if (!team_agree(team, team->rank != 0 || show_rows(&job.problem, fault), fault))
      state = TEAM_FAILED;
    else if (team->rank == 0 && !options->quiet)
      say_line("%s is already complete", options->output);
  }
  store_close(&job.store);
  problem_close(&job.problem);
  return state;
}

int job_exit_status(team_state state, const job_fault *fault) {
  return state == TEAM_READY     ? 0
         : state == TEAM_STOPPED ? EXIT_STOPPED
         : fault->is_refusal     ? EXIT_REFUSED
                                 : EXIT_FAILED;
}
