#include "arguments.h"

#include <inttypes.h>
#include <stdio.h>

#include "block.h"
#include "hash.h"
#include "outputs.h"

const char *topk_type_name(topk_type type) {
  return type == TOPK_F32 ? "f32" : type == TOPK_F64 ? "f64" : type == TOPK_F16 ? "f16" : "bf16";
}

static topk_status take_input(topk_context *context, const topk_input *input, bool is_fortran,
                              topk_task *task) {
  TOPK_TRY(topk_check_type(context, "type", input->type));
  TOPK_TRY(topk_check_size(context, "rows", input->rows));
  TOPK_TRY(topk_check_size(context, "columns", input->columns));
  TOPK_TRY(topk_check_size(context, "inner", input->inner));
  TOPK_TRY(topk_check_size(context, "row_stride", input->row_stride));
  TOPK_TRY(topk_check_size(context, "first_column", input->first_column));
  const int64_t inner = input->inner ? input->inner : 1;
  TOPK_TRY(topk_check_product(context, "columns * inner", input->columns, inner));
  TOPK_TRY(topk_check_product(context, "rows * inner", input->rows, inner));
  const int64_t dense = input->columns * inner;
  const int64_t row_stride = input->row_stride ? input->row_stride : dense;
  if (row_stride < dense)
    return TOPK_REFUSE(context, "row_stride is %" PRId64 ", less than a row's %" PRId64 " elements",
                       row_stride, dense);
  TOPK_TRY(topk_check_product(context, "rows * row_stride", input->rows, row_stride));
  if (input->column_ids)
    TOPK_TRY(topk_check_pointer(context, "column_ids", input->column_ids, 8));
  *task = (topk_task){.query.type = input->type,
                      .data = input->data,
                      .rows = input->rows,
                      .columns = input->columns,
                      .inner = inner,
                      .row_stride = row_stride,
                      .column_stride = inner,
                      .first_column = input->first_column,
                      .column_ids = input->column_ids};
  if (input->block) {
    TOPK_TRY(topk_take_block(context, input, is_fortran, task));
    TOPK_TRY(topk_check_product(context, "rows * the block's cells", task->rows, task->columns));
  }
  return task->rows && task->columns
             ? topk_check_pointer(context, "data", input->data, topk_type_size(input->type))
             : TOPK_OK;
}

static topk_status take_cumulative(topk_context *context, const topk_options *options,
                                   topk_task *task) {
  const bool samples = task->query.wanted & TOPK_WANT_SAMPLE;
  TOPK_TRY(topk_check_top_p(context, options->top_p));
  if (options->unsorted && (samples || options->top_p > 0))
    return TOPK_REFUSE(context, "%s needs sorted lists, but unsorted is set",
                       samples ? "sample" : "top_p");
  task->query.top_p = options->top_p > 0 ? options->top_p : 1;
  task->query.ragged |= options->top_p > 0;
  if (!samples || task->rows == 0)
    return TOPK_OK;
  task->uniforms = options->uniforms;
  return topk_check_pointer(context, "uniforms", task->uniforms,
                            topk_type_size(topk_real_type(task->query.type)));
}

static topk_status take_targets(topk_context *context, const topk_options *options,
                                topk_task *task) {
  enum { MAX_TARGETS_PER_ROW = 1 << 24 };
  const int64_t count = options->targets_per_row;
  if (count < 0 || count > MAX_TARGETS_PER_ROW)
    return TOPK_REFUSE(context, "targets_per_row is %" PRId64 ", but must be from 0 to 2^24",
                       count);
  if (!(task->query.wanted & TOPK_WANT_TARGETS))
    return TOPK_OK;
  if (count > 1 && (task->inner > 1 || (task->query.wanted & TOPK_WANT_TARGET_RANK)))
    return TOPK_REFUSE(context, "targets_per_row is %" PRId64 ", but %s needs one target a row",
                       count, task->inner > 1 ? "an inner above 1" : "target_rank");
  TOPK_TRY(topk_check_product(context, "rows * targets_per_row", task->rows, count));
  task->query.targets_per_row = topk_max(count, 1);
  if (task->rows == 0)
    return TOPK_OK;
  task->targets = options->targets;
  task->target_values = options->target_values;
  TOPK_TRY(topk_check_pointer(context, "targets", task->targets, 8));
  return task->target_values ? topk_check_pointer(context, "target_values", task->target_values,
                                                  topk_type_size(topk_real_type(task->query.type)))
                             : TOPK_OK;
}

static topk_status take_options(topk_context *context, const topk_options *options, unsigned wanted,
                                topk_task *task) {
  const bool needs_k = wanted & TOPK_WANT_WITH_K;
  if (options->k < needs_k)
    return TOPK_REFUSE(context, "k is %" PRId64 ", but must be at least 1", options->k);
  const int64_t k = needs_k ? options->k : 1;
  TOPK_TRY(topk_check_size(context, "k", k));
  TOPK_TRY(topk_check_product(context, "rows * inner * k", task->rows * task->inner, k));
  TOPK_TRY(topk_check_temperature(context, options->temperature));
  const bool is_fortran = options->index_base == TOPK_FORTRAN_BASE;
  if (options->index_base != 0 && options->index_base != 1 && !is_fortran)
    return TOPK_REFUSE(context, "index_base is %" PRId64 ", but must be 0 or 1",
                       options->index_base);
  task->query = (topk_query){.type = task->query.type,
                             .wanted = wanted,
                             .k = k,
                             .temperature = options->temperature == 0 ? 1 : options->temperature,
                             .index_base = is_fortran ? 0 : options->index_base,
                             .smallest = options->smallest,
                             .magnitude = options->magnitude,
                             .renormalize = options->renormalize,
                             .ragged = options->ragged || options->lengths,
                             .unsorted = options->unsorted,
                             .targets_per_row = 1};
  task->first_position = is_fortran;
  task->lengths = task->rows ? options->lengths : NULL;
  if (task->lengths)
    TOPK_TRY(topk_check_pointer(context, "lengths", task->lengths, 8));
  TOPK_TRY(take_targets(context, options, task));
  return take_cumulative(context, options, task);
}

topk_status topk_make_task(topk_context *context, const topk_input *input,
                           const topk_options *options, unsigned wanted, topk_task *task) {
  static const topk_options defaults;
  if (!input)
    return TOPK_REFUSE(context, "input is NULL");
  if (wanted > TOPK_WANT_ALL)
    return TOPK_REFUSE(context, "wanted is %u, which has bits that name no output", wanted);
  options = options ? options : &defaults;
  TOPK_TRY(take_input(context, input, options->index_base == TOPK_FORTRAN_BASE, task));
  return take_options(context, options, wanted, task);
}

topk_status topk_count_columns(topk_context *context, const topk_task *task, int64_t *supplied) {
  *supplied = task->columns;
  if (!task->column_ids)
    return TOPK_OK;
  if (context->backend->is_remote) {
    bool ids_on_device = false;
    bool data_on_device = true;
    TOPK_TRY(context->backend->reaches(context, task->column_ids, &ids_on_device));
    if (ids_on_device && task->rows && task->columns)
      TOPK_TRY(context->backend->reaches(context, task->data, &data_on_device));
    if (!data_on_device)
      return TOPK_REFUSE(context, "column_ids is in device memory, but data is in host memory");
    if (ids_on_device)
      return TOPK_OK;
  }
  /* Reading all the ids would double the time for particles, so finishing checks their limit. */
  *supplied = 0;
  for (int64_t column = 0; column < task->columns && *supplied < task->query.k; column++)
    *supplied += task->column_ids[column] >= 0;
  return TOPK_OK;
}

topk_status topk_check_k(topk_context *context, const topk_query *query, int64_t supplied) {
  if (query->k <= supplied || (query->ragged && (supplied || !(query->wanted & TOPK_WANT_TARGETS))))
    return TOPK_OK;
  if (query->ragged || !(query->wanted & TOPK_WANT_WITH_K))
    return TOPK_REFUSE(context, "0 columns were supplied, but a row needs at least 1");
  return TOPK_REFUSE(context, "k is %" PRId64 ", more than the %" PRId64 " columns supplied",
                     query->k, supplied);
}

enum { MAX_INPUT_REGIONS = 6 };

/* Lists what the task reads, and returns how many regions that is. */
static int list_inputs(const topk_task *task, topk_region *regions) {
  const int64_t size = topk_type_size(task->query.type);
  const int64_t real_size = topk_type_size(topk_real_type(task->query.type));
  const int64_t selections = task->rows * task->inner;
  const int64_t targets = selections * task->query.targets_per_row;
  /* A task that only finishes has no columns. It reads the uniforms, and several targets. */
  const int read = task->columns ? MAX_INPUT_REGIONS : task->query.targets_per_row > 1 ? 3 : 1;
  const topk_region inputs[MAX_INPUT_REGIONS] = {
      topk_dense_region("uniforms", task->uniforms, selections * real_size),
      topk_dense_region("targets", task->targets, targets * 8),
      topk_dense_region("target_values", task->target_values, targets * real_size),
      {"data", task->offsets ? NULL : task->data, task->columns * task->inner * size, task->rows,
       task->row_stride * size},
      topk_dense_region("column_ids", task->column_ids, task->columns * 8),
      topk_dense_region("lengths", task->lengths, selections * 8)};
  int count = 0;
  for (int i = 0; i < read; i++)
    if (inputs[i].start)
      regions[count++] = inputs[i];
  return count;
}

topk_status topk_check_output(topk_context *context, const topk_query *query,
                              const topk_output *output) {
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const void *pointer = topk_output_get(output, field);
    if (!pointer)
      continue;
    if (!(query->wanted >> field & 1))
      return TOPK_REFUSE(context, "%s is not among the outputs that the partial was created for",
                         topk_output_name(field));
    TOPK_TRY(topk_check_pointer(context, topk_output_name(field), pointer,
                                topk_output_element_size(query, field)));
  }
  return TOPK_OK;
}

topk_status topk_check_outputs_apart(topk_context *context, const topk_task *task) {
  topk_region regions[MAX_INPUT_REGIONS + TOPK_OUTPUT_COUNT];
  int count = list_inputs(task, regions);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const void *pointer = topk_output_get(&task->sink.output, field);
    if (!pointer)
      continue;
    const topk_region written =
        topk_dense_region(topk_output_name(field), pointer,
                          task->rows * task->inner * topk_output_bytes(&task->query, field));
    for (int i = 0; i < count; i++)
      TOPK_TRY(topk_check_apart(context, &written, &regions[i]));
    if (task->offsets)
      TOPK_TRY(topk_check_apart_from_cells(context, &written, task));
    regions[count++] = written;
  }
  return TOPK_OK;
}

uint64_t topk_hash_shape(const topk_task *task) {
  const topk_query *query = &task->query;
  int64_t words[] = {0,
                     0,
                     task->rows,
                     task->inner,
                     query->type,
                     query->wanted,
                     query->k,
                     query->targets_per_row,
                     query->index_base,
                     query->smallest,
                     query->magnitude,
                     query->renormalize,
                     query->ragged,
                     query->unsorted};
  memcpy(words, &query->temperature, sizeof *words);
  memcpy(words + 1, &query->top_p, sizeof *words);
  return topk_hash_words(words, sizeof words / sizeof *words);
}

bool topk_describe_mismatch(const topk_task *a, const topk_task *b, char *text, size_t size) {
  const topk_query *p = &a->query;
  const topk_query *q = &b->query;
  if (p->type != q->type) {
    snprintf(text, size, "type (%s and %s)", topk_type_name(p->type), topk_type_name(q->type));
    return true;
  }
  if (p->temperature != q->temperature) {
    snprintf(text, size, "temperature (%.17g and %.17g)", p->temperature, q->temperature);
    return true;
  }
  if (p->top_p != q->top_p) {
    snprintf(text, size, "top_p (%.17g and %.17g)", p->top_p, q->top_p);
    return true;
  }
  const struct {
    const char *name;
    int64_t first, second;
  } pairs[] = {{"rows", a->rows, b->rows},
               {"inner", a->inner, b->inner},
               {"wanted outputs", p->wanted, q->wanted},
               {"k", p->k, q->k},
               {"targets_per_row", p->targets_per_row, q->targets_per_row},
               {"smallest", p->smallest, q->smallest},
               {"magnitude", p->magnitude, q->magnitude},
               {"renormalize", p->renormalize, q->renormalize},
               {"ragged", p->ragged, q->ragged},
               {"unsorted", p->unsorted, q->unsorted},
               {"index_base", p->index_base, q->index_base}};
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
    if (pairs[i].first != pairs[i].second) {
      snprintf(text, size, "%s (%" PRId64 " and %" PRId64 ")", pairs[i].name, pairs[i].first,
               pairs[i].second);
      return true;
    }
  }
  return false;
}
