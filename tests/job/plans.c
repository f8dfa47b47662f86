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

static void open_chunked(job_problem *problem, const hsize_t *shape, const hsize_t *chunk,
                         bool is_filtered, char *words) {
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_chunk(creation, 3, chunk));
  if (is_filtered)
    SURE(H5Pset_shuffle(creation));
  const hid_t file = new_file(INPUT), space = H5Screate_simple(3, shape, NULL);
  const hid_t logits =
      SURE(H5Dcreate2(file, "logits", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  /* Planning reads no chunk, but one must be there. */
  SURE(H5Dwrite_chunk(logits, H5P_DEFAULT, 0, (hsize_t[3]){0}, sizeof(float), &(float){0}));
  SURE(H5Dclose(logits));
  SURE(H5Sclose(space));
  SURE(H5Pclose(creation));
  SURE(H5Fclose(file));
  job_options options;
  topk_message error;
  CHECK(parse_words(&options, words, &error) && problem_open(problem, &options, &error), "%s",
        error.text);
}

/* The advice of a refusal is enough, and no smaller number of MiB is. */
static int64_t advised_mib(const job_problem *problem, job_resources resources) {
  job_plan plan;
  topk_message refusal, error;
  resources.memory = 1 << 10;
  CHECK(!plan_make(&plan, problem, &resources, &(job_origin){0}, &refusal), "1K is enough");
  const char *advice = strstr(refusal.text, "give --memory ");
  CHECK(advice, "%s", refusal.text);
  const int64_t advised = strtoll(advice + strlen("give --memory "), NULL, 10);
  for (int64_t mib = 1; mib <= advised; mib++) {
    resources.memory = mib << 20;
    CHECK(plan_make(&plan, problem, &resources, &(job_origin){0}, &error) == (mib == advised),
          "%" PRId64 "M, after: %s", mib, refusal.text);
  }
  return advised;
}

/* A chunk is a time step, and each batch decodes every filtered one again. */
static void try_time_steps(const hsize_t *shape, bool is_filtered, int64_t most_batches) {
  job_problem problem;
  char words[] = "--axis 0 " INPUT " " OUTPUT;
  open_chunked(&problem, shape, (hsize_t[]){1, shape[1], shape[2]}, is_filtered, words);
  const int64_t chunk_mib = topk_ceil_div((int64_t)(4 * shape[1] * shape[2]), 1 << 20);
  for (int i = 0; i < 16; i++) {
    const job_resources resources = {i & 1 ? 3 : 1, i & 2 ? 16 : 2, i & 4,
                                     .memory = problem.options.memory * (i & 8 ? 4 : 1)};
    job_plan plan;
    topk_message error;
    CHECK(plan_make(&plan, &problem, &resources, &(job_origin){0}, &error), "%s", error.text);
    const int64_t batches = topk_ceil_div(plan.selection_grid.cells, plan.batch_cells);
    CHECK(!is_filtered || batches <= most_batches, "%" PRId64 " batches", batches);
    CHECK(plan.tile_columns >= 2 || plan.workers < 2, "tiles of one column");
    CHECK(batches > 1 || plan.shares_tiles == (is_filtered && resources.has_gpu), "case %d", i);
    /* Few chunks in a round mean many merges, and very many mean page faults. */
    CHECK(!is_filtered || batches > 1 || plan.shares_tiles ||
              (plan.tile_columns >= 80 && plan.tile_columns <= 256),
          "%" PRId64 " chunks in a round", plan.tile_columns);
    /* Undoing a filter takes a second buffer. */
    const int64_t advised = advised_mib(&problem, resources);
    CHECK(advised <= (is_filtered ? 5 * chunk_mib / 2 : 1), "%" PRId64 "M advised", advised);
  }
  problem_close(&problem);
  options_free(&problem.options);
}

static void try_thin_chunks(void) {
  job_problem problem;
  char words[] = "--axis 0 -k 3 " INPUT " " OUTPUT;
  open_chunked(&problem, (hsize_t[]){20, 1000, 300}, (hsize_t[]){20, 1000, 1}, false, words);
  const job_resources resources = {.ranks = 1, .threads = 2, .memory = problem.options.memory};
  job_plan plan;
  topk_message error;
  CHECK(plan_make(&plan, &problem, &resources, &(job_origin){0}, &error), "%s", error.text);
  CHECK(topk_max(plan.collected_cells, plan.batch_cells) == plan.selection_grid.cells,
        "results are written %" PRId64 " cells at a time", plan.collected_cells);
  problem_close(&problem);
  options_free(&problem.options);
}

/* Each band reads all the weights, so it must have many rows, or a GPU would wait for its memory.
 */
static void try_product(void) {
  const hid_t file = new_file(INPUT);
  for (int i = 0; i < 2; i++) {
    const hid_t sparse = H5Pcreate(H5P_DATASET_CREATE);
    SURE(H5Pset_alloc_time(sparse, H5D_ALLOC_TIME_EARLY));
    SURE(H5Pset_fill_time(sparse, H5D_FILL_TIME_NEVER));
    PUT(file, i ? "head" : "hidden", float_type(8, 7), SHAPE(i ? 151936 : 1 << 17, 4096),
        .creation = sparse);
  }
  SURE(H5Fclose(file));
  char words[] = "--weights head -k 64 " INPUT " " OUTPUT;
  job_options options;
  job_problem problem;
  job_plan plan;
  topk_message error;
  CHECK(parse_words(&options, words, &error) && problem_open(&problem, &options, &error), "%s",
        error.text);
  for (int has_gpu = 0; has_gpu < 2; has_gpu++) {
    const job_resources resources = {1, 16, has_gpu, options.memory, (int64_t)80 << 30, 1};
    CHECK(plan_make(&plan, &problem, &resources, &(job_origin){0}, &error), "%s", error.text);
    CHECK(plan.band_selections >= (has_gpu ? 4096 : 512) && plan.workers > 1 &&
              plan.scratch_bytes >= (has_gpu ? 128 : 32) << 20,
          "%d workers with %" PRId64 " rows and %" PRId64 " bytes", plan.workers,
          plan.band_selections, plan.scratch_bytes);
    advised_mib(&problem, resources);
  }
  problem_close(&problem);
  options_free(&options);
}

void test_plans(void) {
  try_shape(1 << 27, 1, 500000);
  try_shape(1 << 16, 1 << 11, 5000);
  for (int is_filtered = 0; is_filtered < 2; is_filtered++) {
    try_time_steps((hsize_t[]){730, 721, 1440}, is_filtered, 1);
    try_time_steps((hsize_t[]){365, 1801, 3600}, is_filtered, 5);
  }
  try_thin_chunks();
  try_product();
  remove(INPUT);
}
