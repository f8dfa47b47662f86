/* Holds outputs to the documented error bounds. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "check.h"
#include "expected.h"

typedef enum bound { EXACT, PROBABILITY, LOGARITHM, ENTROPY, TAIL } bound;

typedef struct comparison {
  const oracle *expected;
  const expected_selection *selection;
  int64_t rank;
  mismatch *wrong;
  int64_t count; /* after any cut by top_p */
} comparison;

static bool is_within(bound kind, bool wide, double got, double wanted) {
  if (isnan(got) || isnan(wanted))
    return isnan(got) && isnan(wanted);
  const double error = fabs(got - wanted);
  switch (kind) {
  case PROBABILITY:
    if (wanted <= 1e-30)
      return got >= 0 && got <= 1.0001e-30;
    return error <= (wide ? 1e-11 : 2e-5) * wanted && got <= 1;
  case LOGARITHM:
    if (isinf(got) || isinf(wanted))
      return got == (wide ? wanted : (float)wanted);
    return error <= (wide ? 1e-11 + 1e-11 * fabs(wanted) : 2e-5 + 2e-6 * fabs(wanted));
  case ENTROPY:
    return error <= (wide ? 1e-11 : 1e-4) && got >= 0;
  case TAIL:
    return error <= (wide ? 1e-11 : 2e-5) && got >= 0;
  default:
    return got == wanted && !signbit(got) == !signbit(wanted);
  }
}

static bool differ(const comparison *c, const char *name, const char *detail) {
  const expected_selection *s = c->selection;
  const expected_entry *entry = &s->entries[c->rank];
  c->wrong->selection = s->row * c->expected->inner + s->along;
  snprintf(c->wrong->text, sizeof c->wrong->text,
           "%s at row %" PRId64 ", inner %" PRId64 ", rank %" PRId64 ": %s (that rank is x[%" PRId64
           "] = %.9g; the first is x[%" PRId64 "] = %.9g; the last kept is %.9g)",
           name, s->row, s->along, c->rank, detail, entry->index, entry->value, s->entries->index,
           s->entries->value, s->entries[c->expected->k - 1].value);
  return false;
}

static bool same_integer(const comparison *c, const char *name, const int64_t *output, int64_t at,
                         int64_t wanted) {
  if (!output || output[at] == wanted)
    return true;
  char detail[80];
  snprintf(detail, sizeof detail, "got %" PRId64 ", wanted %" PRId64, output[at], wanted);
  return differ(c, name, detail);
}

static bool same_real(const comparison *c, const char *name, const void *output, int64_t at,
                      bound kind, double wanted) {
  if (!output)
    return true;
  const double got = element_value(output, c->expected->real_type, at);
  if (is_within(kind, c->expected->real_type == TOPK_F64, got, wanted))
    return true;
  char detail[80];
  snprintf(detail, sizeof detail, "got %.17g, wanted %.17g", got, wanted);
  return differ(c, name, detail);
}

static int compare_indices(const void *left, const void *right) {
  const int64_t a = ((const expected_entry *)left)->index,
                b = ((const expected_entry *)right)->index;
  return (a > b) - (a < b);
}

static int64_t place_in_list(const comparison *c, int64_t rank) {
  return (c->selection->row * c->expected->k + rank) * c->expected->inner + c->selection->along;
}

/* Puts the entries in the order of an unsorted list's indices. Each is used once, so a list that
 * has a wrong or repeated index is left to differ. */
static void follow_order(const comparison *c, const int64_t *indices, expected_entry *entries) {
  const size_t count = (size_t)c->selection->count;
  expected_entry *by_index = malloc((count + 1) * sizeof *by_index);
  bool *is_used = calloc(count + 1, 1);
  CHECK(by_index && is_used && indices, "an unsorted list needs its indices to be checked");
  qsort(memcpy(by_index, entries, count * sizeof *entries), count, sizeof *entries,
        compare_indices);
  for (size_t rank = 0; rank < count; rank++) {
    const expected_entry wanted = {.index = indices[place_in_list(c, (int64_t)rank)]};
    const expected_entry *found = bsearch(&wanted, by_index, count, sizeof wanted, compare_indices);
    entries[rank].index = INT64_MIN;
    if (found && !is_used[found - by_index]) {
      is_used[found - by_index] = true;
      entries[rank] = *found;
    }
  }
  free(by_index);
  free(is_used);
}

static bool lists_agree(comparison c, const topk_output *output) {
  const int64_t k = c.expected->k;
  expected_entry *entries = malloc((size_t)k * sizeof *entries);
  CHECK(entries, "out of memory");
  memcpy(entries, c.selection->entries, (size_t)k * sizeof *entries);
  for (int64_t rank = c.count; rank < k; rank++)
    entries[rank] = (expected_entry){-1, NAN, -INFINITY};
  if (c.expected->is_unsorted)
    follow_order(&c, output->indices, entries);
  bool agree = true;
  for (c.rank = 0; c.rank < k && agree; c.rank++) {
    const expected_entry *entry = &entries[c.rank];
    const int64_t at = place_in_list(&c, c.rank);
    const double log_p = entry->log_probability;
    agree = same_integer(&c, "indices", output->indices, at, entry->index) &&
            same_real(&c, "values", output->values, at, EXACT, entry->value) &&
            same_real(&c, "probabilities", output->probabilities, at,
                      isinf(log_p) ? EXACT : PROBABILITY, exp(log_p)) &&
            same_real(&c, "log_probabilities", output->log_probabilities, at, LOGARITHM, log_p);
  }
  free(entries);
  return agree;
}

static bool summary_agrees(comparison c, const topk_output *output) {
  const expected_selection *s = c.selection;
  const int64_t at = s->row * c.expected->inner + s->along;
  return same_integer(&c, "count", output->count, at, c.count) &&
         same_integer(&c, "argmax", output->argmax, at, s->entries->index) &&
         same_real(&c, "argmax_value", output->argmax_value, at, EXACT, s->entries->value) &&
         same_real(&c, "logsumexp", output->logsumexp, at, LOGARITHM, s->logsumexp) &&
         same_real(&c, "entropy", output->entropy, at, isinf(s->top) ? EXACT : ENTROPY,
                   s->entropy) &&
         same_integer(&c, "target_rank", output->target_rank, at, s->target_rank) &&
         same_real(&c, "target_log_probability", output->target_log_probability, at,
                   s->target_rank < 0 ? EXACT : LOGARITHM, s->target_log_probability);
}

/* Returns how far a running sum may be from its exact value, as a share of that value. */
static double slack_of(const comparison *c) {
  return c->expected->real_type == TOPK_F64 ? 1e-11 : 2e-5;
}

static double running_sum(const comparison *c, int64_t count) {
  long double sum = 0;
  for (int64_t rank = 0; rank < count; rank++)
    sum += exp(c->selection->entries[rank].log_probability);
  return (double)sum;
}

/* Counts the entries up to the first at which the running sum passes the threshold, or else all of
 * them. */
static int64_t count_to_pass(const comparison *c, double threshold) {
  long double sum = 0;
  int64_t count = 0;
  while (count < c->count && !(sum > threshold))
    sum += exp(c->selection->entries[count++].log_probability);
  return count;
}

static bool sample_agrees(const comparison *c, const int64_t *samples, int64_t at) {
  const double total = running_sum(c, c->count), threshold = c->selection->uniform * total;
  if (!samples || !(total > 0))
    return same_integer(c, "sample", samples, at, -1);
  const int64_t last = count_to_pass(c, threshold * (1 + slack_of(c))) - 1;
  int64_t rank = count_to_pass(c, threshold * (1 - slack_of(c))) - 1;
  while (rank < last && c->selection->entries[rank].index != samples[at] &&
         c->selection->entries[rank + 1].log_probability > -200)
    rank++;
  return same_integer(c, "sample", samples, at, c->selection->entries[rank].index);
}

static bool selection_agrees(comparison c, const topk_output *output) {
  const expected_selection *s = c.selection;
  const int64_t at = s->row * c.expected->inner + s->along;
  const bool is_masked = s->entropy == 0 && isinf(s->top);
  return summary_agrees(c, output) &&
         same_real(&c, "tail_probability", output->tail_probability, at, is_masked ? EXACT : TAIL,
                   is_masked ? 0 : 1 - s->list_share * running_sum(&c, c.count)) &&
         sample_agrees(&c, output->sample, at) && lists_agree(c, output);
}

/* Returns where the outputs end the list, or -1 if none shows it. */
static int64_t shown_count(const comparison *c, const topk_output *output) {
  if (output->count)
    return output->count[c->selection->row * c->expected->inner + c->selection->along];
  int64_t count = output->indices ? 0 : -1;
  while (output->indices && count < c->count && output->indices[place_in_list(c, count)] >= 0)
    count++;
  return count;
}

/* Any cut within rounding of top_p is right, if all outputs agree on it. */
static bool some_cut_agrees(comparison c, const topk_output *output) {
  const int64_t least = count_to_pass(&c, c.expected->top_p * (1 - slack_of(&c)));
  const int64_t most = count_to_pass(&c, c.expected->top_p * (1 + slack_of(&c)));
  const int64_t shown = shown_count(&c, output);
  const bool is_shown = shown >= least && shown <= most;
  for (c.count = is_shown ? shown : least; c.count <= (is_shown ? shown : most); c.count++)
    if (selection_agrees(c, output))
      return true;
  return false;
}

bool oracle_agrees(const oracle *expected, const topk_output *output, mismatch *wrong) {
  for (int64_t i = 0; i < expected->count; i++) {
    const comparison c = {expected, &expected->selections[i], 0, wrong,
                          expected->selections[i].count};
    if (!(expected->top_p > 0 ? some_cut_agrees(c, output) : selection_agrees(c, output)))
      return false;
  }
  return true;
}

bool oracle_check(const topk_input *input, const topk_options *options, const topk_output *output,
                  int64_t samples, mismatch *wrong) {
  oracle *expected = oracle_create(input, options, samples);
  const bool agrees = oracle_agrees(expected, output, wrong);
  oracle_destroy(expected);
  return agrees;
}
