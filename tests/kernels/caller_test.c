/* The library among a caller's own use of CUDA: old errors, current contexts, other streams and
 * managed memory. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include "kernels/gpu.h"
#include "library/oracle.h"

enum { ROWS = 8, COLUMNS = 1 << 20, K = 40000, ROUNDS = 10 };

typedef struct managed {
  float data[ROWS * COLUMNS];
  int64_t indices[ROWS * K];
} managed;

static void check_indices(const topk_input *input, int64_t k, int64_t *indices) {
  mismatch wrong;
  CHECK(oracle_check(input, &(topk_options){.k = k}, &(topk_output){.indices = indices}, 2, &wrong),
        "%s", wrong.text);
}

/* A thread with no CUDA context must be left with none. On a node with several GPUs, the library
 * would otherwise have made one on the thread's default device. */
static void *select_on_last_gpu(void *unused) {
  static const float data[] = {1, 5, 2};
  __typeof__(cuCtxGetCurrent) *current_context;
  int count;
  CHECK_CUDA(cudaGetDeviceCount(&count));
  *(void **)&current_context = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent");
  topk_context *context;
  int64_t argmax;
  CUcontext current;
  CHECK_OK(NULL, topk_create(&context, count - 1));
  CHECK_OK(context, topk_argmax(context, &(topk_input){data, TOPK_F32, 1, .columns = 3}, NULL,
                                &argmax, NULL));
  topk_destroy(context);
  CHECK(argmax == 1, "the argmax is %d", (int)argmax);
  CHECK(current_context(&current) == CUDA_SUCCESS && !current,
        "the thread was left with a context");
  CHECK_CUDA(cudaGetDevice(&count));
  CHECK(count == 0, "the current device is %d", count);
  return unused;
}

static void test_handled_error(topk_context *context, managed *memory) {
  const topk_input input = {memory->data, TOPK_F32, 1, .columns = K};
  void *too_much;
  CHECK(cudaMalloc(&too_much, (size_t)1 << 50) == cudaErrorMemoryAllocation, "it was granted");
  CHECK_OK(context, topk_select(context, &input, &(topk_options){.k = K},
                                &(topk_output){.indices = memory->indices}));
  CHECK_OK(context, topk_synchronize(context));
  check_indices(&input, K, memory->indices);
}

/* Nothing waits between the calls, so only the merge itself can put the two streams in order. */
static void test_two_streams(managed *memory) {
  const topk_input whole = {memory->data, TOPK_F32, ROWS, COLUMNS, .row_stride = COLUMNS};
  topk_context *contexts[2];
  topk_partial *partials[2];
  for (int i = 0; i < 2; i++) {
    contexts[i] = gpu_context();
    CHECK_OK(contexts[i], contexts[i]->backend->use_own_stream(contexts[i]));
    CHECK_OK(contexts[i], topk_partial_create(contexts[i], &partials[i], &whole,
                                              &(topk_options){.k = K}, TOPK_WANT_INDICES));
  }
  for (int round = 0; round < ROUNDS; round++) {
    topk_input pieces[2] = {whole, whole};
    pieces[0].columns = pieces[1].first_column = round % 2 ? 100 : COLUMNS - 100;
    pieces[1].columns -= pieces[0].columns;
    pieces[1].data = memory->data + pieces[0].columns;
    CHECK_OK(contexts[0], topk_partial_reset(partials[0]));
    for (int i = 0; i < 2; i++)
      CHECK_OK(contexts[i], topk_partial_add(partials[i], &pieces[i]));
    CHECK_OK(contexts[0], topk_partial_merge(partials[0], partials[1]));
    CHECK_OK(contexts[1], topk_partial_reset(partials[1]));
    CHECK_OK(contexts[0],
             topk_partial_finish(partials[0], &(topk_output){.indices = memory->indices}));
    CHECK_CUDA(cudaDeviceSynchronize());
    check_indices(&whole, K, memory->indices);
  }
  for (int i = 0; i < 2; i++) {
    topk_partial_destroy(partials[i]);
    topk_destroy(contexts[i]);
  }
}

int main(void) {
  topk_context *context = gpu_context();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, select_on_last_gpu, NULL) == 0, "no thread");
  pthread_join(thread, NULL);
  managed *memory;
  CHECK_CUDA(cudaMallocManaged((void **)&memory, sizeof *memory, cudaMemAttachGlobal));
  fill_pattern(memory->data, TOPK_F32, COUNT_OF(memory->data), 1, PATTERN_NORMAL, false, 1);
  for (int64_t row = 0; row < ROWS; row++)
    memory->data[row * COLUMNS] = memory->data[(row + 1) * COLUMNS - 1] = 50;
  test_handled_error(context, memory);
  test_two_streams(memory);
  CHECK_CUDA(cudaFree(memory));
  topk_destroy(context);
  return 0;
}
