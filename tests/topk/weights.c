/* What the seeded jobs leave out of --weights: refusals, room on the device, and the soft cap. */
#include "run/source/weights.h"
#include "harness.h"
#include "late_gpu.h"

#define MODEL "model.h5"
#define HEAD "--weights-file " MODEL " --weights head "

enum { ROWS = 800, COLUMNS = 1000, DEPTH = 4 };

static const char *const REFUSALS[][2] = {
    {"--softcap 30", "--softcap needs --weights"},
    {"--weights-file " MODEL, "--weights-file needs --weights"},
    {"--bias bias", "--bias needs --sum-partials or --weights"},
    {HEAD "--softcap 0", "--softcap|positive"},
    {HEAD "--softcap 1e39", "--weights|softcap is 1e+39"},
    {HEAD "--alpha 0", "--alpha|not be 0"},
    {HEAD "--sum-partials", "--weights and --sum-partials"},
    {HEAD "--axis 0", "--weights|--axis"},
    {HEAD "--axis all", "--weights|--axis"},
    {HEAD "-k 1001", "-k is 1001|1000"},
    {HEAD "--bias deep", "--bias|one row of 1000|/deep in " MODEL},
    {HEAD "--weights deep", "/deep is 10 x 5|800 x 4"},
    {HEAD "--weights transposed", "4 x 1000|store it transposed"},
    {HEAD "--weights id", "matrix of V x 4|/id in " MODEL},
    {HEAD "--weights empty", "/empty is empty"},
    {"--weights head", INPUT " has no dataset /head"},
    {"--weights head --weights-file absent.h5", "absent.h5"},
};

static void write_model(float first_weight) {
  float weights[COLUMNS * DEPTH], bias[COLUMNS] = {0, -INFINITY};
  int64_t ids[COLUMNS];
  memcpy(weights, ramp(), sizeof weights);
  weights[0] = first_weight;
  for (int column = 0; column < COLUMNS; column++)
    ids[column] = 5000 + column;
  const hid_t file = new_file(MODEL);
  as_scale(PUT(file, "id", H5T_NATIVE_INT64, SHAPE(COLUMNS), .data = ids));
  as_scale(PUT(file, "feature", SHAPE(DEPTH), .data = ramp()));
  ATTACH(PUT(file, "head", SHAPE(COLUMNS, DEPTH), .data = weights), "/id", "/feature");
  PUT(file, "bias", SHAPE(1, COLUMNS), .data = bias);
  PUT(file, "deep", SHAPE(10, DEPTH + 1), .data = weights);
  PUT(file, "transposed", SHAPE(DEPTH, COLUMNS), .data = weights);
  PUT(file, "empty", SHAPE(0, DEPTH));
  /* It has 16 TiB, of which one chunk is written. */
  const hid_t huge =
      PUT(file, "huge", SHAPE(1LL << 40, DEPTH), .creation = in_chunks(1 << 16, DEPTH));
  SURE(H5Dwrite(huge, H5T_NATIVE_FLOAT, H5Screate_simple(1, (hsize_t[]){DEPTH}, NULL),
                rows_of((hsize_t[]){1LL << 40, DEPTH}, 0, 1), H5P_DEFAULT, weights));
  SURE(H5Fclose(file));
}

static void write_inputs(void) {
  hid_t file = new_file(INPUT);
  put_text(PUT(file, "hidden", SHAPE(ROWS, DEPTH), .data = ramp()), "units", "m");
  SURE(H5Fclose(file));
  file = new_file("all.h5");
  PUT(file, "hidden", SHAPE(2, DEPTH), .data = ramp());
  PUT(file, "head", H5T_NATIVE_INT8, SHAPE(2, DEPTH), .data = (int8_t[]){0, 1, 2, 3, 4, 5, 6, 7});
  PUT(file, "bias", SHAPE(2), .data = (float[]){1000, 0});
  PUT(file, "labels", H5T_NATIVE_INT, SHAPE(2), .data = (int[]){0, 1});
  SURE(H5Fclose(file));
}

static void expect_on_gpu(const job_ranks *ranks, const char *words, int status,
                          const char *expected) {
  topk_message line;
  topk_message_set(&line, HEAD "--device cuda --threads 2 %s", words);
  expect_job(ranks, line.text, status, expected);
}

static void read_lists(const char *name, double lists[ROWS][2]) {
  const hid_t file = SURE(H5Fopen(OUTPUT, H5F_ACC_RDONLY, H5P_DEFAULT));
  const hid_t dataset = SURE(H5Dopen2(file, name, H5P_DEFAULT));
  SURE(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, lists));
  CHECK(!H5Aexists(dataset, "units"), "%s has the inputs' units", name);
  SURE(H5Dclose(dataset));
  SURE(H5Fclose(file));
}

/* The second column is masked, so the first and the third are the smallest. */
static void test_cap_and_coordinates(const job_ranks *ranks) {
  expect_on_gpu(ranks,
                "--force --bias bias --softcap 2e4 -k 2 --smallest --outputs values,coordinates", 0,
                "");
  double values[ROWS][2], ids[ROWS][2];
  read_lists("values", values);
  read_lists("at_id", ids);
  for (int row = 0; row < ROWS; row++) {
    const double capped = 2e4 * tanh((24 * row + 14) / 2e4);
    CHECK(fabs(values[row][0] / capped - 1) < 1e-5 && ids[row][0] == 5000 && ids[row][1] == 5002,
          "row %d has %g and %g", row, values[row][0], values[row][1]);
  }
  meet(ranks);
}

static void test_fingerprint(const job_ranks *ranks) {
  expect_on_gpu(ranks, "--force", 0, "");
  expect_on_gpu(ranks, "--resume", 0, "");
  expect_on_gpu(ranks, "--resume --softcap 9", EXIT_REFUSED,
                "--softcap was not given and is now 9");
  if (ranks->rank == 0)
    write_model(7);
  meet(ranks);
  expect_on_gpu(ranks, "--resume", EXIT_REFUSED, "the hash of the weights");
}

/* With more ranks than columns, and a --type that fits only the weights. */
static void test_default_dataset(const job_ranks *ranks) {
  topk_message said;
  CHECK(run_job(ranks,
                "--device cuda --threads 1 --force --weights head --bias bias --targets labels "
                "--type int all.h5 " OUTPUT,
                &said) == 0,
        "%s", said.text);
  CHECK(read_number("columns") == 2 && read_number("top1_accuracy") == 0.5, "the wrong scores");
  meet(ranks);
}

/* The weights take 16000 bytes, and a quarter of what is free is kept for the buffers. */
static void test_room(const job_ranks *ranks) {
  const int64_t usual = late_gpu_free_bytes;
  late_gpu_free_bytes = 8000;
  expect_on_gpu(ranks, "--force", 0, "");
  expect_on_gpu(ranks, "--force --split rows", EXIT_REFUSED, "/head|3 ranks|--split columns");
  late_gpu_free_bytes = ranks->rank == 1 ? 4000 : usual;
  expect_on_gpu(ranks, "--force", EXIT_REFUSED, "/head takes|GPU has room|run 6 ranks or more");
  late_gpu_free_bytes = usual;
}

static job_split split_for(int64_t rows, int64_t gigabytes, int ranks_per_device) {
  const job_problem problem = {.options.weights = "/head",
                               .rows = rows,
                               .columns = 1 << 20,
                               .depth = 1 << 12,
                               .gemm_type = TOPK_BF16};
  const job_resources resources = {.ranks = 4,
                                   .memory = 1 << 30,
                                   .free_bytes = gigabytes << 30,
                                   .ranks_per_device = ranks_per_device};
  job_split split;
  topk_message error;
  return weights_choose_split(&problem, &resources, &split, &error) ? split : SPLIT_AUTO;
}

/* Of 8 GiB of weights, among 4 ranks. */
static void test_splits(void) {
  CHECK(split_for(1 << 20, 9, 1) == SPLIT_ROWS, "they fit");
  CHECK(split_for(100, 9, 1) == SPLIT_COLUMNS, "the rows are few");
  CHECK(split_for(1 << 20, 8, 1) == SPLIT_COLUMNS, "they do not fit beside the buffers");
  CHECK(split_for(1 << 20, 9, 4) == SPLIT_COLUMNS, "the ranks share a host");
  CHECK(split_for(1 << 20, 8, 4) == SPLIT_AUTO, "that host is too small for any split");
}

void test_weights(const job_ranks *ranks) {
  if (ranks->rank == 0) {
    write_inputs();
    write_model(0);
    test_splits();
  }
  meet(ranks);
  for (int i = 0; i < COUNT_OF(REFUSALS); i++)
    expect_job(ranks, REFUSALS[i][0], EXIT_REFUSED, REFUSALS[i][1]);
  topk_message said;
  CHECK(run_job(ranks, HEAD "--device cpu --force " INPUT " " MODEL, &said) == EXIT_REFUSED, "%s",
        said.text);
  expect_words(said.text, MODEL " is the input " MODEL);
  if (!has_blas)
    return;
  test_cap_and_coordinates(ranks);
  test_fingerprint(ranks);
  test_default_dataset(ranks);
  expect_on_gpu(ranks, "--force --weights huge --unwritten fill", EXIT_REFUSED,
                "1.76e+04 GB|GPU has room|ranks or more");
  if (!uses_real_gpu) {
    expect_job(ranks, HEAD "--force --weights huge --unwritten fill", EXIT_REFUSED,
               "host has room|ranks or more");
    test_room(ranks);
  }
  if (ranks->rank == 0)
    remove(OUTPUT);
}
