/* A stand-in for a GPU, so that staging and tiling are tested on any machine. */
#include "outputs.h"
#include "suite.h"

enum { MAX_BLOCKS = 1024 };

static struct {
  uintptr_t begin;
  uintptr_t end;
} blocks[MAX_BLOCKS];
static int block_count;

static bool is_ours(const void *pointer) {
  for (int i = 0; i < block_count; i++)
    if (blocks[i].begin <= (uintptr_t)pointer && (uintptr_t)pointer < blocks[i].end)
      return true;
  return false;
}

static void require_ours(const char *name, const void *pointer) {
  if (pointer && !is_ours(pointer))
    fail_case("%s reached the back end in host memory", name);
}

static topk_status allocate(topk_context *context, topk_space space, int64_t bytes, void **memory) {
  TOPK_TRY(topk_cpu_backend()->allocate(context, space, bytes, memory));
  memset(*memory, 0x5a, (size_t)bytes);
  if (space == TOPK_SPACE_DEVICE) {
    CHECK(block_count < MAX_BLOCKS, "too many allocations");
    blocks[block_count].begin = (uintptr_t)*memory;
    blocks[block_count++].end = (uintptr_t)*memory + (uintptr_t)bytes;
  }
  return TOPK_OK;
}

static void release(topk_context *context, topk_space space, void *memory) {
  for (int i = 0; i < block_count; i++)
    if (blocks[i].begin == (uintptr_t)memory)
      blocks[i] = blocks[--block_count];
  topk_cpu_backend()->release(context, space, memory);
}

static topk_status reaches(topk_context *context, const void *pointer, bool *reached) {
  (void)context;
  *reached = is_ours(pointer);
  return TOPK_OK;
}

static void require_task(const topk_task *task) {
  require_ours("data", task->data);
  require_ours("column_ids", task->column_ids);
  require_ours("targets", task->targets);
  require_ours("target_values", task->target_values);
  require_ours("records", task->sink.records);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    require_ours(topk_output_name(field), topk_output_get(&task->sink.output, field));
}

static topk_status select_task(topk_context *context, const topk_task *task) {
  require_task(task);
  return topk_cpu_backend()->select(context, task);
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

const topk_backend *staging_backend(void) {
  static topk_backend backend;
  backend = *topk_cpu_backend();
  backend.name = "staging";
  backend.is_remote = true;
  backend.allocate = allocate;
  backend.release = release;
  backend.reaches = reaches;
  backend.select = select_task;
  backend.finish = finish;
  backend.reduce_splitk = reduce_splitk;
  return &backend;
}
