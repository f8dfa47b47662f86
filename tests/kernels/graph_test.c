/* Calls replay from a CUDA graph on new data, even after the scratch memory has grown. The shapes
 * are meant to reach every kernel, and the log says which ones they did. */
#include "core/outputs.h"
#include "kernels/gpu.h"
#include "library/oracle.h"

enum { MEMORY_BYTES = 64 << 20 };

typedef struct call {
  int64_t rows, columns, inner, k;
  unsigned wanted;
  enum { WHOLE, IN_PIECES, UNSORTED, WITH_IDS, AS_BLOCK } way;
} call;

#define SCORES (TOPK_WANT_INDICES | TOPK_WANT_PROBABILITIES | TOPK_WANT_ENTROPY | TOPK_WANT_TARGETS)

static const call CALLS[] = {
    {3, 19, 500, 3, SCORES, WHOLE},
    {9, 300, 1, 40, SCORES, WHOLE},
    {9, 1500, 1, 40, SCORES, WHOLE},
    {600, 20000, 1, 50, SCORES, WHOLE},
    {20, 50000, 1, 50, SCORES, WHOLE},
    {2, 300000, 1, 50, SCORES, WHOLE},
    {2, 300000, 1, 50, SCORES, IN_PIECES},
    {2, 300000, 1, 50, SCORES, WITH_IDS},
    {2, 300000, 1, 50, SCORES, AS_BLOCK},
    {1, 12000000, 1, 500, SCORES, WHOLE},
    {2, 5000, 40, 50, SCORES, WHOLE},
    {2, 30000, 1, 4000, TOPK_WANT_INDICES, UNSORTED},
    {1, 3000000, 1, 1, TOPK_WANT_ARGMAX, WHOLE},
    {3, 250000, 1, 33000, SCORES, WHOLE},
    {1, 100000, 1, 100000, SCORES, WHOLE},
};

typedef struct side {
  topk_input input;
  topk_options options;
  topk_output output;
} side;

typedef struct memory {
  char *data, *results;
  int64_t *targets, *ids;
  float *target_values;
} memory;

static memory allocate_all(void *(*allocate)(int64_t)) {
  return (memory){allocate(MEMORY_BYTES), allocate(MEMORY_BYTES), allocate(MEMORY_BYTES),
                  allocate(MEMORY_BYTES), allocate(MEMORY_BYTES)};
}

static topk_query query_of(const call *which) {
  return (topk_query){.type = TOPK_F32, .wanted = which->wanted, .k = which->k};
}

static side lay_out(const call *which, memory in) {
  side laid = {
      .input = {.data = in.data,
                .type = TOPK_F32,
                .rows = which->rows,
                .columns = which->columns,
                .inner = which->inner,
                .row_stride = which->columns * which->inner},
      .options = {.k = which->k, .targets = in.targets, .unsorted = which->way == UNSORTED}};
  laid.options.target_values = which->way == IN_PIECES ? in.target_values : NULL;
  laid.input.column_ids = which->way >= WITH_IDS ? in.ids : NULL;
  const topk_query query = query_of(which);
  topk_output_lay_out(&query, which->rows * which->inner, in.results, &laid.output);
  return laid;
}

static void queue(topk_context *context, topk_partial *partial, const call *which,
                  const side *device) {
  /* It numbers the columns backwards, as the ids do, and is gone before the graph replays. */
  const topk_block block = {2, {300, 1000}, .strides = {-1000, -1}};
  const topk_input cells = {(const float *)device->input.data + which->columns - 1, TOPK_F32,
                            which->rows, .row_stride = which->columns, .block = &block};
  if (!partial) {
    CHECK_OK(context, topk_select(context, which->way == AS_BLOCK ? &cells : &device->input,
                                  &device->options, &device->output));
    return;
  }
  CHECK_OK(context, topk_partial_reset(partial));
  topk_input half = device->input;
  half.columns /= 2;
  for (; half.first_column < device->input.columns; half.first_column += half.columns) {
    half.data = (const float *)device->input.data + half.first_column;
    CHECK_OK(context, topk_partial_add(partial, &half));
  }
  CHECK_OK(context, topk_partial_finish(partial, &device->output));
}

/* Returns the status of the replay. With a bad target, the last selection's lies past the row. */
static topk_status replay_on_new_data(topk_context *context, cudaGraphExec_t graph,
                                      cudaStream_t stream, const call *which, memory host,
                                      memory device, bool has_bad_target) {
  static uint64_t seed = 1;
  const int64_t selections = which->rows * which->inner;
  fill_pattern(host.data, TOPK_F32, selections * which->columns, 1, PATTERN_NORMAL, false,
               random_bits(&seed));
  for (int64_t at = 0; at < selections; at++) {
    host.targets[at] = random_below(&seed, which->columns);
    host.target_values[at] = ((float *)host.data)[at * which->columns + host.targets[at]];
  }
  host.targets[selections - 1] += has_bad_target ? which->columns : 0;
  copy_now(device.data, host.data, selections * which->columns * 4);
  copy_now(device.targets, host.targets, selections * 8);
  copy_now(device.target_values, host.target_values, selections * 4);

  CHECK_CUDA(cudaGraphLaunch(graph, stream));
  const topk_status status = topk_synchronize(context);
  const topk_query query = query_of(which);
  copy_now(host.results, device.results, topk_output_lay_out(&query, selections, NULL, NULL));
  const side found = lay_out(which, host);
  mismatch wrong;
  CHECK(oracle_check(&found.input, &found.options, &found.output, topk_min(which->rows, 5), &wrong),
        "call %d: %s", (int)(which - CALLS), wrong.text);
  return status;
}

int main(void) {
  topk_context *context = gpu_context();
  cudaStream_t stream;
  CHECK_CUDA(cudaStreamCreate(&stream));
  CHECK_OK(context, topk_set_stream(context, stream));
  const memory host = allocate_all(host_memory);
  const memory device = allocate_all(device_memory);
  CHECK_CUDA(cudaMemset(device.data, 0, MEMORY_BYTES));
  CHECK_CUDA(cudaMemset(device.targets, 0, MEMORY_BYTES));
  CHECK_CUDA(cudaMemset(device.target_values, 0, MEMORY_BYTES));

  for (int64_t column = 0; column < 300000; column++)
    host.ids[column] = 299999 - column;
  copy_now(device.ids, host.ids, MEMORY_BYTES);

  cudaGraphExec_t graphs[COUNT_OF(CALLS)];
  topk_partial *partials[COUNT_OF(CALLS)] = {0};
  for (int i = 0; i < COUNT_OF(CALLS); i++) {
    const side laid = lay_out(&CALLS[i], device);
    if (CALLS[i].way == IN_PIECES)
      CHECK_OK(context, topk_partial_create(context, &partials[i], &laid.input, &laid.options,
                                            CALLS[i].wanted));
    queue(context, partials[i], &CALLS[i], &laid);
    printf("call %d runs %s\n", i, context->kernel_name);
    /* This mode fails the capture on any allocation or synchronisation. */
    cudaGraph_t graph;
    CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue(context, partials[i], &CALLS[i], &laid);
    CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
    CHECK_CUDA(cudaGraphInstantiate(&graphs[i], graph, 0));
    CHECK_CUDA(cudaGraphDestroy(graph));
  }

  for (int i = 0; i < COUNT_OF(CALLS); i++) {
    for (int round = 0; round < 3; round++) {
      const bool has_bad_target = round == 1 && (CALLS[i].wanted & TOPK_WANT_TARGETS);
      const topk_status status =
          replay_on_new_data(context, graphs[i], stream, &CALLS[i], host, device, has_bad_target);
      CHECK(status == (has_bad_target ? TOPK_ERROR_ARGUMENT : TOPK_OK), "call %d, round %d: %s", i,
            round, topk_last_error(context));
    }
    CHECK_CUDA(cudaGraphExecDestroy(graphs[i]));
    topk_partial_destroy(partials[i]);
  }
  topk_destroy(context);
  return 0;
}
