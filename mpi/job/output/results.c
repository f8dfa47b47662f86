#include "results.h"

enum { ALIGNMENT = 16 };

void totals_add(job_totals *totals, const job_totals *more) {
  totals->rows += more->rows;
  totals->nonfinite_rows += more->nonfinite_rows;
  totals->rounded_values += more->rounded_values;
  totals->overflowed_values += more->overflowed_values;
  totals->target_count += more->target_count;
  totals->top1_count += more->top1_count;
  totals->topk_count += more->topk_count;
  totals->nll_sum += more->nll_sum;
}

job_scores totals_scores(const job_totals *totals) {
  const double count = totals->target_count ? (double)totals->target_count : (double)NAN;
  return (job_scores){totals->nll_sum / count, exp(totals->nll_sum / count),
                      (double)totals->top1_count / count, (double)totals->topk_count / count};
}

int64_t results_element_size(const job_problem *problem, int field) {
  const job_options *options = &problem->options;
  if (!(options->outputs >> field & 1) &&
      !(options->wants_coordinates && 1 << field == TOPK_WANT_INDICES))
    return 0;
  if (topk_output_is_list(field) && topk_output_is_integer(field))
    return options->index_type == INDEX_UINT16 ? 2 : options->index_type == INDEX_INT32 ? 4 : 8;
  if (topk_output_is_list(field))
    return topk_type_size(options->real_type);
  return topk_output_element_size(&problem->query, field);
}

static int64_t field_bytes(const job_problem *problem, int64_t selections, int field) {
  const topk_query *query = &problem->query;
  const int64_t size =
      topk_max(topk_output_element_size(query, field), results_element_size(problem, field));
  const int64_t count = query->wanted >> field & 1 ? topk_output_length(query, field) : 0;
  return topk_ceil_div(selections * count * size, ALIGNMENT) * ALIGNMENT;
}

/* The uncut counts come first in the memory. */
static int64_t uncut_bytes(const job_problem *problem, int64_t selections) {
  return problem->uncut_query.wanted ? topk_ceil_div(selections * 8, ALIGNMENT) * ALIGNMENT : 0;
}

int64_t results_bytes(const job_problem *problem, int64_t selections) {
  int64_t bytes = uncut_bytes(problem, selections);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    bytes += field_bytes(problem, selections, field);
  return bytes;
}

topk_output results_output(const job_problem *problem, const job_results *results) {
  const int64_t selections = problem_sides(problem, &results->batch).selections;
  topk_output output = {0};
  char *next = (char *)results->memory + uncut_bytes(problem, selections);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t bytes = field_bytes(problem, selections, field);
    topk_output_set(&output, field, bytes ? next : NULL);
    next += bytes;
  }
  return output;
}

topk_output results_uncut_output(const job_problem *problem, const job_results *results) {
  return (topk_output){.count = problem->uncut_query.wanted ? results->memory : NULL};
}

static int64_t count_rounded(const job_problem *problem, const double *values, int64_t count) {
  const topk_encoding *encoding = &logits_of(problem)->encoding;
  const double offset = encoding->is_scaled ? encoding->offset : 0;
  const double scale = encoding->is_scaled ? encoding->scale : 1;
  int64_t rounded = 0;
  for (int64_t at = 0; at < count; at++) {
    const double stored = (values[at] / problem->options.alpha - offset) / scale;
    rounded += fabs(stored) >= 0x1p53 && isfinite(stored);
  }
  return rounded;
}

static job_totals count_totals(const job_problem *problem, const job_results *results,
                               const topk_output *output) {
  const topk_query *query = &problem->query;
  const box_sides sides = problem_sides(problem, &results->batch);
  const int64_t *uncut_counts = results_uncut_output(problem, results).count;
  const topk_type real = topk_real_type(query->type);
  job_totals totals = {.rows = sides.selections};
  for (int64_t at = 0; at < totals.rows; at++) {
    const double maximum = topk_load(output->argmax_value, real, at);
    totals.nonfinite_rows += !isfinite(maximum);
    const int64_t rank = output->target_rank ? output->target_rank[at] : -1;
    if (rank < 0)
      continue;
    /* Every target has a rank, but NaNs and masks have theirs only by their index. */
    const topk_place place = topk_place_of(query, at / sides.inner, at % sides.inner, sides.inner);
    const double listed =
        rank < query->k ? topk_load(output->values, real, place.list + rank * place.stride) : NAN;
    const bool is_listed =
        uncut_counts ? rank < uncut_counts[at] : !isnan(listed) && !topk_is_masked(query, listed);
    const bool is_hit = is_listed && !isnan(maximum);
    totals.target_count++;
    totals.top1_count += is_hit && rank == 0;
    totals.topk_count += is_hit;
    totals.nll_sum -= topk_load(output->target_log_probability, real, at);
  }
  if (problem->may_round)
    totals.rounded_values = count_rounded(
        problem, output->values ? output->values : output->argmax_value, totals.rows * query->k);
  return totals;
}

/* These two work in place, so elements move by memcpy, which may alias any type. */
static void narrow_indices(char *indices, int64_t size, int64_t count) {
  for (int64_t at = 0, index; at < count; at++) {
    memcpy(&index, indices + 8 * at, 8);
    if (size == 4)
      memcpy(indices + 4 * at, &(int32_t){(int32_t)index}, 4);
    else
      memcpy(indices + 2 * at, &(uint16_t){(uint16_t)index}, 2);
  }
}

/* Returns how many overflow. */
static int64_t convert_reals(char *reals, topk_type to, topk_type from, int64_t count) {
  /* From here on, a value rounds to infinity. */
  const double limit = to == TOPK_F16    ? 0x1.ffep15
                       : to == TOPK_BF16 ? 0x1.ffp127
                       : to == TOPK_F32  ? 0x1.ffffffp127
                                         : (double)INFINITY;
  int64_t overflows = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t at = to == TOPK_F64 ? count - 1 - i : i;
    float narrow = 0;
    double value;
    if (from == TOPK_F64) {
      memcpy(&value, reals + 8 * at, 8);
    } else {
      memcpy(&narrow, reals + 4 * at, 4);
      value = (double)narrow;
    }
    topk_store(reals, to, at, value);
    overflows += fabs(value) >= limit && isfinite(value);
  }
  return overflows;
}

void results_pack(const job_problem *problem, job_results *results) {
  const topk_query *query = &problem->query;
  const topk_output output = results_output(problem, results);
  job_totals *totals = &results->totals;
  *totals = count_totals(problem, results, &output);
  results->is_packed = true;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t size = results_element_size(problem, field), count = totals->rows * query->k;
    char *list = topk_output_get(&output, field);
    if (size == 0 || size == topk_output_element_size(query, field))
      continue;
    if (topk_output_is_integer(field))
      narrow_indices(list, size, count);
    else
      totals->overflowed_values +=
          convert_reals(list, problem->options.real_type, topk_real_type(query->type), count);
  }
}
