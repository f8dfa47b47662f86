/* Each rank holds a slice of a linear layer's weights, and all finish together.
 * usage: linear_test cpu|cuda */
#include "core/outputs.h"
#include "library/layer.h"
#include "library/oracle.h"
#include "python/call.h"
#include "ranks.h"
#include "topk_linear.h"

enum { MAX_ROWS = 90, DEPTH = 12, COLUMNS = 500, K = 20 };

static void finish_slices(topk_context *context, const topk_linear *layer, topk_options options,
                          unsigned wanted, const topk_output *output) {
  const int64_t rank = rank_in(MPI_COMM_WORLD), ranks = size_of(MPI_COMM_WORLD);
  /* Of several slices, the first is empty. */
  const topk_linear mine = slice_of(*layer, rank < 2 ? 0 : COLUMNS * rank / ranks,
                                    rank == 0 && ranks > 1 ? 0 : COLUMNS * (rank + 1) / ranks);
  float values[MAX_ROWS];
  options.target_values = values;
  CHECK_OK(context, topk_linear_target_values(context, &mine, &options, values));
  MPI_Allreduce(MPI_IN_PLACE, values, (int)layer->rows, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  /* The values are nudged as other rounding would, but so that the ranks of ties are sure to
   * change. */
  for (int64_t row = 0; row < layer->rows && !options.uniforms; row++)
    values[row] = nextafterf(values[row], row % 2 ? INFINITY : -INFINITY);
  const topk_input shape = {.type = TOPK_F32, .rows = layer->rows};
  topk_partial *partial;
  CHECK_OK(context, topk_partial_create(context, &partial, &shape, &options, wanted));
  CHECK_OK(context, topk_linear_add(partial, &mine));
  CHECK_OK(context, topk_mpi_finish(partial, MPI_COMM_WORLD, TOPK_MPI_ALL, output));
  topk_partial_destroy(partial);
}

static void test_rows(topk_context *context, int64_t rows, uint64_t seed) {
  static float x[MAX_ROWS * COLUMNS], uniforms[MAX_ROWS];
  static int64_t targets[MAX_ROWS], memory[MAX_ROWS * K * 8];
  const topk_linear shape = {.type = TOPK_BF16, .rows = rows, .columns = COLUMNS, .depth = DEPTH};
  const topk_linear layer = draw_layer(shape, true, true, seed);
  write_layer(&layer, x, COLUMNS);
  for (int64_t row = 0; row < rows; row++) {
    targets[row] = random_below(&seed, COLUMNS);
    uniforms[row] = (float)random_below(&seed, 1000) / 1000;
  }
  const topk_query query = {.type = TOPK_F32, .wanted = TOPK_WANT_ALL, .k = K};
  const topk_input input = {x, TOPK_F32, rows, .columns = COLUMNS};
  topk_options options = {K, 9, .targets = targets, .top_p = 0.1, .uniforms = uniforms};
  topk_output output;
  mismatch wrong;
  topk_output_lay_out(&query, rows, memory, &output);
  finish_slices(context, &layer, options, query.wanted, &output);
  CHECK(oracle_check(&input, &options, &output, 0, &wrong), "%s", wrong.text);

  /* A listed target's rank is exact even if its value is not. */
  options = (topk_options){.k = K, .targets = targets};
  output = (topk_output){.indices = output.indices, .target_rank = output.target_rank};
  for (int turn = 0; turn < 2; turn++) {
    finish_slices(context, &layer, options, TOPK_WANT_INDICES | TOPK_WANT_TARGET_RANK, &output);
    for (int64_t row = 0; row < rows && turn == 0; row++)
      targets[row] = output.indices[row * K + K - 1 - row % 8];
  }
  CHECK(oracle_check(&input, &options, &output, 0, &wrong), "%s", wrong.text);
  free_layer(&layer);
}

/* Python's call makes a partial, which must not take memory for a k that no list needs. */
static void test_huge_k(topk_context *context) {
  static const float ones[3] = {1, 1, 1};
  int64_t count = 0;
  const topk_python_call call = {
      .is_linear = true,
      .layer = {ones, ones, TOPK_F32, 1, 3, 1, .first_column = 3L * rank_in(MPI_COMM_WORLD)},
      .options = {.k = (int64_t)1 << 44, .ragged = true},
      .output.count = &count};
  CHECK_OK(context, topk_python_collective(context, MPI_Comm_c2f(MPI_COMM_WORLD), &call, TOPK_OK));
  CHECK(count == 3L * size_of(MPI_COMM_WORLD), "%" PRId64, count);
}

int main(int argc, char **argv) {
  CHECK(argc == 2, "usage: linear_test cpu|cuda");
  MPI_Init(&argc, &argv);
  topk_context *context;
  CHECK_OK(NULL, topk_create(&context, strcmp(argv[1], "cuda") == 0 ? 0 : TOPK_DEVICE_CPU));
  /* The records of a few rows travel in the handshake. */
  test_rows(context, 2, 1);
  test_rows(context, MAX_ROWS, 2);
  test_huge_k(context);
  topk_destroy(context);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
