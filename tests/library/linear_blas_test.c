/* Threads that multiply at once get right results from the CBLAS that TOPK_CBLAS names, and the
 * caller's OpenMP thread count stays as it was. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "check.h"
#include "layer.h"

enum { ROWS = 20, COLUMNS = 32, DEPTH = 40, CALLERS = 4, CALLS = 10000, OPENMP_THREADS = 3 };

static topk_linear layer;
static float maxima[ROWS];

static void *call_repeatedly(void *unused) {
  topk_context *context;
  CHECK(topk_create(&context, TOPK_DEVICE_CPU) == TOPK_OK, "%s", topk_last_error(NULL));
  for (int call = 0; call < CALLS; call++) {
    float found[ROWS];
    CHECK(topk_linear_select(context, &layer, NULL, &(topk_output){.argmax_value = found}) ==
              TOPK_OK,
          "%s", topk_last_error(context));
    for (int row = 0; row < ROWS; row++)
      CHECK(found[row] == maxima[row], "call %d gives row %d the maximum %g, not %g", call, row,
            (double)found[row], (double)maxima[row]);
  }
  topk_destroy(context);
  return unused;
}

/* Only the OpenMP build brings a runtime, which took its count from OMP_NUM_THREADS. */
static void check_openmp_threads(void) {
  void *runtime = dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!runtime)
    return;
  void *symbol = dlsym(runtime, "omp_get_max_threads");
  int (*get_threads)(void);
  memcpy(&get_threads, &symbol, sizeof symbol);
  CHECK(get_threads() == OPENMP_THREADS, "OpenMP now has %d threads", get_threads());
}

int main(void) {
  const char count[] = {'0' + OPENMP_THREADS, 0};
  setenv("OMP_NUM_THREADS", count, 1);
  const topk_linear shape = {.type = TOPK_F32, .rows = ROWS, .columns = COLUMNS, .depth = DEPTH};
  layer = draw_layer(shape, false, true, 1);
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++) {
      const float x = (float)layer_value(&layer, row, column);
      maxima[row] = column == 0 || x > maxima[row] ? x : maxima[row];
    }
  call_repeatedly(NULL);
  check_openmp_threads();
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    CHECK(pthread_create(&callers[i], NULL, call_repeatedly, NULL) == 0, "cannot start a thread");
  for (int i = 0; i < CALLERS; i++)
    pthread_join(callers[i], NULL);
  free_layer(&layer);
  return 0;
}
