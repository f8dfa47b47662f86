/* A decoding step as one CUDA graph on the program's own stream: a kernel makes logits, libtopk
 * selects from them, and a kernel routes each token to its two best experts with the warp header.
 *
 *   nvcc -std=c++17 graph.cu $(pkg-config --cflags --libs topk) -o graph && ./graph */
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include <topk.h>
#include <topk_warp.cuh>

constexpr int TOKENS = 2, VOCABULARY = 5003, EXPERTS = 96, K = 3, ROUTES = 2, STEPS = 3;

struct Step {
  int number;
  float logits[TOKENS][VOCABULARY];
  int64_t words[TOKENS][K];
  float probabilities[TOKENS][K];
  int experts[TOKENS][ROUTES];
};

/* Stands in for the model. */
__device__ float score(int step, int token, int item) {
  return static_cast<float>((item + 1) * (37 + 11 * step + 101 * token) % 5009) / 64;
}

__global__ void make_logits(Step *step) {
  const int token = blockIdx.x;
  for (int word = threadIdx.x; word < VOCABULARY; word += blockDim.x)
    step->logits[token][word] = score(step->number, token, word);
}

/* One warp a token. Each lane offers one expert at a time. */
__global__ void route(Step *step) {
  const int token = blockIdx.x;
  topk::warp::Indexed<float> best[ROUTES] = {{-INFINITY, EXPERTS}, {-INFINITY, EXPERTS}};
  for (int expert = threadIdx.x; expert < EXPERTS; expert += 32)
    topk::warp::insert(best, {score(step->number, token, expert), expert});
  for (int i = 0; i < ROUTES && threadIdx.x == 0; i++)
    step->experts[token][i] = best[i].index;
}

static void fail(const char *message) {
  fprintf(stderr, "graph: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(cudaError_t error) {
  if (error != cudaSuccess)
    fail(cudaGetErrorString(error));
}

static void check(const topk_context *context, topk_status status) {
  if (status != TOPK_OK)
    fail(topk_last_error(context));
}

static void queue_step(topk_context *context, cudaStream_t stream, Step *step) {
  topk_input input = {};
  input.data = step->logits;
  input.type = TOPK_F32;
  input.rows = TOKENS;
  input.columns = VOCABULARY;
  topk_options options = {};
  options.k = K;
  topk_output output = {};
  output.indices = step->words[0];
  output.probabilities = step->probabilities;

  make_logits<<<TOKENS, 256, 0, stream>>>(step);
  check(context, topk_select(context, &input, &options, &output));
  route<<<TOKENS, 32, 0, stream>>>(step);
  check(cudaGetLastError());
}

static void print(const Step &step) {
  for (int token = 0; token < TOKENS; token++) {
    for (int i = 0; i < K; i++)
      printf("step %d token %d word %" PRId64 " probability %.6f\n", step.number, token,
             step.words[token][i], step.probabilities[token][i]);
    for (int expert : step.experts[token])
      printf("step %d token %d expert %d\n", step.number, token, expert);
  }
}

int main() {
  topk_context *context;
  check(nullptr, topk_create(&context, 0));
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(context, topk_set_stream(context, stream));
  Step *step;
  check(cudaMalloc(&step, sizeof *step));
  check(cudaMemsetAsync(step, 0, sizeof *step, stream));

  /* A first call of this shape allocates the scratch memory, which a capture cannot. */
  queue_step(context, stream, step);
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  queue_step(context, stream, step);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph));

  static Step result;
  for (int number = 0; number < STEPS; number++) {
    check(cudaMemcpyAsync(&step->number, &number, sizeof number, cudaMemcpyDefault, stream));
    check(cudaGraphLaunch(replay, stream));
    check(cudaMemcpyAsync(&result, step, sizeof result, cudaMemcpyDefault, stream));
    check(context, topk_synchronize(context));
    print(result);
  }

  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
  topk_destroy(context);
  check(cudaFree(step));
  check(cudaStreamDestroy(stream));
}
