/* Times bf16 linear layers beside cuBLAS's product alone, with bf16 results, and prints a table.
 *
 *   linear_bench [MIB...]    with each of these limits for topk_set_memory; 1024 by default
 */
#include <cublas_v2.h>
#include <inttypes.h>

#include "kernels/gpu.h"
#include "library/oracle.h"
#include "topk_linear.h"

/* The period is a prime, so that no two lines of a matrix are equal. */
enum { REPLAYS = 25, PERIOD = 4194301, WORKSPACE_BYTES = 32 << 20, MAX_K = 64 };

#define MATRIX_BYTES ((int64_t)2 << 30)

typedef struct linear_case {
  int rows, depth, columns, k;
} linear_case;

static const linear_case CASES[] = {{4096, 4096, 151936, 64},
                                    {4096, 2048, 151936, 64},
                                    {8192, 768, 50304, 50},
                                    {1024, 128, 1 << 20, 10},
                                    {32, 4096, 151936, 50}};

typedef struct workload {
  topk_context *context;
  cublasHandle_t cublas;
  cudaStream_t stream;
  topk_linear layer;
  topk_options options;
  topk_output output;
  void *x;
} workload;

static void call_library(const workload *job) {
  CHECK_OK(job->context,
           topk_linear_select(job->context, &job->layer, &job->options, &job->output));
}

static void call_cublas(const workload *job) {
  const topk_linear *layer = &job->layer;
  const int rows = (int)layer->rows, columns = (int)layer->columns, depth = (int)layer->depth;
  const float alpha = (float)layer->alpha, beta = 0;
  const cublasStatus_t status =
      cublasGemmEx(job->cublas, CUBLAS_OP_T, CUBLAS_OP_N, columns, rows, depth, &alpha,
                   layer->weights, CUDA_R_16BF, depth, layer->inputs, CUDA_R_16BF, depth, &beta,
                   job->x, CUDA_R_16BF, columns, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  CHECK(status == CUBLAS_STATUS_SUCCESS, "cuBLAS error %d", (int)status);
}

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static cudaGraphExec_t capture(const workload *job, void (*call)(const workload *)) {
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  call(job);
  CHECK_CUDA(cudaStreamBeginCapture(job->stream, cudaStreamCaptureModeGlobal));
  call(job);
  CHECK_CUDA(cudaStreamEndCapture(job->stream, &graph));
  CHECK_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  CHECK_CUDA(cudaGraphDestroy(graph));
  return replay;
}

/* A GPU at its power limit slows down as it goes, so the two calls take turns. */
static void time_in_turn(const workload *job, double *product, double *ours) {
  cudaGraphExec_t replays[] = {capture(job, call_cublas), capture(job, call_library)};
  cudaEvent_t marks[2 * REPLAYS + 1];
  for (int i = 0; i < COUNT_OF(marks); i++) {
    CHECK_CUDA(cudaEventCreate(&marks[i]));
    CHECK_CUDA(cudaGraphLaunch(replays[i % 2], job->stream));
    CHECK_CUDA(cudaEventRecord(marks[i], job->stream));
  }
  CHECK_OK(job->context, topk_synchronize(job->context));
  float milliseconds[2][REPLAYS];
  for (int i = 1; i < COUNT_OF(marks); i++)
    CHECK_CUDA(cudaEventElapsedTime(&milliseconds[i % 2][(i - 1) / 2], marks[i - 1], marks[i]));
  for (int i = 0; i < COUNT_OF(marks); i++)
    CHECK_CUDA(cudaEventDestroy(marks[i]));
  for (int i = 0; i < 2; i++) {
    CHECK_CUDA(cudaGraphExecDestroy(replays[i]));
    qsort(milliseconds[i], REPLAYS, sizeof **milliseconds, compare_floats);
  }
  *product = milliseconds[0][REPLAYS / 2] * 1e3;
  *ours = milliseconds[1][REPLAYS / 2] * 1e3;
}

/* The last row's list must be the best of cuBLAS's own row, as far as bf16 can tell. */
static void check_last_row(const workload *job) {
  const int64_t row = job->layer.rows - 1, columns = job->layer.columns, k = job->options.k;
  int64_t indices[MAX_K], ahead = 0;
  void *x = host_memory(columns * 2);
  copy_now(indices, job->output.indices + row * k, k * 8);
  copy_now(x, (const char *)job->x + row * columns * 2, columns * 2);
  double least = INFINITY;
  for (int64_t nth = 0; nth < k; nth++) {
    CHECK(indices[nth] >= 0 && indices[nth] < columns, "index %" PRId64, indices[nth]);
    least = fmin(least, element_value(x, TOPK_BF16, indices[nth]));
  }
  for (int64_t column = 0; column < columns; column++)
    ahead += element_value(x, TOPK_BF16, column) > least * 1.02;
  CHECK(ahead < k, "%" PRId64 " columns are ahead of one that is listed", ahead);
  free(x);
}

static void run_case(workload *job, const linear_case *which, int64_t mebibytes) {
  job->layer.rows = which->rows;
  job->layer.depth = which->depth;
  job->layer.columns = which->columns;
  job->layer.alpha = 1 / (3 * sqrt(which->depth)); /* x then has the elements' deviation of 3 */
  job->options.k = which->k;
  CHECK_OK(job->context, topk_set_memory(job->context, mebibytes << 20));
  double product, ours;
  time_in_turn(job, &product, &ours);
  check_last_row(job);
  printf("| %d × %d, %d, %d | %" PRId64 " | %.0f | %.0f | %.2f | %s |\n", which->rows, which->depth,
         which->columns, which->k, mebibytes, ours, product, ours / product,
         job->context->kernel_name);
  fflush(stdout);
}

static void *normal_matrix(uint64_t seed) {
  const int64_t bytes = (int64_t)PERIOD * 2;
  void *drawn = host_memory(bytes), *matrix = device_memory(MATRIX_BYTES);
  fill_pattern(drawn, TOPK_BF16, PERIOD, 1, PATTERN_NORMAL, false, seed);
  copy_now(matrix, drawn, bytes);
  repeat_on_device(matrix, bytes, MATRIX_BYTES);
  free(drawn);
  return matrix;
}

int main(int argc, char **argv) {
  workload job = {.context = gpu_context()};
  job.layer = (topk_linear){normal_matrix(1), normal_matrix(2), .type = TOPK_BF16};
  job.output.indices = device_memory(16 << 20);
  job.output.probabilities = device_memory(16 << 20);
  job.x = device_memory(MATRIX_BYTES);
  CHECK_CUDA(cudaStreamCreate(&job.stream));
  CHECK_OK(job.context, topk_set_stream(job.context, job.stream));
  CHECK(!cublasCreate(&job.cublas) && !cublasSetStream(job.cublas, job.stream) &&
            !cublasSetWorkspace(job.cublas, device_memory(WORKSPACE_BYTES), WORKSPACE_BYTES),
        "cannot start cuBLAS");
  printf("%s\n\n", job.context->device_name);
  puts("| rows × depth, columns, k | memory, MiB | µs | product alone, µs | ÷ product | kernel |\n"
       "|---|--:|--:|--:|--:|---|");
  for (int i = 0; i < COUNT_OF(CASES); i++)
    for (int limit = 1; limit < topk_max(argc, 2); limit++)
      run_case(&job, &CASES[i], argc > 1 ? strtol(argv[limit], NULL, 10) : 1024);
  cublasDestroy(job.cublas);
  topk_destroy(job.context);
  return 0;
}
