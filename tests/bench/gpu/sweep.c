/* Times shapes beside their neighbours with one more column or k. Kernels, and their blocks and
 * clusters, change at the sizes listed here. */
#include <inttypes.h>

#include "arguments.h"
#include "cases.h"

enum { INPUT_BYTES = 128 << 20, MAX_ENTRIES = 16 << 20, ROWS_OF_INNER_AXES = 16 };

static const int64_t KS[] = {1,   4,   8,   12,   16,   24,   32,    128,
                             160, 240, 384, 1024, 4096, 8192, 32768, 65536};
static const int64_t ROW_BYTES[] = {256,      768,      1536,      2 << 10,    4 << 10,   16 << 10,
                                    32 << 10, 66 << 10, 130 << 10, 1040 << 10, 4098 << 10};
static const int64_t INNER_COLUMNS[] = {160, 1024, 4096};

typedef struct timed {
  double microseconds;
  const char *kernel;
} timed;

static timed time_case(const bench_rig *bench, const bench_case *which) {
  const double microseconds = measure(bench, which).ours;
  return (timed){microseconds, bench->context->kernel_name};
}

static double compare_neighbours(const bench_rig *bench, bench_case which) {
  const timed base = time_case(bench, &which);
  printf("%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s\t%.1f",
         topk_type_name(which.type), which.rows, which.columns, which.inner, which.k, base.kernel,
         base.microseconds);
  double worst = 0;
  int64_t *sizes[] = {&which.columns, &which.k};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    ++*sizes[i];
    const timed next = time_case(bench, &which);
    --*sizes[i];
    printf("\t%s\t%.2f", next.kernel, next.microseconds / base.microseconds);
    worst = fmax(worst, next.microseconds / base.microseconds);
  }
  putchar('\n');
  return worst;
}

/* With no rows given, as many selections as fill the input. */
static double sweep_k(const bench_rig *bench, bench_case which, bool is_inner) {
  const int64_t filling = INPUT_BYTES / (which.columns * topk_type_size(which.type));
  const int64_t rows = which.rows;
  double worst = 0;
  for (int i = 0; i < COUNT_OF(KS) && KS[i] < which.columns; i++) {
    which.k = KS[i];
    const int64_t selections = rows ? rows : topk_min(filling, MAX_ENTRIES / which.k);
    which.rows = is_inner ? ROWS_OF_INNER_AXES : selections;
    which.inner = is_inner ? selections / ROWS_OF_INNER_AXES : 1;
    worst = fmax(worst, compare_neighbours(bench, which));
  }
  return worst;
}

double sweep(const bench_rig *bench) {
  puts("type\trows\tcolumns\tinner\tk\tkernel\tus\tone more column\tratio\tone more k\tratio");
  double worst = 0;
  for (int i = 0; i < 2 * COUNT_OF(ROW_BYTES); i++) {
    bench_case which = {.type = i < COUNT_OF(ROW_BYTES) ? TOPK_BF16 : TOPK_F32};
    which.columns = ROW_BYTES[i % COUNT_OF(ROW_BYTES)] / topk_type_size(which.type);
    worst = fmax(worst, sweep_k(bench, which, false));
    which.rows = 1;
    worst = fmax(worst, sweep_k(bench, which, false));
  }
  for (int i = 0; i < COUNT_OF(INNER_COLUMNS); i++)
    worst = fmax(worst,
                 sweep_k(bench, (bench_case){.type = TOPK_F32, .columns = INNER_COLUMNS[i]}, true));
  return worst;
}
