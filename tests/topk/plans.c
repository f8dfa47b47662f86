/* The planner's promises: a filtered chunk is decoded about once where the memory allows, and a
 * refusal names the least memory that would do. One rank. */
#include <inttypes.h>
#include <stdatomic.h>

#include "harness.h"
#include "hdf5/filters.h"

static atomic_int decodings;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names. */
const char *__real_topk_undo_filters(const topk_filters *filters, topk_inflater *inflater,
                                     topk_raw_chunk *raw);
const char *__wrap_topk_undo_filters(const topk_filters *filters, topk_inflater *inflater,
                                     topk_raw_chunk *raw);

const char *__wrap_topk_undo_filters(const topk_filters *filters, topk_inflater *inflater,
                                     topk_raw_chunk *raw) {
  decodings++;
  return __real_topk_undo_filters(filters, inflater, raw);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Stores zeros, with labels for the last axis, and returns the number of chunks. */
static int store_filtered(const char *name, const hsize_t *shape, const hsize_t *chunk) {
  const hid_t file = new_file(name), creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_chunk(creation, 3, chunk));
  SURE(H5Pset_shuffle(creation));
  void *zeros = calloc(shape[0] * shape[1] * shape[2], sizeof(float));
  CHECK(zeros, "out of memory");
  PUT(file, SHAPE(shape[0], shape[1], shape[2]), .creation = creation, .data = zeros);
  PUT(file, "labels", SHAPE(shape[0], shape[1]), .data = zeros);
  free(zeros);
  SURE(H5Fclose(file));
  return (int)(shape[0] / chunk[0] * (shape[1] / chunk[1]) * (shape[2] / chunk[2]));
}

/* The fingerprint's samples, which a finished job reads too, may decode a chunk once more. */
static void expect_decoded_once(const job_ranks *ranks, const char *words, int chunks) {
  topk_message line;
  topk_message_set(&line, "--threads 3 %s " INPUT " " OUTPUT " --force", words);
  decodings = 0;
  expect_status(ranks, line.text, 0, "");
  const int in_all = atomic_exchange(&decodings, 0);
  topk_message_add(&line, " --resume");
  expect_status(ranks, line.text, 0, "");
  CHECK(decodings <= chunks && in_all - decodings <= chunks + chunks / 4,
        "%s: %d and %d decodings of %d chunks", words, decodings, in_all - decodings, chunks);
  remove(OUTPUT);
}

static void expect_least_advised(const job_ranks *ranks, const char *words) {
  topk_message line, said;
  topk_message_set(&line, "--device cpu %s --memory 1K " INPUT " " OUTPUT, words);
  CHECK(run_job(ranks, line.text, &said) == EXIT_REFUSED, "1K is enough");
  const char *advice = strstr(said.text, "give --memory ");
  CHECK(advice, "%s", said.text);
  const int64_t advised = strtoll(advice + strlen("give --memory "), NULL, 10);
  for (int64_t mib = topk_max(advised - 1, 1); mib <= advised; mib++) {
    topk_message_set(&line, "%s --memory %" PRId64 "M", words, mib);
    expect_job(ranks, line.text, mib == advised ? 0 : EXIT_REFUSED, "");
  }
  remove(OUTPUT);
}

void test_plans(const job_ranks *ranks) {
  remove(OUTPUT);
  int chunks = store_filtered("first.h5", (hsize_t[]){8, 1, 4000}, (hsize_t[]){1, 1, 4000}) +
               store_filtered(INPUT, (hsize_t[]){500, 1, 4000}, (hsize_t[]){500, 1, 50});
  expect_decoded_once(ranks, "--memory 32M first.h5", chunks);
  expect_decoded_once(ranks, "--memory 32M --targets labels first.h5", chunks);

  chunks = store_filtered(INPUT, (hsize_t[]){64, 256, 256}, (hsize_t[]){1, 256, 256});
  expect_decoded_once(ranks, "--sum-partials --memory 8M", chunks);
  expect_decoded_once(ranks, "--axis 0 -k 2 --memory 24M", chunks);
  expect_least_advised(ranks, "--axis all -k 200000");
  store_filtered(INPUT, (hsize_t[]){2, 512, 1024}, (hsize_t[]){1, 512, 1024});
  expect_least_advised(ranks, "--outputs argmax");
  remove("first.h5");
  remove(INPUT);
}
