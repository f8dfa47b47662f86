#include "copies.h"

#include <stdlib.h>

#include "base/grid.h"
#include "base/say.h"

/* Runs of elements are spread evenly from the dataset's start to its end. */
enum { RUNS = 16, RUN_LENGTH = 4096, SAMPLES = RUNS * RUN_LENGTH };

static bool read_samples(topk_dataset *dataset, double *samples, topk_message *error) {
  const topk_description *about = topk_dataset_description(dataset);
  topk_box box = {0};
  memcpy(box.count, about->shape, sizeof box.count);
  const box_grid elements = grid_of(about->dimensions, &box, NULL);
  const int64_t length = elements.boxes > SAMPLES ? RUN_LENGTH : elements.boxes;
  topk_reader *reader;
  bool ok = topk_reader_open(&reader, dataset, error);
  for (int run = 0; run < (elements.boxes > SAMPLES ? RUNS : 1); run++)
    for (int64_t at = (elements.boxes - length) * run / (RUNS - 1), end = at + length;
         ok && at < end;) {
      const int64_t count = grid_take_before(&elements, at, end, length, &box);
      ok = topk_read_reals(reader, &box, TOPK_F64, samples, error);
      at += count;
      samples += count;
    }
  topk_reader_close(reader);
  return ok;
}

static bool take_samples(job_original *it, const topk_file *file, topk_message *error) {
  topk_dataset *dataset;
  if (!topk_dataset_open(&dataset, file, &it->request, error))
    return false;
  const topk_description *about = topk_dataset_description(dataset);
  it->dimensions = about->dimensions;
  memcpy(it->shape, about->shape, sizeof it->shape);
  it->samples = calloc(SAMPLES, sizeof *it->samples);
  const bool ok = it->samples ? read_samples(dataset, it->samples, error) : OUT_OF_MEMORY(error);
  topk_dataset_close(dataset);
  return ok;
}

static bool are_equal(const job_original *a, const job_original *b) {
  for (int at = 0; at < SAMPLES; at++)
    if (a->samples[at] != b->samples[at] && !(isnan(a->samples[at]) && isnan(b->samples[at])))
      return false;
  return topk_differ_only_by_ones(a->dimensions, a->shape, b->dimensions, b->shape);
}

bool original_check_copy(job_original *original, const topk_file *first, const topk_file *later,
                         topk_message *error) {
  const char *path = original->request.path;
  if (!path || !topk_file_has(later, path))
    return true;
  job_original copy = {.request = original->request};
  const bool ok = (original->samples || take_samples(original, first, error)) &&
                  take_samples(&copy, later, error) &&
                  (are_equal(original, &copy) ||
                   FAIL(error, "%s in %s is not that of %s, which would serve for both; %s", path,
                        later->path, first->path, original->advice));
  original_free(&copy);
  return ok;
}

void original_free(job_original *original) { free(original->samples); }
