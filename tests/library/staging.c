/* A stand-in for a GPU, so that staging and tiling are tested on any machine. */
#include "common/sample.h"
#include "common/sift.h"
#include "core/outputs.h"
#include "device_memory.h"
#include "suite.h"

static void require_ours(const char *name, const void *pointer) {
  if (pointer && !is_device_memory(pointer))
    fail_case("%s reached the back end in host memory", name);
}

static topk_status reaches(topk_context *context, const void *pointer, bool *reached) {
  (void)context;
  *reached = is_device_memory(pointer);
  return TOPK_OK;
}

static void require_task(const topk_task *task) {
  require_ours("data", task->data);
  require_ours("column_ids", task->column_ids);
  require_ours("targets", task->targets);
  require_ours("target_values", task->target_values);
  require_ours("lengths", task->lengths);
  require_ours("uniforms", task->sink.output.sample ? task->uniforms : NULL);
  require_ours("records", task->sink.records);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    require_ours(topk_output_name(field), topk_output_get(&task->sink.output, field));
}

static topk_status select_task(topk_context *context, const topk_task *task) {
  require_task(task);
  return topk_cpu_backend()->select(context, task);
}

static topk_status settle_ids(topk_context *context, const topk_task *task,
                              const void *by_position) {
  require_task(task);
  require_ours("records", by_position);
  return topk_cpu_backend()->settle_ids(context, task, by_position);
}

static topk_status finish(topk_context *context, const topk_task *task, const void *records) {
  require_task(task);
  require_ours("records", records);
  return topk_cpu_backend()->finish(context, task, records);
}

static topk_status reduce_splitk(topk_context *context, const topk_splitk_task *task) {
  require_ours("partials", task->operands.partials);
  require_ours("c", task->operands.c);
  require_ours("d", task->operands.d);
  return topk_cpu_backend()->reduce_splitk(context, task);
}

static topk_status sample(topk_context *context, const topk_sample_task *task) {
  const topk_sampling *given = &task->sampling;
  const void *arrays[] = {task->data,    given->uniforms,       given->temperatures,
                          given->top_ks, given->top_ps,         given->min_ps,
                          task->sample,  task->log_probability, task->count};
  for (int i = 0; i < COUNT_OF(arrays); i++)
    require_ours("an array of topk_sample", arrays[i]);
  return topk_cpu_backend()->sample(context, task);
}

static topk_status sift(topk_context *context, const topk_sift_task *task) {
  require_ours("pieces", task->pieces);
  require_ours("candidates", task->candidates);
  require_ours("histogram", task->histogram);
  for (int64_t i = 0; i < task->piece_count; i++) {
    require_ours("data", task->pieces[i].data);
    require_ours("column_ids", task->pieces[i].column_ids);
  }
  return topk_cpu_backend()->sift(context, task);
}

const topk_backend *staging_backend(void) {
  static topk_backend backend;
  backend = *topk_cpu_backend();
  backend.name = "staging";
  backend.is_remote = true;
  backend.allocate = stand_in_allocate;
  backend.release = stand_in_release;
  backend.reaches = reaches;
  backend.select = select_task;
  backend.settle_ids = settle_ids;
  backend.finish = finish;
  backend.sift = sift;
  backend.reduce_splitk = reduce_splitk;
  backend.sample = sample;
  return &backend;
}
