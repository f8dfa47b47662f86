#include "parcel.h"

#include "outputs.h"

void totals_add(job_totals *totals, const job_totals *more) {
  totals->rows += more->rows;
  totals->nonfinite_rows += more->nonfinite_rows;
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

topk_type parcel_real_type(int64_t size) {
  return size == 8 ? TOPK_F64 : size == 4 ? TOPK_F32 : TOPK_F16;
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

static job_totals count_totals(const job_problem *problem, int64_t selections,
                               const topk_output *output) {
  const topk_type real = topk_real_type(problem->query.type);
  job_totals totals = {.rows = selections};
  for (int64_t at = 0; at < selections; at++) {
    totals.nonfinite_rows += !isfinite(topk_load(output->argmax_value, real, at));
    if (output->target_rank && output->target_rank[at] >= 0) {
      totals.target_count++;
      totals.top1_count += output->target_rank[at] == 0;
      totals.topk_count += output->target_rank[at] < problem->k;
      totals.nll_sum -= topk_load(output->target_log_probability, real, at);
    }
  }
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

void parcel_pack(const job_problem *problem, int64_t selections, const topk_output *output,
                 void *parcel) {
  const topk_query *query = &problem->query;
  *(job_totals *)parcel = count_totals(problem, selections, output);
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
      for (int64_t at = 0; at < count; at++)
        topk_store(to, parcel_real_type(size), at,
                   topk_load(from, topk_real_type(query->type), at));
  }
}
