/* Seeded jobs against the reference. Each leg of a job has its own ranks, split, devices, threads
 * and memory, and half the jobs are stopped and resumed on the way. */
#include <inttypes.h>

#include "job/identity.h"
#include "job/journal.h"
#include "scenario.h"

enum { MOST_STOPS = 3, ROOMY = 64 << 20 };

/* Near the least memory, even a small input is cut into many tiles, shares and batches. */
static int64_t least_memory(const scenario *it, job_means means) {
  topk_message words;
  topk_message_set(&words, "%s " INPUT " " OUTPUT, it->words.text);
  job_options options;
  job_problem problem;
  job_plan plan;
  job_fault fault = {0};
  CHECK(parse_words(&options, words.text, &fault) && problem_open(&problem, &options, &fault), "%s",
        fault.message.text);
  for (means.memory = 1 << 16; !plan_make(&plan, &problem, &means, &(job_origin){0}, &fault);)
    means.memory += means.memory / 64;
  problem_close(&problem);
  return means.memory;
}

static bool is_inside_batch(void) {
  topk_result_facts facts;
  job_fault fault = {0};
  job_part part;
  const job_options options = {.input = INPUT, .output = OUTPUT};
  CHECK(topk_result_inspect(PART, NULL, &facts, &fault.message) && !facts.is_complete &&
            part_name(&part, &options, &fault) && part_hold(&part, &fault),
        "%s", fault.message.text);
  job_journal journal = journal_after(&part, facts.end);
  CHECK(journal_read_latest(&journal, &fault) && journal.latest.sequence, "a stop left no mark");
  part_release(&part);
  return journal.latest.progress.origin.position.column > 0;
}

static int run_leg(const scenario *it, const job_team *team, bool on_gpu, bool stops,
                   uint64_t state) {
  static const char *const SPLITS[] = {"auto", "columns", "rows"};
  /* Every rank has a GPU, every second one, or none. */
  const int64_t gpu_step = on_gpu ? 1 : random_below(&state, 3);
  const bool has_gpu = gpu_step && team->rank % gpu_step == 0;
  job_means means = {.ranks = team->ranks,
                     .threads = 1 + (int)random_below(&state, 4),
                     .has_gpu = gpu_step > 0,
                     .memory = ROOMY,
                     .split = (job_split)random_below(&state, COUNT_OF(SPLITS))};
  const int64_t spare = it->is_large ? random_below(&state, 16 << 20) + (1 << 20)
                                     : (int64_t)1 << (10 + random_below(&state, 8));
  if (random_below(&state, 4) > 0)
    means.memory = team_maximum(team, team->rank ? 0 : least_memory(it, means) + spare);
  const int stop = (int)random_below(&state, 4);
  const bool is_signalled = random_below(&state, team->ranks) == team->rank;
  for (int attempt = 0;; attempt++) {
    topk_message words, said;
    topk_message_set(
        &words,
        "%s --resume --split %s --device %s --threads %d --memory %" PRId64 " " INPUT " " OUTPUT,
        it->words.text, SPLITS[means.split], has_gpu ? "cuda" : "cpu", means.threads, means.memory);
    if (team->rank == 0)
      fprintf(stderr, "  %d ranks: %s\n", team->ranks, words.text);
    rounds_before_signal = stops && is_signalled ? stop : -1;
    const int status = run_job(team, words.text, &said);
    /* A batch that is half done keeps its size, and the message must name memory that holds it. */
    const char *advice = strstr(said.text, "give --memory ");
    if (status != EXIT_REFUSED || !advice || attempt > 0) {
      CHECK(status == 0 || (stops && status == EXIT_STOPPED), "status %d: %s", status, said.text);
      return status;
    }
    means.memory = strtoll(advice + strlen("give --memory "), NULL, 10) << 20;
  }
}

int test_results(const job_team *teams, int team_count, bool on_gpu, int first_seed, int cases) {
  const job_team *world = &teams[team_count - 1];
  const bool leads = world->rank == 0;
  int inside_batch = 0;
  for (int seed = first_seed; seed < first_seed + cases; seed++) {
    scenario it = scenario_draw((uint64_t)seed);
    uint64_t state = it.seed + 1;
    if (leads) {
      fprintf(stderr, "seed %d\n", seed);
      remove(OUTPUT);
      scenario_write(&it);
    }
    bool was_inside = false;
    for (int64_t stops = seed % 2 ? MOST_STOPS : 0, status = EXIT_STOPPED; status != 0; stops--) {
      const job_team *team = &teams[random_below(&state, team_count)];
      const uint64_t leg = random_bits(&state);
      meet(world);
      status = team->ranks ? run_leg(&it, team, on_gpu, stops > 0, leg) : 0;
      meet(world);
      status = team_maximum(world, status);
      CHECK(!leads || (exists(OUTPUT) == !status && exists(PART) == !!status), "the wrong files");
      was_inside |= leads && status != 0 && is_inside_batch();
    }
    inside_batch += was_inside;
    if (leads)
      scenario_check(&it);
  }
  return inside_batch;
}
