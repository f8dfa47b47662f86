#include "report.h"

#include <inttypes.h>
#include <stdio.h>

#include "say.h"

#define MIB 1048576.0

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static const char *split_name(const job_plan *plan) {
  return plan->split == SPLIT_ROWS ? "rows" : "columns";
}

static void print_input(const job_problem *problem) {
  const topk_description *logits = problem->sources[SOURCE_LOGITS].about;
  topk_message chunks = {""};
  if (logits->is_chunked)
    topk_message_set(&chunks, " in chunks of %s",
                     describe_shape(logits->dimensions, logits->chunk).text);
  say_line("input    %s in %s: %s %s%s, read by %s", logits->path, problem->options->input,
           describe_shape(logits->dimensions, logits->shape).text, logits->type_name, chunks.text,
           logits->method_name);
}

void report_plan(const job_plan *plan, const job_team *team, const job_device *device) {
  if (team->rank == 0)
    print_input(plan->problem);
  topk_message own, line;
  topk_message_set(&own, "rank %-3d %s: ", team->rank, team->host);
  if (device->backend->is_remote)
    topk_message_add(&own, "cuda:%d ", device->ordinal);
  topk_message_add(&own, "%s, %d thread%s, cores %s", device->name, device->threads,
                   plural(device->threads), team->cores);
  for (int rank = 0; rank < team->ranks; rank++)
    if (team_pass(team, rank, &own, &line, sizeof line))
      say_line("%s", line.text);
  if (team->rank != 0)
    return;
  say_line("plan     split %s; batches of up to %" PRId64 " row%s, in tiles of up to %" PRId64
           " columns; %d worker%s and %.0f of %.0f MiB a rank",
           split_name(plan), plan->batch_selections, plural(plan->batch_selections),
           plan->tile_elements / plan->batch_selections, plan->workers, plural(plan->workers),
           ceil(plan->memory_needed / MIB), ceil((double)plan->means.memory / MIB));
}

/* What each rank tells rank 0 at the end. */
typedef struct rank_card {
  char device[DEVICE_NAME_SIZE];
  char kernel[32];
  job_times times;
  bool is_confined;
} rank_card;

typedef struct team_card {
  topk_message devices;
  topk_message kernels;
  job_times times;
  bool is_confined;
} team_card;

static void add_once(topk_message *list, const char *name) {
  if (!strstr(list->text, name))
    topk_message_add(list, "%s%s", *list->text ? " and " : "", name);
}

static team_card collect_cards(const job_team *team, const rank_card *own) {
  team_card all = {.times = own->times};
  for (int rank = 0; rank < team->ranks; rank++) {
    rank_card card;
    if (!team_pass(team, rank, own, &card, sizeof card))
      continue;
    add_once(&all.devices, card.device);
    add_once(&all.kernels, card.kernel);
    all.times.read = fmax(all.times.read, card.times.read);
    all.times.compute = fmax(all.times.compute, card.times.compute);
    all.is_confined |= card.is_confined;
  }
  return all;
}

static void print_scores(const job_problem *problem, const job_totals *totals) {
  const job_scores scores = totals_scores(totals);
  topk_message top_k = {""};
  if (problem->k > 1)
    topk_message_set(&top_k, " top-%" PRId64 " accuracy %.2f%%,", problem->k,
                     100 * scores.topk_accuracy);
  if (totals->target_count == 0)
    say_line("  no targets: every one is ignored");
  else
    say_line("  %" PRId64 " target%s: top-1 accuracy %.2f%%,%s perplexity %.6g at temperature %g",
             totals->target_count, plural(totals->target_count), 100 * scores.top1_accuracy,
             top_k.text, scores.perplexity, problem->options->temperature);
}

void report_summary(const job_plan *plan, const job_team *team, const job_device *device,
                    const job_store *store, const pipeline_account *account) {
  const job_problem *problem = plan->problem;
  rank_card own = {.times = account->times,
                   .is_confined = team->is_confined && !problem->options->threads};
  memcpy(own.device, device->name, sizeof own.device);
  snprintf(own.kernel, sizeof own.kernel, "%s", account->kernel ? account->kernel : "");
  const team_card all = collect_cards(team, &own);
  if (team->rank != 0)
    return;
  topk_message details = {""};
  if (problem->options->outputs & TOPK_WANT_LISTS)
    topk_message_add(&details, ", k = %" PRId64, problem->k);
  if (store->resumed_rows)
    topk_message_add(&details, " (%" PRId64 " row%s resumed)", store->resumed_rows,
                     plural(store->resumed_rows));
  say_line("Wrote %s: %" PRId64 " row%s of %" PRId64 " %s%s", problem->options->output,
           problem->selections, plural(problem->selections), problem->columns,
           problem->sources[SOURCE_LOGITS].about->type_name, details.text);
  say_line("  %d rank%s, split %s, on %s, kernel %s", team->ranks, plural(team->ranks),
           split_name(plan), all.devices.text, *all.kernels.text ? all.kernels.text : "none");
  const double gigabytes = (1 - account->start_fraction) * problem_bytes(problem) / 1e9;
  say_line("  %.4g GB in %.3f s, %.2f GB/s, after %.2f s of start-up", gigabytes, account->seconds,
           gigabytes / account->seconds, account->start - team->joined_at);
  say_line("  read %.3f s, copy and kernel %.3f s, merge %.3f s, write %.3f s", all.times.read,
           all.times.compute, all.times.merge, all.times.write);
  if (problem->options->targets)
    print_scores(problem, &store->progress.totals);
  if (all.is_confined)
    say_line("  hint: the launcher bound a rank to one core; more would be faster, with mpirun "
             "--bind-to none or srun --cpus-per-task");
}
