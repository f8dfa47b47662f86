#include "layout.h"

#include <stdlib.h>

#include "checkpoint.h"

enum { MAX_OUTCOMES = 8, TARGET_OUTCOMES = 6 };

#define INTEGER(key, value)                                                                        \
  { .name = (key), .integer = (value) }
#define REAL(key, value)                                                                           \
  { .name = (key), .is_real = true, .real = (value) }
#define TEXT(key, value)                                                                           \
  { .name = (key), .text = (value) }

topk_box layout_box(const job_problem *problem, int field, const topk_box *box) {
  return problem_with_length(problem, box, topk_output_length(&problem->query, field));
}

int64_t layout_bytes(const job_problem *problem, int field) {
  return problem->selections * topk_output_length(&problem->query, field) *
         results_element_size(problem, field);
}

topk_result_layout layout_of(const job_problem *problem) {
  const topk_description *logits = logits_of(problem);
  const topk_box lists = problem_with_length(problem, &problem->region, problem->options.k);
  topk_result_layout layout = {.dimensions = problem->options.all_axes ? 1 : problem->dimensions,
                               .axis = problem->first_axis};
  for (int d = 0; d < layout.dimensions; d++) {
    layout.shape[d] = lists.count[d];
    layout.labels[d] = logits->labels[d + logits->dimensions - problem->dimensions];
  }
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    layout.element_sizes[field] = results_element_size(problem, field);
  return layout;
}

/* Writes up to MAX_OUTCOMES attributes. */
static void list_outcomes(const job_problem *problem, const job_totals *totals,
                          int64_t resumed_rows, topk_attribute *list) {
  const job_scores scores = totals_scores(totals);
  const topk_attribute outcomes[MAX_OUTCOMES] = {INTEGER("nonfinite_rows", totals->nonfinite_rows),
                                                 INTEGER("resumed_rows", resumed_rows),
                                                 INTEGER("target_count", totals->target_count),
                                                 REAL("nll_sum", totals->nll_sum),
                                                 REAL("mean_nll", scores.mean_nll),
                                                 REAL("perplexity", scores.perplexity),
                                                 REAL("top1_accuracy", scores.top1_accuracy),
                                                 REAL("topk_accuracy", scores.topk_accuracy)};
  const size_t count = MAX_OUTCOMES - (problem->options.targets ? 0 : TARGET_OUTCOMES);
  memcpy(list, outcomes, count * sizeof *list);
}

/* The arguments as a shell would take them. The caller frees the text; NULL if out of memory. */
static char *quote_command(const job_options *options) {
  static const char PLAIN[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  size_t size = 1;
  for (int i = 0; options->arguments[i]; i++)
    size += 4 * strlen(options->arguments[i]) + 3;
  char *command = calloc(size, 1), *end = command;
  for (int i = 0; command && options->arguments[i]; i++) {
    const char *word = options->arguments[i];
    const char *quote = *word && !word[strspn(word, PLAIN)] ? "" : "'";
    end = stpcpy(stpcpy(end, i ? " " : ""), quote);
    for (; *word; word++)
      end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
    end = stpcpy(end, quote);
  }
  return command;
}

bool layout_create(job_part *part, const job_problem *problem, const job_fingerprint *fingerprint,
                   topk_message *error) {
  const job_options *options = &problem->options;
  const topk_description *logits = logits_of(problem);
  char *command = quote_command(options);
  char *files = command ? topk_inodes_describe(&problem->files) : NULL;
  if (!files) {
    free(command);
    return OUT_OF_MEMORY(error);
  }
  const topk_attribute asked[] = {
      INTEGER("format_version", TOPK_FORMAT_VERSION),
      INTEGER("k", problem->options.k),
      INTEGER("axis", options->all_axes ? -1 : problem->first_axis),
      REAL("temperature", options->temperature),
      INTEGER("smallest", options->smallest),
      INTEGER("renormalize", options->renormalize),
      INTEGER("columns", problem->columns),
      INTEGER("first_row", options->first_row),
      TEXT("source", options->input),
      {.name = "source_shape", .integers = logits->shape, .count = logits->dimensions},
      TEXT("source_files", files),
      TEXT("dataset", logits->path),
      TEXT("command", command),
      TEXT("version", topk_version()),
      TEXT("settings", fingerprint->settings),
      TEXT("fingerprint", fingerprint->digits)};
  enum { ASKED = sizeof asked / sizeof *asked };
  topk_attribute attributes[ASKED + MAX_OUTCOMES + 1] = {0};
  memcpy(attributes, asked, sizeof asked);
  list_outcomes(problem, &(job_totals){.nonfinite_rows = -1}, 0, attributes + ASKED);
  topk_result_layout layout = layout_of(problem);
  layout.spare_bytes = CHECKPOINT_SPARE_BYTES;
  topk_message cause;
  const bool ok = topk_result_create(part->path, &layout, attributes, &cause);
  free(files);
  free(command);
  return ok || part_fail(part, cause.text, error);
}

bool layout_complete(job_part *part, const job_problem *problem, const job_totals *totals,
                     int64_t resumed_rows, topk_message *error) {
  topk_attribute attributes[MAX_OUTCOMES + 1] = {0};
  list_outcomes(problem, totals, resumed_rows, attributes);
  topk_message cause;
  return topk_result_update(part->path, attributes, &cause) || part_fail(part, cause.text, error);
}
