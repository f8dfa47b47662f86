#include "array.h"

enum { GUARD = 256, ARENA_BYTES = 256 << 20 };

static struct {
  bool is_wanted;
  unsigned char *memory;
  int64_t used;
  int arrays;
} arena;

void *must_allocate(int64_t bytes) {
  void *memory = calloc((size_t)topk_max(bytes, 1), 1);
  CHECK(memory, "out of memory for %" PRId64 " bytes", bytes);
  return memory;
}

static void must(topk_context *context, topk_status status) {
  CHECK(succeeded(context, status), "%s", topk_last_error(context));
}

static void *allocate_device(topk_context *context, int64_t bytes) {
  void *memory = NULL;
  must(context, context->backend->allocate(context, TOPK_SPACE_DEVICE, bytes, &memory));
  return memory;
}

static void copy_and_wait(topk_context *context, void *to, const void *from, int64_t bytes) {
  must(context, topk_copy_bytes(context, to, from, bytes));
  must(context, context->backend->synchronize(context));
}

void keep_device_arrays(void) { arena.is_wanted = true; }

void release_kept_arrays(topk_context *context) {
  if (arena.memory)
    context->backend->release(context, TOPK_SPACE_DEVICE, arena.memory);
}

static unsigned char *take_device_block(topk_context *context, int64_t bytes) {
  if (!arena.is_wanted || arena.used + bytes > ARENA_BYTES)
    return allocate_device(context, bytes);
  if (!arena.memory)
    arena.memory = allocate_device(context, ARENA_BYTES);
  unsigned char *block = arena.memory + arena.used;
  arena.used += topk_ceil_div(bytes, GUARD) * GUARD;
  arena.arrays++;
  return block;
}

static array make_array(topk_context *context, bool on_device, const void *content, int64_t bytes,
                        int64_t lead, int64_t trail, int filler) {
  array made = {.bytes = bytes, .lead = lead, .total = lead + bytes + trail, .context = context};
  void *block = NULL;
  CHECK(posix_memalign(&block, GUARD, (size_t)made.total) == 0, "out of memory");
  made.host_allocation = block;
  made.pointer = made.host = made.host_allocation + lead;
  memset(block, filler, (size_t)(content ? lead : lead + bytes));
  memset(made.host_allocation + lead + bytes, filler, (size_t)trail);
  if (content)
    memcpy(made.host, content, (size_t)bytes);
  if (on_device && context->backend->is_remote) {
    made.device_allocation = take_device_block(context, made.total);
    made.pointer = made.device_allocation + lead;
    copy_and_wait(context, made.device_allocation, block, made.total);
  }
  return made;
}

array input_array(topk_context *context, bool on_device, const void *content, int64_t bytes,
                  int64_t offset) {
  if (!content)
    return (array){0};
  const int64_t guard = on_device && arena.is_wanted ? GUARD : 0;
  return make_array(context, on_device, content, bytes, guard + offset, guard, 0xff);
}

array output_array(topk_context *context, bool on_device, const void *content, int64_t bytes,
                   int64_t offset) {
  return make_array(context, on_device, content, bytes, GUARD + offset, GUARD, POISON);
}

static void check_guard(const array *output, const char *name, int64_t begin, int64_t end) {
  for (int64_t at = begin; at < end; at++)
    if (output->host_allocation[at] != POISON)
      fail_case("%s, of %" PRId64 " bytes, was written at byte %" PRId64, name, output->bytes,
                at - output->lead);
}

void fetch_array(const array *output, const char *name) {
  if (output->device_allocation)
    copy_and_wait(output->context, output->host_allocation, output->device_allocation,
                  output->total);
  check_guard(output, name, 0, output->lead);
  check_guard(output, name, output->lead + output->bytes, output->total);
}

void free_array(array *freed) {
  if (arena.memory && (uintptr_t)freed->device_allocation - (uintptr_t)arena.memory < ARENA_BYTES)
    arena.used = --arena.arrays ? arena.used : 0;
  else if (freed->device_allocation)
    freed->context->backend->release(freed->context, TOPK_SPACE_DEVICE, freed->device_allocation);
  free(freed->host_allocation);
  *freed = (array){0};
}
