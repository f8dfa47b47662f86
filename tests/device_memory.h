/* For a stand-in GPU: host memory that counts as the device's only if it was allocated here. Each
 * file that includes this has its own. */
#ifndef TOPK_TESTS_DEVICE_MEMORY_H
#define TOPK_TESTS_DEVICE_MEMORY_H

#include <pthread.h>

#include "check.h"
#include "core/context.h"

static struct {
  pthread_mutex_t lock;
  int count;
  struct {
    uintptr_t begin;
    uintptr_t bytes;
  } blocks[1024];
} device_memory = {.lock = PTHREAD_MUTEX_INITIALIZER};

static inline topk_status stand_in_allocate(topk_context *context, topk_space space, int64_t bytes,
                                            void **memory) {
  TOPK_TRY(topk_cpu_backend()->allocate(context, space, bytes, memory));
  memset(*memory, 0x5a, (size_t)bytes);
  if (space == TOPK_SPACE_DEVICE) {
    pthread_mutex_lock(&device_memory.lock);
    CHECK(device_memory.count < COUNT_OF(device_memory.blocks), "too many allocations");
    device_memory.blocks[device_memory.count].begin = (uintptr_t)*memory;
    device_memory.blocks[device_memory.count++].bytes = (uintptr_t)bytes;
    pthread_mutex_unlock(&device_memory.lock);
  }
  return TOPK_OK;
}

static inline void stand_in_release(topk_context *context, topk_space space, void *memory) {
  pthread_mutex_lock(&device_memory.lock);
  for (int i = 0; i < device_memory.count; i++)
    if (device_memory.blocks[i].begin == (uintptr_t)memory)
      device_memory.blocks[i] = device_memory.blocks[--device_memory.count];
  pthread_mutex_unlock(&device_memory.lock);
  topk_cpu_backend()->release(context, space, memory);
}

static inline bool is_device_memory(const void *pointer) {
  bool is_inside = false;
  pthread_mutex_lock(&device_memory.lock);
  for (int i = 0; i < device_memory.count; i++)
    is_inside |= (uintptr_t)pointer - device_memory.blocks[i].begin < device_memory.blocks[i].bytes;
  pthread_mutex_unlock(&device_memory.lock);
  return is_inside;
}

#endif
