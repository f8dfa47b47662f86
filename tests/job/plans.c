/* How a job is cut, where a bad cut would give the right results slowly. */
#include <inttypes.h>

#include "cpu/plan.h"
#include "harness.h"
#include "job/inputs.h"
#include "job/plan.h"

/* Each piece of a row sorts and merges k entries, so it must have many times k columns. Along an
 * inner axis, a batch's width is the length of each write. */
static void check_plan(const job_problem *problem, topk_context *context) {
  const job_resources resources = {.ranks = 1, .threads = 2, .memory = problem->options.memory};
  job_plan plan;
  topk_message error;
  CHECK(plan_make(&plan, problem, &resources, &(job_origin){0}, &error), "%s", error.text);
  CHECK(topk_set_memory(context, plan.scratch_bytes) == TOPK_OK, "%s", topk_last_error(context));
  const topk_task tile = {.query = problem->query,
                          .rows = 1,
                          .columns = plan.tile_columns,
                          .inner = 1,
                          .column_stride = 1};
  const int64_t columns = topk_plan_selection(context, &tile).piece_columns;
  CHECK(columns >= 8 * problem->query.k, "pieces of %" PRId64 " columns for k = %" PRId64, columns,
        problem->query.k);
  CHECK(plan.batch_selections >= topk_min(problem->selections, 128),
        "batches of %" PRId64 " for k = %" PRId64, plan.batch_selections, problem->query.k);
}

static void try_shape(hsize_t columns, hsize_t inner, int most_k) {
  const hid_t sparse = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_alloc_time(sparse, H5D_ALLOC_TIME_EARLY));
  SURE(H5Pset_fill_time(sparse, H5D_FILL_TIME_NEVER));
  STORE(SHAPE(columns, inner), .creation = sparse);
  topk_context *context;
  CHECK(topk_create(&context, TOPK_DEVICE_CPU) == TOPK_OK, "%s", topk_last_error(NULL));
  for (int k = 5; k <= most_k; k *= 10) {
    topk_message words;
    topk_message_set(&words, "--axis 0 -k %d " INPUT " " OUTPUT, k);
    job_options options;
    job_problem problem;
    topk_message error;
    CHECK(parse_words(&options, words.text, &error) && problem_open(&problem, &options, &error),
          "%s", error.text);
    check_plan(&problem, context);
    problem_close(&problem);
    options_free(&options);
  }
  topk_destroy(context);
  remove(INPUT);
}

void test_plans(void) {
  try_shape(1 << 27, 1, 500000);
  try_shape(1 << 16, 1 << 11, 5000);
}
