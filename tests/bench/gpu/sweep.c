/* Times shapes beside their neighbours. Blocks and clusters change at the sizes listed here, and
 * the thresholds between kernels are found among them by bisection. */
#include <inttypes.h>

#include "cases.h"
#include "core/arguments.h"

enum {
  INPUT_BYTES = 128 << 20,
  MAX_ENTRIES = 16 << 20,
  ROWS_OF_INNER_AXES = 16,
  VECTOR_BYTES = 16
};

static const int64_t KS[] = {1,   4,   8,   12,   16,   24,   32,    128,
                             160, 240, 384, 1024, 4096, 8192, 32768, 65536};
static const int64_t ROW_BYTES[] = {256,      768,      1536,      2 << 10,    4 << 10,   16 << 10,
                                    32 << 10, 66 << 10, 130 << 10, 1040 << 10, 4098 << 10};
static const int64_t INNER_COLUMNS[] = {160, 1024, 4096};

typedef enum dimension { ROWS, COLUMNS, K } dimension;

static int64_t *size_of(bench_case *which, dimension along) {
  return along == ROWS ? &which->rows : along == COLUMNS ? &which->columns : &which->k;
}

static bench_case grown(bench_case which, dimension along, int64_t by) {
  *size_of(&which, along) += by;
  return which;
}

/* Prints what it costs to grow a case that took so long. */
static void print_step(const bench_rig *bench, bench_case which, double microseconds,
                       dimension along, int64_t step) {
  static const char *const names[] = {"rows", "columns", "k"};
  const bench_case next = grown(which, along, step);
  printf("%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s\t%.1f\t%s + %" PRId64,
         topk_type_name(which.type), which.rows, which.columns, which.inner, which.k,
         kernel_of(bench, &which), microseconds, names[along], step);
  const double ratio = measure(bench, &next).ours / microseconds;
  printf("\t%s\t%.2f\n", bench->context->kernel_name, ratio);
}

static void time_thresholds(const bench_rig *bench, bench_case low, dimension along, int64_t step,
                            int64_t steps) {
  const bench_case high = grown(low, along, step * steps);
  if (steps < 1 || strcmp(kernel_of(bench, &low), kernel_of(bench, &high)) == 0)
    return;
  if (steps == 1) {
    print_step(bench, low, measure(bench, &low).ours, along, step);
    return;
  }
  time_thresholds(bench, low, along, step, steps / 2);
  time_thresholds(bench, grown(low, along, step * (steps / 2)), along, step, steps - steps / 2);
}

/* Searches back to the listed sizes before this case's. Rows that consist of whole vectors have
 * other thresholds than the rest. */
static void time_case(const bench_rig *bench, bench_case which, int64_t lower_columns,
                      int64_t lower_k) {
  const double microseconds = measure(bench, &which).ours;
  print_step(bench, which, microseconds, COLUMNS, 1);
  print_step(bench, which, microseconds, K, 1);
  const int64_t ks = which.k - lower_k - 1;
  time_thresholds(bench, grown(which, K, -ks), K, 1, ks);
  const int64_t step = VECTOR_BYTES / topk_type_size(which.type);
  const int64_t steps = (which.columns - topk_max(lower_columns, which.k)) / step;
  for (int spare = 0; spare < 2; spare++)
    time_thresholds(bench, grown(which, COLUMNS, spare - step * steps), COLUMNS, step, steps);
  if (which.inner == 1)
    time_thresholds(bench, grown(which, ROWS, 1 - which.rows), ROWS, 1, which.rows - 1);
}

/* With no rows given, as many selections as fill the input. */
static void sweep_k(const bench_rig *bench, bench_case which, int64_t lower_columns,
                    bool is_inner) {
  const int64_t filling = INPUT_BYTES / (which.columns * topk_type_size(which.type));
  const int64_t rows = which.rows;
  for (int i = 0; i < COUNT_OF(KS) && KS[i] < which.columns; i++) {
    which.k = KS[i];
    const int64_t selections = rows ? rows : topk_min(filling, MAX_ENTRIES / which.k);
    which.rows = is_inner ? ROWS_OF_INNER_AXES : selections;
    which.inner = is_inner ? selections / ROWS_OF_INNER_AXES : 1;
    time_case(bench, which, lower_columns, i ? KS[i - 1] : 0);
  }
}

void sweep(const bench_rig *bench) {
  puts("type\trows\tcolumns\tinner\tk\tkernel\tus\tstep\tkernel\tratio");
  for (int i = 0; i < 2 * COUNT_OF(ROW_BYTES); i++) {
    bench_case which = {.type = i < COUNT_OF(ROW_BYTES) ? TOPK_BF16 : TOPK_F32};
    const int64_t size = topk_type_size(which.type), place = i % COUNT_OF(ROW_BYTES);
    which.columns = ROW_BYTES[place] / size;
    for (which.rows = 0; which.rows < 2; which.rows++)
      sweep_k(bench, which, place ? ROW_BYTES[place - 1] / size : 0, false);
  }
  for (int i = 0; i < COUNT_OF(INNER_COLUMNS); i++)
    sweep_k(bench, (bench_case){.type = TOPK_F32, .columns = INNER_COLUMNS[i]},
            i ? INNER_COLUMNS[i - 1] : 0, true);
}
