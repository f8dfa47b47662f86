/* Times linear layers on one thread, beside the CBLAS's float32 product alone, and prints a table.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <time.h>

#include "check.h"
#include "core/internal.h"
#include "library/layer.h"

enum { TURNS = 5, ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

typedef void sgemm_function(int, int, int, int, int, int, float, const float *, int, const float *,
                            int, float, float *, int);

typedef struct linear_case {
  topk_type type;
  int rows, depth, columns, k;
  bool has_bias;
  double softcap;
  double target; /* times the product alone, or 0 */
} linear_case;

static const linear_case CASES[] = {{TOPK_F32, 2048, 768, 50304, 50, false, 0, 1.15},
                                    {TOPK_BF16, 2048, 768, 50304, 50, false, 0, 1.15},
                                    {TOPK_F16, 2048, 768, 50304, 50, false, 0, 1.15},
                                    {TOPK_F32, 256, 768, 50304, 50, false, 0, 1.15},
                                    {TOPK_F32, 2048, 768, 50304, 50, true, 0, 0},
                                    {TOPK_F32, 2048, 768, 50304, 50, true, 30, 0},
                                    {TOPK_F32, 1, 768, 50304, 50, false, 0, 0},
                                    {TOPK_BF16, 1, 768, 50304, 50, false, 0, 0},
                                    {TOPK_F32, 256, 128, 1 << 20, 10, false, 0, 0}};

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The product comes from the CBLAS that the library has loaded, so it also runs on one thread. */
static sgemm_function *find_sgemm(void) {
  const char *name = getenv("TOPK_CBLAS");
  void *library = dlopen(name && *name ? name : "libopenblas.so.0", RTLD_NOW);
  CHECK(library, "%s", dlerror());
  void *found = dlsym(library, "cblas_sgemm");
  sgemm_function *sgemm;
  memcpy(&sgemm, &found, sizeof found);
  return sgemm;
}

static void check_last_row(const topk_linear *layer, int64_t k, const int64_t *indices) {
  const int64_t row = layer->rows - 1;
  const double last = layer_value(layer, row, indices[row * k + k - 1]);
  int64_t ahead = 0;
  for (int64_t column = 0; column < layer->columns; column++)
    ahead += layer_value(layer, row, column) > last;
  CHECK(ahead == k - 1, "%" PRId64 " columns are ahead of the last one listed", ahead);
}

static void run_case(topk_context *context, const linear_case *which) {
  const int rows = which->rows, depth = which->depth, columns = which->columns;
  topk_linear shape = {.type = which->type,
                       .rows = rows,
                       .columns = columns,
                       .depth = depth,
                       .alpha = 9 / sqrt(depth),
                       .softcap = which->softcap};
  const topk_linear layer = draw_layer(shape, which->has_bias, false, 1);
  shape.type = TOPK_F32;
  const topk_linear plain = draw_layer(shape, false, false, 1);
  float *x = malloc((size_t)rows * (size_t)columns * sizeof *x);
  const topk_options options = {.k = which->k};
  const topk_output output = {.indices = malloc((size_t)rows * (size_t)which->k * 8),
                              .probabilities = malloc((size_t)rows * (size_t)which->k * 4)};
  CHECK(x && output.indices && output.probabilities, "out of memory");
  double ours = INFINITY, product = INFINITY;
  for (int turn = 0; turn < TURNS; turn++) {
    const double start = seconds();
    CHECK(topk_linear_select(context, &layer, &options, &output) == TOPK_OK, "%s",
          topk_last_error(context));
    const double middle = seconds();
    find_sgemm()(ROW_MAJOR, NO_TRANSPOSE, TRANSPOSE, rows, columns, depth, 1, plain.inputs, depth,
                 plain.weights, depth, 0, x, columns);
    product = fmin(product, seconds() - middle);
    ours = fmin(ours, middle - start);
  }
  check_last_row(&layer, which->k, output.indices);
  printf("| %s %d × %d, %d, %d%s%s | %.0f | %.0f | %.2f | ", topk_type_name(which->type), rows,
         depth, columns, which->k, which->has_bias ? ", bias" : "",
         which->softcap > 0 ? ", soft cap" : "", ours * 1e3, product * 1e3, ours / product);
  if (which->target > 0)
    printf("%g%s ", which->target, ours > which->target * product ? ", missed" : "");
  puts("|");
  fflush(stdout);
  free(x);
  free(output.indices);
  free(output.probabilities);
  free_layer(&layer);
  free_layer(&plain);
}

int main(void) {
  topk_context *context;
  CHECK(topk_create(&context, TOPK_DEVICE_CPU) == TOPK_OK, "%s", topk_last_error(NULL));
  puts("| rows × depth, columns, k | ms | sgemm, ms | ÷ sgemm | target |\n|---|--:|--:|--:|---|");
  for (int i = 0; i < COUNT_OF(CASES); i++)
    run_case(context, &CASES[i]);
  topk_destroy(context);
  return 0;
}
