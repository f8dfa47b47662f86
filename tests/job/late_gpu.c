#include "late_gpu.h"

#include <sys/mman.h>

#include "check.h"
#include "encoding.h"

enum { MOST_BLOCKS = 128, QUEUE_LENGTH = 256 };

typedef struct operation {
  enum { COPY, CLEAR, SELECT, MERGE, FINISH, REDUCE, DECODE } kind;
  topk_copy copy;
  topk_task task;
  topk_merge_task merge;
  topk_splitk_task sum;
  topk_encoding encoding;
  int64_t count;
  const void *from;
  void *to;
} operation;

typedef struct block {
  char *memory;
  size_t bytes;
  topk_space space;
} block;

typedef struct stream {
  topk_context *cpu;
  int64_t queued;
  int64_t done;
  operation queue[QUEUE_LENGTH];
  int block_count;
  block blocks[MOST_BLOCKS];
} stream;

static void protect(const stream *gpu, int access) {
  for (const block *at = gpu->blocks; at < gpu->blocks + gpu->block_count; at++)
    CHECK(at->space != TOPK_SPACE_DEVICE || mprotect(at->memory, at->bytes, access) == 0, "access");
}

static topk_status perform(topk_context *cpu, const operation *op) {
  const topk_backend *backend = cpu->backend;
  switch (op->kind) {
  case COPY:
    return backend->copy(cpu, &op->copy);
  case CLEAR:
    return backend->clear(cpu, op->to, op->count);
  case SELECT:
    return backend->select(cpu, &op->task);
  case MERGE:
    return backend->merge(cpu, &op->merge);
  case FINISH:
    return backend->finish(cpu, &op->task, op->from);
  case REDUCE:
    return backend->reduce_splitk(cpu, &op->sum);
  default:
    return backend->decode(cpu, &op->encoding, op->count, op->from, op->to);
  }
}

static topk_status run_until(stream *gpu, int64_t end) {
  if (gpu->done >= end)
    return TOPK_OK;
  protect(gpu, PROT_READ | PROT_WRITE);
  while (gpu->done < end)
    CHECK(perform(gpu->cpu, &gpu->queue[gpu->done++ % QUEUE_LENGTH]) == TOPK_OK, "%s",
          topk_last_error(gpu->cpu));
  protect(gpu, PROT_NONE);
  return TOPK_OK;
}

static topk_status enqueue(topk_context *context, operation op) {
  stream *gpu = context->state;
  if (gpu->queued - gpu->done == QUEUE_LENGTH)
    run_until(gpu, gpu->queued - QUEUE_LENGTH / 2);
  gpu->queue[gpu->queued++ % QUEUE_LENGTH] = op;
  return TOPK_OK;
}

static topk_status synchronize(topk_context *context) {
  stream *gpu = context->state;
  return run_until(gpu, gpu->queued);
}

static topk_status open_gpu(topk_context *context, int device) {
  stream *gpu = context->state = calloc(1, sizeof *gpu);
  CHECK(gpu && topk_create(&gpu->cpu, TOPK_DEVICE_CPU) == TOPK_OK, "out of memory");
  context->device = device;
  context->faults = gpu->cpu->faults;
  snprintf(context->device_name, sizeof context->device_name, "a late GPU");
  return TOPK_OK;
}

static void close_gpu(topk_context *context) {
  stream *gpu = context->state;
  CHECK(gpu->block_count == 0, "%d blocks were not released", gpu->block_count);
  topk_destroy(gpu->cpu);
  free(gpu);
}

static topk_status allocate(topk_context *context, topk_space space, int64_t bytes, void **memory) {
  stream *gpu = context->state;
  *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(*memory != MAP_FAILED && gpu->block_count < MOST_BLOCKS, "out of memory");
  memset(*memory, 0x5a, (size_t)bytes);
  gpu->blocks[gpu->block_count++] = (block){*memory, (size_t)bytes, space};
  protect(gpu, PROT_NONE);
  return TOPK_OK;
}

static block *block_of(topk_context *context, const void *pointer, int64_t bytes) {
  stream *gpu = context->state;
  for (block *at = gpu->blocks; at < gpu->blocks + gpu->block_count; at++) {
    const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)at->memory;
    if (offset < at->bytes && offset + (uintptr_t)bytes <= at->bytes)
      return at;
  }
  return NULL;
}

static void release(topk_context *context, topk_space space, void *memory) {
  stream *gpu = context->state;
  block *found = block_of(context, memory, 1);
  CHECK(found && found->space == space && gpu->done == gpu->queued, "a bad or early release");
  munmap(found->memory, found->bytes);
  *found = gpu->blocks[--gpu->block_count];
}

static topk_status reaches(topk_context *context, const void *pointer, bool *reached) {
  const block *found = block_of(context, pointer, 1);
  CHECK(found && found->space == TOPK_SPACE_DEVICE, "a kernel was given host memory");
  *reached = true;
  return TOPK_OK;
}

static topk_status copy(topk_context *context, const topk_copy *lines) {
  CHECK(block_of(context, lines->to, (lines->height - 1) * lines->to_pitch + lines->width) &&
            block_of(context, lines->from, (lines->height - 1) * lines->from_pitch + lines->width),
        "a copy is out of bounds, or of memory that is not pinned");
  return enqueue(context, (operation){COPY, .copy = *lines});
}

static topk_status clear(topk_context *context, void *memory, int64_t bytes) {
  return enqueue(context, (operation){CLEAR, .to = memory, .count = bytes});
}

static topk_status select_task(topk_context *context, const topk_task *task) {
  context->kernel_name = "late";
  return enqueue(context, (operation){SELECT, .task = *task});
}

static topk_status merge(topk_context *context, const topk_merge_task *task) {
  return enqueue(context, (operation){MERGE, .merge = *task});
}

static topk_status finish(topk_context *context, const topk_task *task, const void *records) {
  return enqueue(context, (operation){FINISH, .task = *task, .from = records});
}

static topk_status reduce_splitk(topk_context *context, const topk_splitk_task *task) {
  return enqueue(context, (operation){REDUCE, .sum = *task});
}

static topk_status decode(topk_context *context, const topk_encoding *encoding, int64_t count,
                          const void *stored, void *decoded) {
  return enqueue(context, (operation){DECODE, .encoding = *encoding, .count = count, .from = stored,
                                      .to = decoded});
}

/* An event is the count of operations that were queued before it. */
static topk_status create_event(topk_context *context, void **event) {
  (void)context;
  *event = calloc(1, sizeof(int64_t));
  return *event ? TOPK_OK : TOPK_ERROR_MEMORY;
}

static void destroy_event(topk_context *context, void *event) {
  (void)context;
  free(event);
}

static topk_status record(topk_context *context, void *event) {
  *(int64_t *)event = ((stream *)context->state)->queued;
  return TOPK_OK;
}

static topk_status wait_for(topk_context *context, void *event) {
  return run_until(context->state, *(int64_t *)event);
}

static topk_status count_devices(int *count) { return topk_cpu_backend()->count_devices(count); }

bool late_gpu_is_full;

static topk_status make_current(int device) {
  if (late_gpu_is_full)
    return TOPK_FAIL(NULL, TOPK_ERROR_MEMORY, "no room");
  return topk_cpu_backend()->make_current(device);
}

const topk_backend *late_gpu(void) {
  static const topk_backend backend = {.name = "late",
                                       .is_remote = true,
                                       .count_devices = count_devices,
                                       .make_current = make_current,
                                       .open = open_gpu,
                                       .close = close_gpu,
                                       .use_own_stream = synchronize,
                                       .synchronize = synchronize,
                                       .allocate = allocate,
                                       .release = release,
                                       .reaches = reaches,
                                       .copy = copy,
                                       .clear = clear,
                                       .create_event = create_event,
                                       .destroy_event = destroy_event,
                                       .record = record,
                                       .wait = wait_for,
                                       .select = select_task,
                                       .merge = merge,
                                       .finish = finish,
                                       .reduce_splitk = reduce_splitk,
                                       .decode = decode};
  return &backend;
}
