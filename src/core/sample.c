/* This file checks a call of topk_sample, and stages the arrays that the back end cannot reach. */
#include <inttypes.h>
#include <stddef.h>

#include "arguments.h"
#include "common/sample.h"
#include "float_state.h"
#include "region.h"
#include "run.h"
#include "tile.h"

/* These are the task's arrays with an element for each row. The outputs come last. */
static const struct {
  const char *name;
  size_t offset;
  bool is_real;
} ARRAYS[] = {{"uniforms", offsetof(topk_sample_task, sampling.uniforms), true},
              {"temperatures", offsetof(topk_sample_task, sampling.temperatures), true},
              {"top_ks", offsetof(topk_sample_task, sampling.top_ks), false},
              {"top_ps", offsetof(topk_sample_task, sampling.top_ps), true},
              {"min_ps", offsetof(topk_sample_task, sampling.min_ps), true},
              {"sample", offsetof(topk_sample_task, sample), false},
              {"log_probability", offsetof(topk_sample_task, log_probability), true},
              {"count", offsetof(topk_sample_task, count), false}};

enum { ARRAY_COUNT = sizeof ARRAYS / sizeof *ARRAYS, FIRST_OUTPUT = ARRAY_COUNT - 3 };

typedef struct host_arrays {
  bool any;
  bool data;
  bool arrays[ARRAY_COUNT];
} host_arrays;

static char *get_array(const topk_sample_task *task, int which) {
  char *array;
  memcpy((void *)&array, (const char *)task + ARRAYS[which].offset, sizeof array);
  return array;
}

static void set_array(topk_sample_task *task, int which, char *array) {
  memcpy((char *)task + ARRAYS[which].offset, (const void *)&array, sizeof array);
}

static int64_t element_size(const topk_sample_task *task, int which) {
  return ARRAYS[which].is_real ? topk_type_size(topk_real_type(task->type)) : 8;
}

static topk_status take_input(topk_context *context, const topk_input *input,
                              topk_sample_task *task) {
  topk_task rows;
  TOPK_TRY(topk_make_task(context, input, NULL, 0, &rows));
  if (input->block || input->column_ids || input->inner > 1)
    return TOPK_REFUSE(context, "topk_sample takes plain rows, but %s is set",
                       input->block        ? "block"
                       : input->column_ids ? "column_ids"
                                           : "inner");
  if (rows.columns > TOPK_MAX_TASK_COLUMNS)
    return TOPK_REFUSE(context, "columns is %" PRId64 ", but topk_sample takes at most 2^30",
                       rows.columns);
  task->data = rows.columns ? rows.data : NULL;
  task->type = input->type;
  task->rows = rows.rows;
  task->columns = rows.columns;
  task->row_stride = rows.columns ? rows.row_stride : 0;
  task->first_column = rows.first_column;
  return TOPK_OK;
}

static topk_status take_settings(topk_context *context, const topk_sampling *given,
                                 topk_sampling *taken) {
  if (!given)
    return TOPK_REFUSE(context, "sampling is NULL");
  TOPK_TRY(topk_check_temperature(context, given->temperature));
  TOPK_TRY(topk_check_top_p(context, given->top_p));
  if (!topk_is_share(given->min_p))
    return TOPK_REFUSE(context, "min_p is %g, but must be from 0 to 1", given->min_p);
  *taken = *given;
  taken->temperature = given->temperature == 0 ? 1 : given->temperature;
  taken->top_p = given->top_p == 0 ? 1 : given->top_p;
  return TOPK_OK;
}

static topk_status check_arrays(topk_context *context, const topk_sample_task *task) {
  const int64_t size = topk_type_size(task->type);
  const topk_region data = {"data", task->data, task->columns * size, task->rows,
                            task->row_stride * size};
  topk_region regions[ARRAY_COUNT];
  for (int which = 0; which < ARRAY_COUNT; which++) {
    const char *array = get_array(task, which);
    if (array || which == 0)
      TOPK_TRY(topk_check_pointer(context, ARRAYS[which].name, array, element_size(task, which)));
    regions[which] =
        topk_dense_region(ARRAYS[which].name, array, task->rows * element_size(task, which));
  }
  for (int output = FIRST_OUTPUT; output < ARRAY_COUNT; output++) {
    TOPK_TRY(topk_check_apart(context, &regions[output], &data));
    for (int other = 0; other < output; other++)
      TOPK_TRY(topk_check_apart(context, &regions[output], &regions[other]));
  }
  return TOPK_OK;
}

static topk_status find_host_arrays(topk_context *context, const topk_sample_task *task,
                                    host_arrays *on_host) {
  TOPK_TRY(topk_needs_staging(context, task->data, &on_host->data));
  on_host->any = on_host->data;
  for (int which = 0; which < ARRAY_COUNT; which++) {
    TOPK_TRY(topk_needs_staging(context, get_array(task, which), &on_host->arrays[which]));
    on_host->any |= on_host->arrays[which];
  }
  return TOPK_OK;
}

/* Returns the task of some of the rows. */
static topk_sample_task batch_of(const topk_sample_task *task, int64_t first, int64_t rows) {
  topk_sample_task batch = *task;
  batch.first_row = first;
  batch.rows = rows;
  if (task->data)
    batch.data = (const char *)task->data + first * task->row_stride * topk_type_size(task->type);
  for (int which = 0; which < ARRAY_COUNT; which++)
    if (get_array(task, which))
      set_array(&batch, which, get_array(task, which) + first * element_size(task, which));
  return batch;
}

static topk_status sample_staged(topk_context *context, const host_arrays *on_host,
                                 const topk_sample_task *callers) {
  topk_sample_task batch = *callers;
  if (on_host->data)
    TOPK_TRY(topk_stage_matrix(context, TOPK_SLOT_DATA, true, batch.type, 0, batch.rows,
                               batch.columns, &batch.data, &batch.row_stride));
  void *arrays;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_OUTPUT, ARRAY_COUNT * batch.rows * 8, &arrays));
  for (int which = 0; which < ARRAY_COUNT; which++) {
    if (!on_host->arrays[which])
      continue;
    set_array(&batch, which, (char *)arrays + which * batch.rows * 8);
    if (which < FIRST_OUTPUT)
      TOPK_TRY(topk_copy_bytes(context, get_array(&batch, which), get_array(callers, which),
                               batch.rows * element_size(&batch, which)));
  }
  TOPK_TRY(context->backend->sample(context, &batch));
  for (int which = FIRST_OUTPUT; which < ARRAY_COUNT; which++)
    if (on_host->arrays[which])
      TOPK_TRY(topk_copy_bytes(context, get_array(callers, which), get_array(&batch, which),
                               batch.rows * element_size(&batch, which)));
  return TOPK_OK;
}

static topk_status sample_in_batches(topk_context *context, const host_arrays *on_host,
                                     const topk_sample_task *task) {
  const int64_t row_bytes =
      (int64_t)ARRAY_COUNT * 8 + (on_host->data ? task->columns * topk_type_size(task->type) : 0);
  const int64_t most = topk_max(topk_staging_bytes(context) / row_bytes, 1);
  for (int64_t first = 0; first < task->rows; first += most) {
    const topk_sample_task batch = batch_of(task, first, topk_min(most, task->rows - first));
    TOPK_TRY(sample_staged(context, on_host, &batch));
  }
  return TOPK_OK;
}

topk_status topk_sample(topk_context *context, const topk_input *input,
                        const topk_sampling *sampling, int64_t *sample, void *log_probability,
                        int64_t *count) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  topk_sample_task task = {.sample = sample,
                           .log_probability = log_probability,
                           .count = count,
                           .faults = context->faults};
  TOPK_TRY(take_input(context, input, &task));
  TOPK_TRY(take_settings(context, sampling, &task.sampling));
  if (task.rows == 0)
    return TOPK_OK;
  TOPK_TRY(check_arrays(context, &task));
  host_arrays on_host;
  TOPK_TRY(find_host_arrays(context, &task, &on_host));
  return topk_run_end(context, on_host.any || !context->backend->is_remote,
                      on_host.any ? sample_in_batches(context, &on_host, &task)
                                  : context->backend->sample(context, &task));
}
