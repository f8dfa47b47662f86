/* Bad options and input: every rank gets the same status and message, and no file is left. */
#include "harness.h"
#include "late_gpu.h"

static const char *const REFUSALS[][2] = {
    {"-k 0", "-k|'0'|1 or more"},
    {"-k 2x", "-k|'2x'"},
    {"-k 99999999999999999999", "-k|whole number"},
    {"-k 9", "-k is 9|8|/logits|4 x 8"},
    {"-k", "-k needs a value"},
    {"--smallest=1", "--smallest takes no value"},
    {"--best 3", "unknown|--best"},
    {"--top-p 1.5", "--top-p|at most 1"},
    {"--top-p 0", "--top-p|above 0"},
    {"--outputs sample", "--outputs|'sample'|tail_probability"},
    {"-x", "unknown option -x"},
    {"third.h5", "cannot open " OUTPUT},
    {"--outputs indices,scores", "--outputs|'scores'|log_probabilities"},
    {"--outputs indices,", "--outputs|''"},
    {"--outputs target_rank", "need --targets"},
    {"--temperature 0", "--temperature|positive"},
    {"--temperature nan", "--temperature|finite"},
    {"--temperature %s%n", "'%s%n'"},
    {"--axis 2", "--axis is 2|-2 to 1"},
    {"--axis last", "--axis|'last'|dim_0, dim_1|all"},
    {"--axis 1,0", "--axis is 1,0|adjacent"},
    {"--axis 0,", "--axis|''"},
    {"--axis 0,1 --columns 2", "--axis 0,1|--columns"},
    {"--columns 0", "--columns|1 or more"},
    {"--columns 3:3", "--columns|A < B"},
    {"--columns 3:9", "--columns ends at 9|only 8"},
    {"--columns 8:", "--columns starts at 8|only 8"},
    {"--mask 1,,2", "--mask|numbers or nan"},
    {"--mask 1,2,3,4,5,6,7,8 --mask 1,2,3,4,5,6,7,8,9", "--mask|at most 16"},
    {"--ragged -k 9223372036854775807", "-k|2^56"},
    {"-d wide --columns 65536 --ragged --index-type uint16", "uint16|65535 and the padding"},
    {"-d wide --columns 65530: --index-type uint16", "uint16|65536"},
    {"--targets past --target-base 2", "--target-base|0 to 1"},
    {"--targets-file other.h5", "--targets-file needs --targets"},
    {"--targets past --targets-file other.h5", "other.h5 has no dataset /past"},
    {"--mem lots", "--memory is 'lots'"},
    {"--ma x", "--mask is 'x'"},
    {"--t 1", "ambiguous|--t"},
    {"--axis all --rows 0:1", "--axis all|--rows"},
    {"--axis all --columns 2", "--axis all|--columns"},
    {"--axis 0 --rows 0:1", "--rows|must not be the axis"},
    {"--rows 3:1", "--rows|A <= B"},
    {"--rows 5:9", "--rows starts at 5|4"},
    {"--columns 9", "--columns is 9|only 8"},
    {"-d empty", "axis is empty"},
    {"-d missing", "missing|/logits"},
    {"-d wide --index-type uint16", "--index-type uint16|65536"},
    {"--real-type e4m3", "--real-type|f16 or bf16"},
    {"--ignore-target 1", "--ignore-target needs --targets"},
    {"--targets short", "--targets|shaped|4|/short"},
    {"--targets wide", "/wide"},
    {"--shift-targets", "--shift-targets needs --targets"},
    {"--targets logits -d logits --shift-targets", "--shift-targets|not one-hot|4 x 8"},
    {"--show x", "--show is 'x'"},
    {"--alpha 2", "--alpha needs --sum-partials"},
    {"--sum-partials --beta 2", "--beta needs --bias"},
    {"--sum-partials --alpha 1e39", "--alpha|float32"},
    {"--sum-partials --bias wide", "--bias|one row of 8"},
    {"--sum-partials -d wide", "--sum-partials|two or more"},
    {"--split diagonal", "--split|columns or rows"},
    {"--device gpu", "--device|cuda:N"},
    {"--device cuda:7", "rank 0 on|cuda:7"},
    {"--threads 0", "--threads|from 1"},
    {"--memory lots", "--memory|256M"},
    {"--memory 1K", "--memory of 1024 bytes|give --memory 1M"},
    {"-d wide -k 65537 --memory 1M", "-k 65537|give --memory"},
    {"--sum-partials --memory 1K", "results of one row|give --memory 1M"},
    {"--checkpoint -1", "--checkpoint|0 or more"},
};

static void write_input(void) {
  const hid_t file = new_file(INPUT);
  float *zeros = calloc(65537, sizeof *zeros);
  PUT(file, SHAPE(4, 8), .data = ramp());
  PUT(file, "empty", SHAPE(4, 0));
  PUT(file, "wide", SHAPE(65537), .data = zeros);
  PUT(file, "short", H5T_NATIVE_INT, SHAPE(3), .data = zeros);
  PUT(file, "past", H5T_NATIVE_INT, SHAPE(4), .data = (int[]){0, 7, 8, 1});
  PUT(file, "no_rows", SHAPE(0, 8));
  PUT(file, "no_inner", SHAPE(4, 8, 0));
  const hid_t gzip = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_chunk(gzip, 2, (hsize_t[]){1, 8}));
  SURE(H5Pset_deflate(gzip, 1));
  PUT(file, "damaged", SHAPE(4, 8), .data = ramp(), .creation = gzip);
  const hid_t damaged = H5Dopen2(file, "damaged", H5P_DEFAULT);
  SURE(H5Dwrite_chunk(damaged, H5P_DEFAULT, 0, (hsize_t[]){3, 0}, 8, "not gzip"));
  SURE(H5Dclose(damaged));
  SURE(H5Fclose(file));
  free(zeros);
  const hid_t other = new_file("other.h5");
  PUT(other, SHAPE(4, 8), .data = ramp() + 1);
  SURE(H5Fclose(other));
}

static void test_ranks_that_differ(const job_ranks *ranks) {
  topk_message said;
  const char *words = ranks->rank == 2 ? "other.h5 " OUTPUT : INPUT " " OUTPUT;
  CHECK(run_job(ranks, words, &said) == EXIT_REFUSED, "%s", said.text);
  expect_words(said.text, "rank 2 on|differs from rank 0's|hash of the logits");
  expect_job(ranks, ranks->rank == 1 ? "--split columns" : "--split rows", EXIT_REFUSED,
             "rank 1 on|--split");
  expect_job(ranks, ranks->rank == 1 ? "--device cuda:3" : "", EXIT_REFUSED, "rank 1 on|cuda:3");
  late_gpu_is_full = ranks->rank == 2;
  expect_job(ranks, "--device cuda", EXIT_REFUSED, "rank 2 on|no room; run fewer processes");
  late_gpu_is_full = false;
}

static void test_no_rows_is_no_error(const job_ranks *ranks) {
  static const char *const EMPTY[] = {"-d no_rows", "-d no_inner --axis 1", "--rows 4:4",
                                      "-d damaged --rows 2:2"};
  for (int i = 0; i < 2 * COUNT_OF(EMPTY); i++) {
    topk_message words;
    topk_message_set(&words, "%s --split %s", EMPTY[i / 2], i % 2 ? "rows" : "columns");
    expect_job(ranks, words.text, 0, "");
    CHECK(ranks->rank != 0 || remove(OUTPUT) == 0, "%s wrote nothing", words.text);
  }
}

void test_refusals(const job_ranks *ranks) {
  if (ranks->rank == 0)
    write_input();
  for (int i = 0; i < COUNT_OF(REFUSALS); i++)
    expect_job(ranks, REFUSALS[i][0], EXIT_REFUSED, REFUSALS[i][1]);
  test_ranks_that_differ(ranks);
  expect_job(ranks, "--targets past --split rows", EXIT_FAILED,
             "target 8 at /past[2]|last index, 7");
  expect_job(ranks, "--targets past --split columns", EXIT_FAILED, "target 8 at /past[2]");
  expect_job(ranks, "-d damaged", EXIT_FAILED, "/damaged|[3:4, 0:8]|chunk is damaged");
  CHECK(ranks->rank != 0 || (!exists(OUTPUT) && !exists(PART)), "a refusal left a file");
  test_no_rows_is_no_error(ranks);
}
