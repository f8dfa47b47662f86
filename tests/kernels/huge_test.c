/* Sizes past 2^31: elements, rows, inner positions and columns, and in a split-K reduction. */
#include "common/element.h"
#include "kernels/gpu.h"
#include "library/oracle.h"

#define GIB ((int64_t)1 << 30)
#define PAST_31_BITS (2 * GIB + 4096)
#define INPUT_BYTES (9 * GIB)
#define OUTPUT_BYTES (17 * GIB)

static topk_context *context;
static uint16_t *input_memory;
static int64_t *output_memory;

static void clear_memory(void) {
  CHECK_CUDA(cudaMemset(input_memory, 0, INPUT_BYTES));
  CHECK_CUDA(cudaMemset(output_memory, 0xff, OUTPUT_BYTES));
}

static void plant(int64_t at, double value) {
  const uint16_t bits = topk_narrow(value, TOPK_BF16);
  copy_now(input_memory + at, &bits, sizeof bits);
}

static int64_t index_at(int64_t at) {
  int64_t index;
  copy_now(&index, output_memory + at, sizeof index);
  return index;
}

static void select_from(topk_input input, int64_t k, topk_output output) {
  input.data = input_memory;
  input.type = TOPK_BF16;
  CHECK_OK(context, topk_select(context, &input, &(topk_options){.k = k}, &output));
  CHECK_OK(context, topk_synchronize(context));
}

/* Only the last rows hold more than zeros, so an offset that wraps round finds the wrong data. */
static void test_last_rows(int64_t rows, int64_t columns, int64_t k) {
  enum { LAST = 7 };
  clear_memory();
  uint16_t *data = host_memory(LAST * columns * 2);
  int64_t *indices = host_memory(LAST * k * 8);
  fill_pattern(data, TOPK_BF16, LAST * columns, 1, PATTERN_NORMAL, false, 1);
  copy_now(input_memory + (rows - LAST) * columns, data, LAST * columns * 2);
  select_from((topk_input){.rows = rows, .columns = columns}, k,
              (topk_output){.indices = output_memory});
  copy_now(indices, output_memory + (rows - LAST) * k, LAST * k * 8);
  const topk_input last = {.data = data, .type = TOPK_BF16, .rows = LAST, .columns = columns};
  mismatch wrong;
  CHECK(oracle_check(&last, &(topk_options){.k = k}, &(topk_output){.indices = indices}, 0, &wrong),
        "%s: %s", context->kernel_name, wrong.text);
  CHECK(index_at(k - 1) == k - 1, "the first row's zeros are out of order");
  free(indices);
  free(data);
}

static void test_inner_axis(void) {
  clear_memory();
  plant(2 * PAST_31_BITS - 2, 1);
  select_from((topk_input){.rows = 1, .columns = 2, .inner = PAST_31_BITS}, 1,
              (topk_output){.argmax = output_memory});
  CHECK(index_at(PAST_31_BITS - 2) == 1 && index_at(PAST_31_BITS - 1) == 0, "wrong argmax");
}

static void test_long_row(int64_t k) {
  const int64_t columns = 2 * PAST_31_BITS;
  const int64_t planted[] = {columns - 1, PAST_31_BITS, 4 * GIB - 1, GIB};
  const double values[] = {22, 21, 21, 20};
  clear_memory();
  double sum = (double)(columns - COUNT_OF(planted));
  for (int i = 0; i < COUNT_OF(planted); i++) {
    plant(planted[i], values[i]);
    sum += exp(values[i]);
  }
  float logsumexp = 0;
  select_from((topk_input){.rows = 1, .columns = columns}, k,
              (topk_output){.indices = output_memory, .logsumexp = k > 1 ? &logsumexp : NULL});
  for (int64_t rank = 0; rank < k; rank += 1 + rank / 8)
    CHECK(index_at(rank) == (rank < COUNT_OF(planted) ? planted[rank] : rank - COUNT_OF(planted)),
          "k = %ld: rank %ld is %ld", (long)k, (long)rank, (long)index_at(rank));
  CHECK(k == 1 || fabs(logsumexp - log(sum)) < 2e-5, "logsumexp is %.7f, not %.7f", logsumexp,
        log(sum));
}

static void test_splitk(int64_t columns) {
  clear_memory();
  plant(columns - 1, 3);
  plant(2 * columns - 1, 4);
  const topk_splitk operands = {.partials = input_memory,
                                .type = TOPK_BF16,
                                .partitions = 2,
                                .rows = 1,
                                .columns = columns,
                                .d = output_memory};
  CHECK_OK(context, topk_reduce_splitk(context, &operands, 2, 0));
  float last[2];
  copy_now(last, (float *)output_memory + columns - 2, sizeof last);
  CHECK(last[0] == 0 && last[1] == 14, "the sums end in %g, %g", last[0], last[1]);
}

int main(void) {
  context = gpu_context();
  size_t free_bytes;
  size_t total_bytes;
  CHECK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  if ((int64_t)free_bytes < INPUT_BYTES + OUTPUT_BYTES + 2 * GIB) {
    puts("skipped: this test needs 28 GiB of free GPU memory");
    return EXIT_SKIP;
  }
  input_memory = device_memory(INPUT_BYTES);
  output_memory = device_memory(OUTPUT_BYTES);
  test_last_rows(33000, 131072, 1);
  test_last_rows(33000, 131072, 50);
  test_last_rows(33000, 131072, 5000);
  test_last_rows(1100, 4000000, 50);
  test_last_rows(2200000, 2000, 20);
  test_last_rows(PAST_31_BITS, 2, 1);
  test_inner_axis();
  test_long_row(1);
  test_long_row(100);
  test_long_row(5000);
  test_splitk(PAST_31_BITS);
  test_splitk(PAST_31_BITS + 1);
  topk_destroy(context);
  return 0;
}
