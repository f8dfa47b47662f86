/* What is masked stays masked, through whole jobs. One rank. */
#include "harness.h"

#define LISTS "--force --ragged -k 3 --outputs values "

static void put_masked(hid_t file, recipe how) {
  put_numbers(put(file, how), "_FillValue", H5T_NATIVE_FLOAT, 1, (float[]){-9});
}

/* Each sum is long enough for the vector code, and only its first three columns are listed. */
static void test_sums(const job_ranks *ranks) {
  const hid_t file = new_file(INPUT);
  put_masked(file,
             (recipe){SHAPE(2, 5), .data = (float[]){1, -9, 2, 3, -9, 1, INFINITY, 1, 1, NAN}});
  put_masked(file, (recipe){"bias", SHAPE(5), .data = (float[]){-9, 0, -INFINITY, 1, 0}});
  SURE(H5Fclose(file));
  static const char *const CASES[][2] = {{"", "4 3 2"},
                                         {"--alpha -1", "-2 -3 -4"},
                                         {"--alpha -1 --smallest", "-4 -3 -2"},
                                         {"--alpha 0", "0 0 0"},
                                         {"--bias bias --beta -1", "3 nan nan"},
                                         {"--bias bias --smallest", "5 nan nan"},
                                         {"--bias bias --beta 0", "4 3 2"}};
  for (int i = 0; i < COUNT_OF(CASES); i++) {
    topk_message words;
    topk_message_set(&words, LISTS "--sum-partials %s", CASES[i][0]);
    expect_printed(ranks, words.text, NULL);
    expect_reals("values", "f32", CASES[i][1]);
  }
}

static void test_layers(const job_ranks *ranks) {
  const hid_t file = new_file(INPUT);
  PUT(file, SHAPE(1, 1), .data = (float[]){0});
  PUT(file, "head", SHAPE(3, 1), .data = ramp());
  put_masked(file, (recipe){"bias", SHAPE(3), .data = (float[]){0, -9, 0}});
  put_masked(file, (recipe){"holed", SHAPE(3, 1), .data = (float[]){0, 1, -9}});
  SURE(H5Fclose(file));
  expect_printed(ranks, LISTS "--weights head --bias bias --beta -1", NULL);
  expect_reals("values", "f32", "0 0 nan");
  expect_printed(ranks, LISTS "--weights head --bias bias --smallest --softcap 2", NULL);
  expect_reals("values", "f32", "0 0 nan");
  expect_job(ranks, "--force --weights holed", EXIT_FAILED, "/holed[2,0]|is masked");
  expect_job(ranks, "--force --weights head -d holed", EXIT_FAILED, "/holed[2,0]|is masked");
}

static void store_days(const char *calendar, hid_t type) {
  const hid_t file = new_file(INPUT), time = as_scale(PUT(file, "time", type, SHAPE(3)));
  SURE(H5Dwrite(time, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, (int[]){5, 6, 7}));
  put_text(time, "units", "days since 9998-01-01");
  put_text(time, "calendar", calendar);
  ATTACH(PUT(file, SHAPE(3), .data = (float[]){NAN, 280, NAN}), "/time");
  PUT(file, "label", .data = (float[]){1});
  SURE(H5Fclose(file));
}

static void test_missing_days(const job_ranks *ranks) {
  store_days("standard", H5T_NATIVE_INT);
  expect_printed(ranks, "--force -k 2 --outputs indices,coordinates", NULL);
  expect_reals("indices", "int64", "1 0");
  expect_reals("at_time", "int64", "6 nan");
  CHECK(read_number("masked_nans") == 2, "the count of NaNs");
  expect_printed(ranks, "--force --targets label --outputs argmax", "no finite maximum");
  CHECK(read_number("masked_nans") == 0 && isnan(read_number("perplexity")), "a NaN is hidden");
  store_days("360_day", H5T_NATIVE_FLOAT);
  expect_printed(ranks, "--force -k 2 --outputs coordinates", NULL);
  expect_reals("at_time", "f32", "6 360");
  expect_printed(ranks, "--force -k 2 --ragged --outputs coordinates", NULL);
  expect_reals("at_time", "f32", "6 360");
}

static void test_wide_integers(const job_ranks *ranks) {
  const int64_t large = 1LL << 53;
  hid_t file = new_file(INPUT);
  PUT(file, .type = H5T_NATIVE_INT64, SHAPE(3), .data = (int64_t[]){large - 1, 5, -large - 1});
  PUT(file, "parts", H5T_NATIVE_INT64, SHAPE(2, 1), .data = (int64_t[]){large + 1, -large});
  put_numbers(
      PUT(file, "packed", H5T_NATIVE_UINT64, SHAPE(2), .data = (int64_t[]){large, large + 1}),
      "scale_factor", H5T_NATIVE_DOUBLE, 1, &(double){1e-9});
  SURE(H5Fclose(file));
  expect_printed(ranks, "--force --outputs indices -k 2", NULL);
  expect_job(ranks, "--force --outputs indices -k 3", EXIT_FAILED, "/logits|2^53");
  expect_job(ranks, "--force --outputs argmax --smallest", EXIT_FAILED, "2^53");
  expect_printed(ranks, "--force --outputs argmax --smallest --mask -9007199254740993", NULL);
  expect_reals("argmax", "int64", "1");
  expect_job(ranks, "--force -d packed --outputs argmax", EXIT_FAILED, "2^53");
  expect_job(ranks, "--force -d parts --sum-partials", EXIT_FAILED, "/parts[0,0]|2^53");
}

void test_masks(const job_ranks *ranks) {
  remove(OUTPUT);
  test_sums(ranks);
  if (has_blas)
    test_layers(ranks);
  test_missing_days(ranks);
  test_wide_integers(ranks);
  remove(OUTPUT);
  remove(PART);
}
