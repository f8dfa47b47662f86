/* What C programs that drive the GPU themselves share. */
#ifndef TOPK_TESTS_GPU_H
#define TOPK_TESTS_GPU_H

#include <cuda_runtime_api.h>

#include "check.h"
#include "core/context.h"

#define CHECK_CUDA(call)                                                                           \
  do {                                                                                             \
    const cudaError_t cuda_error = (call);                                                         \
    CHECK(cuda_error == cudaSuccess, "%s: %s", #call, cudaGetErrorString(cuda_error));             \
  } while (0)

#define CHECK_OK(context, call) CHECK((call) == TOPK_OK, "%s", topk_last_error(context))

/* Ends the program with SKIP where there is no GPU. */
static inline topk_context *gpu_context(void) {
  topk_context *context;
  CHECK_OK(NULL, topk_create(&context, TOPK_DEVICE_AUTO));
  if (topk_device(context) == TOPK_DEVICE_CPU) {
    topk_destroy(context);
    puts("skipped: there is no GPU");
    exit(EXIT_SKIP);
  }
  return context;
}

static inline void *device_memory(int64_t bytes) {
  void *memory;
  CHECK_CUDA(cudaMalloc(&memory, (size_t)bytes));
  return memory;
}

static inline void *host_memory(int64_t bytes) {
  void *memory = malloc((size_t)bytes);
  CHECK(memory, "out of host memory");
  return memory;
}

/* Done on return, whichever streams are in use. */
static inline void copy_now(void *to, const void *from, int64_t bytes) {
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK_CUDA(cudaMemcpy(to, from, (size_t)bytes, cudaMemcpyDefault));
  CHECK_CUDA(cudaDeviceSynchronize());
}

/* Fills device memory with copies of its first `period` bytes. */
static inline void repeat_on_device(void *memory, int64_t period, int64_t bytes) {
  for (int64_t done = period; done < bytes; done *= 2)
    copy_now((char *)memory + done, memory, done < bytes - done ? done : bytes - done);
}

#endif
