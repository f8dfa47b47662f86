/* Which targets a job counts as hits, with either split and on either device. */
#include <float.h>

#include "harness.h"

static const char *const PLACEMENTS[] = {
    "--device cpu --split rows", "--device cpu --split columns", "--device cuda --split rows",
    "--device cuda --split columns"};

static void expect_hits(const job_ranks *ranks, const float row[4], int64_t target,
                        const char *words, double first, double among) {
  if (ranks->rank == 0) {
    const hid_t file = new_file(INPUT);
    PUT(file, SHAPE(4), .data = row);
    PUT(file, "labels", H5T_NATIVE_INT64, .data = &target);
    SURE(H5Fclose(file));
  }
  meet(ranks);
  for (int i = 0; i < COUNT_OF(PLACEMENTS); i++) {
    topk_message line;
    topk_message_set(&line, "--force --threads 1 --targets labels -k 2 %s %s", PLACEMENTS[i],
                     words);
    expect_job(ranks, line.text, 0, "");
    CHECK(read_number("target_count") == 1 && read_number("top1_accuracy") == first &&
              read_number("topk_accuracy") == among,
          "the hits of %g, %g, %g, %g with %s", row[0], row[1], row[2], row[3], line.text);
    meet(ranks);
  }
}

void test_accuracy(const job_ranks *ranks) {
  const float mask = -INFINITY;
  expect_hits(ranks, (float[]){NAN, NAN, NAN, NAN}, 0, "", 0, 0);
  expect_hits(ranks, (float[]){9, NAN, 1, 2}, 0, "", 0, 0);
  expect_hits(ranks, (float[]){mask, mask, mask, mask}, 0, "", 0, 0);
  expect_hits(ranks, (float[]){3, mask, mask, mask}, 1, "--outputs entropy", 0, 0);
  expect_hits(ranks, (float[]){3, -mask, -mask, -mask}, 1, "--smallest", 0, 0);
  expect_hits(ranks, (float[]){INFINITY, mask, mask, mask}, 1, "", 0, 0);
  expect_hits(ranks, (float[]){9, 3, 1, 2}, 1, "--top-p 0.5", 0, 1);
  expect_hits(ranks, (float[]){9, 3, 1, 2}, 3, "--top-p 0.5", 0, 0);
  expect_hits(ranks, (float[]){9, mask, mask, mask}, 1, "--top-p 0.5", 0, 0);
  /* These have no finite log-probability either, but are not masked. */
  expect_hits(ranks, (float[]){1, INFINITY, 2, 3}, 1, "", 1, 1);
  expect_hits(ranks, (float[]){1, INFINITY, 2, 3}, 3, "--outputs argmax", 0, 1);
  expect_hits(ranks, (float[]){FLT_MAX, -FLT_MAX, mask, mask}, 1, "", 0, 1);
  expect_hits(ranks, (float[]){FLT_MAX, -FLT_MAX, mask, mask}, 1, "--top-p 0.5", 0, 1);
  expect_hits(ranks, (float[]){9, -FLT_MAX, mask, mask}, 1, "--top-p 0.5 --temperature 0.7", 0, 1);
  if (ranks->rank == 0)
    remove(OUTPUT);
  meet(ranks);
}
