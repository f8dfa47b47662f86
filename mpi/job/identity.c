#include "identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "arguments.h"
#include "hash.h"
#include "outputs.h"

/* The samples of a source together have at most so many elements. */
enum { SAMPLES = 16, SAMPLED_ELEMENTS = 1 << 16, READ_LENGTH = 1024 };

/* Hashes elements of a box in C order, from the first on. */
static bool hash_run(topk_reader *reader, const topk_description *about, const topk_box *within,
                     int64_t first, int64_t most, uint64_t *hash, job_fault *fault) {
  const cell_grid elements = grid_of(about->dimensions, within, NULL);
  const int64_t end = topk_min(first + most, elements.cells);
  while (first < end) {
    topk_box box;
    uint64_t stored[READ_LENGTH];
    const int64_t count = grid_take_before(&elements, first, end, READ_LENGTH, &box);
    if (!topk_read_stored(reader, &box, stored, NULL, &fault->message))
      return false;
    *hash = hash_more(*hash, stored, (size_t)(count * about->encoding.size));
    first += count;
  }
  return true;
}

static uint64_t hash_encoding(const topk_encoding *encoding) {
  const double facts[] = {encoding->kind,
                          encoding->swaps_bytes,
                          encoding->is_scaled ? encoding->scale : 1,
                          encoding->is_scaled ? encoding->offset : 0,
                          encoding->is_masked ? encoding->valid_min : 0,
                          encoding->is_masked ? encoding->valid_max : 0};
  return hash_more(hash_of(facts, sizeof facts), encoding->missing,
                   (size_t)encoding->missing_count * sizeof *encoding->missing);
}

/* Samples are spread evenly over what the job reads, from its start to its end. Where chunks must
 * be decoded whole, each sample keeps to one. */
static bool hash_source(const job_problem *problem, source_id id, uint64_t *hash,
                        job_fault *fault) {
  const topk_description *about = problem->sources[id].about;
  *hash = 0;
  if (!about)
    return true;
  *hash = hash_more(hash_encoding(&about->declared), about->path, strlen(about->path));
  const topk_box region = problem_source_box(problem, id, &problem->region);
  const bool by_chunks = about->is_sampled_by_chunks;
  const cell_grid grid = grid_of(about->dimensions, &region, by_chunks ? about->chunk : NULL);
  const int64_t samples =
      topk_min(grid.cells, by_chunks || grid.cells > SAMPLED_ELEMENTS ? SAMPLES : 1);
  const int64_t length = SAMPLED_ELEMENTS / topk_max(samples, 1);
  const int64_t last = by_chunks ? grid.cells - 1 : grid.cells - length;
  topk_reader *reader = NULL;
  bool ok = topk_reader_open(&reader, problem->sources[id].dataset, &fault->message);
  for (int64_t sample = 0; ok && sample < samples; sample++) {
    const int64_t cell = sample ? last * sample / (samples - 1) : 0;
    topk_box within = region;
    if (by_chunks)
      grid_take(&grid, cell, 1, &within);
    ok = hash_run(reader, about, &within, by_chunks ? 0 : cell, length, hash, fault);
  }
  topk_reader_close(reader);
  return ok;
}

static void add_text(char *lines, const char *name, const char *value) {
  /* A long or odd path is cut here; the hash of its content holds all of it. */
  const size_t used = strlen(lines);
  snprintf(lines + used, TOPK_SETTINGS_SIZE - used, "%s: %.*s\n", name,
           (int)topk_min((int64_t)strcspn(value, "\n"), 400), value);
}

static void add_integer(char *lines, const char *name, int64_t value) {
  add_text(lines, name, describe_point(1, &value).text);
}

static void add_switch(char *lines, const char *name, bool value) {
  add_text(lines, name, value ? "on" : "off");
}

static void add_real(char *lines, const char *name, double value) {
  char text[32];
  snprintf(text, sizeof text, "%.15g", value);
  if (strtod(text, NULL) != value)
    snprintf(text, sizeof text, "%.17g", value);
  add_text(lines, name, text);
}

static const char *path_of(const job_problem *problem, source_id id) {
  return problem->sources[id].about ? problem->sources[id].about->path : "none";
}

static void add_input(char *lines, const job_problem *problem) {
  const job_options *options = problem->options;
  const topk_description *logits = problem->sources[SOURCE_LOGITS].about;
  add_text(lines, "--dataset", logits->path);
  add_text(lines, "the input's shape", describe_shape(logits->dimensions, logits->shape).text);
  add_text(lines, "the input's type", logits->type_name);
  add_switch(lines, "--sum-partials", options->sums_partials);
  add_real(lines, "--alpha", options->alpha);
  add_text(lines, "--bias", path_of(problem, SOURCE_BIAS));
  add_real(lines, "--beta", options->beta);
  if (options->all_axes)
    add_text(lines, "--axis", "all");
  else
    add_integer(lines, "--axis", problem->first_axis);
  topk_message rows;
  topk_message_set(&rows, "%" PRId64 ":%" PRId64, options->first_row,
                   topk_min(options->end_row, problem->shape[0]));
  add_text(lines, "--rows", rows.text);
  add_integer(lines, "--columns", problem->columns);
  add_text(lines, "--targets", path_of(problem, SOURCE_TARGETS));
  add_integer(lines, "--ignore-target", topk_max(options->ignored_target, -1));
}

static void add_results(char *lines, const job_problem *problem) {
  const job_options *options = problem->options;
  topk_message outputs = {""};
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (options->outputs >> field & 1)
      topk_message_add(&outputs, "%s%s", *outputs.text ? "," : "", topk_output_name(field));
  add_integer(lines, "-k", problem->k);
  add_text(lines, "--outputs", outputs.text);
  add_real(lines, "--temperature", options->temperature);
  add_switch(lines, "--smallest", options->smallest);
  add_switch(lines, "--renormalize", options->renormalize);
  add_text(lines, "--index-type", options_index_type_name(options->index_type));
  add_text(lines, "--real-type",
           topk_type_name(options->real_type ? options->real_type
                                             : topk_real_type(problem->query.type)));
}

bool identity_take(job_identity *identity, const job_problem *problem, job_fault *fault) {
  static const char *const CONTENTS[SOURCE_COUNT] = {
      "the hash of the logits", "the hash of the bias", "the hash of the targets"};
  *identity = (job_identity){0};
  char *lines = identity->settings;
  add_input(lines, problem);
  add_results(lines, problem);
  for (int id = 0; id < SOURCE_COUNT; id++) {
    uint64_t hash;
    if (!hash_source(problem, (source_id)id, &hash, fault))
      return false;
    char digits[TOPK_FINGERPRINT_SIZE];
    snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    add_text(lines, CONTENTS[id], digits);
  }
  snprintf(identity->fingerprint, sizeof identity->fingerprint, "%016" PRIx64,
           hash_of(lines, strlen(lines)));
  return true;
}

topk_message identity_difference(const char *was, const char *is) {
  topk_message difference = {""};
  while (*was && *is) {
    const int name = (int)strcspn(is, ":") + 2;
    const int old_length = (int)strcspn(was, "\n");
    const int new_length = (int)strcspn(is, "\n");
    if (strncmp(was, is, (size_t)name) != 0)
      break;
    /* Other options change what is sampled, so the content is named only if nothing else is. */
    const bool follows = *difference.text && strncmp(is, "the hash", 8) == 0;
    if (!follows && strncmp(was, is, (size_t)new_length + 1) != 0)
      topk_message_add(&difference, "%s%.*s was %.*s and is now %.*s", *difference.text ? ", " : "",
                       name - 2, is, old_length - name, was + name, new_length - name, is + name);
    was += old_length + (was[old_length] != 0);
    is += new_length + (is[new_length] != 0);
  }
  if (!*difference.text)
    topk_message_set(&difference, "the fingerprint is that of another version of topk");
  return difference;
}
