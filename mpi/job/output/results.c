#include "parcel.h"

#include "finish.h"
#include "outputs.h"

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

int64_t parcel_element_size(const job_problem *problem, int field) {
  const job_options *options = problem->options;
  if (!(options->outputs >> field & 1))
    return 0;
  if (topk_output_is_list(field) && topk_output_is_integer(field))
    return options->index_type == INDEX_UINT16 ? 2 : options->index_type == INDEX_INT32 ? 4 : 8;
  if (topk_output_is_list(field) && options->real_type)
    return topk_type_size(options->real_type);
  return topk_output_element_size(&problem->query, field);
}

int64_t parcel_offset(const job_problem *problem, int64_t selections, int field) {
  int64_t offset = sizeof(job_totals);
  for (int before = 0; before < field; before++) {
    const int64_t count = selections * topk_output_length(&problem->query, before);
    offset += topk_ceil_div(count * parcel_element_size(problem, before), 8) * 8;
  }
  return offset;
}

int64_t parcel_size(const job_problem *problem, int64_t selections) {
  return parcel_offset(problem, selections, TOPK_OUTPUT_COUNT);
}

static int64_t count_rounded(const job_problem *problem, const double *values, int64_t count) {
  const topk_encoding *encoding = &problem->sources[SOURCE_LOGITS].about->encoding;
  const double offset = encoding->is_scaled ? encoding->offset : 0;
  const double scale = encoding->is_scaled ? encoding->scale : 1;
  int64_t rounded = 0;
  for (int64_t at = 0; at < count; at++) {
    const double stored = (values[at] / problem->options->alpha - offset) / scale;
    rounded += fabs(stored) >= 0x1p53 && isfinite(stored);
  }
  return rounded;
}

static job_totals count_totals(const job_problem *problem, box_sides sides,
                               const topk_output *output) {
  const topk_query *query = &problem->query;
  const topk_type real = topk_real_type(query->type);
  job_totals totals = {.rows = sides.rows * sides.inner};
  for (int64_t at = 0; at < totals.rows; at++) {
    const double peak = topk_load(output->argmax_value, real, at);
    totals.nonfinite_rows += !isfinite(peak);
    const int64_t rank = output->target_rank ? output->target_rank[at] : -1;
    if (rank < 0)
      continue;
    /* Every target has a rank, but NaNs and masks have theirs only by their index. */
    const topk_place place = topk_place_of(query, at / sides.inner, at % sides.inner, sides.inner);
    const bool is_hit =
        rank < query->k && !isnan(peak) &&
        !topk_is_masked(query, topk_load(output->values, real, place.list + rank * place.stride));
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

static void narrow_indices(void *to, int64_t size, const int64_t *from, int64_t count) {
  for (int64_t at = 0; at < count; at++) {
    if (size == 4)
      ((int32_t *)to)[at] = (int32_t)from[at];
    else
      ((uint16_t *)to)[at] = (uint16_t)from[at];
  }
}

/* Returns how many overflow. */
static int64_t convert_reals(void *to, topk_type to_type, const void *from, topk_type from_type,
                             int64_t count) {
  /* From here on, a value rounds to infinity. */
  const double limit = to_type == TOPK_F16   ? 0x1.ffep15
                       : to_type == TOPK_F32 ? 0x1.ffffffp127
                                             : (double)INFINITY;
  int64_t overflows = 0;
  for (int64_t at = 0; at < count; at++) {
    const double value = topk_load(from, from_type, at);
    topk_store(to, to_type, at, value);
    overflows += fabs(value) >= limit && isfinite(value);
  }
  return overflows;
}

void parcel_pack(const job_problem *problem, const topk_box *batch, const topk_output *output,
                 void *parcel) {
  const topk_query *query = &problem->query;
  job_totals *totals = parcel;
  *totals = count_totals(problem, problem_sides(problem, batch), output);
  const int64_t selections = totals->rows;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t size = parcel_element_size(problem, field);
    const int64_t count = selections * topk_output_length(query, field);
    const void *from = topk_output_get(output, field);
    void *to = (char *)parcel + parcel_offset(problem, selections, field);
    if (size == 0)
      continue;
    if (size == topk_output_element_size(query, field))
      memcpy(to, from, (size_t)(count * size));
    else if (topk_output_is_integer(field))
      narrow_indices(to, size, from, count);
    else
      totals->overflowed_values +=
          convert_reals(to, problem->options->real_type, from, topk_real_type(query->type), count);
  }
}
