#include "array.h"
#include "cpu/state.h"

static topk_context *add_rig(const char *name, const topk_backend *backend, bool mixes_memory,
                             int one_case_in) {
  rig *added = &suite.rigs[suite.rig_count++];
  *added = (rig){name, NULL, mixes_memory, one_case_in};
  CHECK(topk_open(&added->context, backend, 0) == TOPK_OK, "%s", topk_last_error(NULL));
  return added->context;
}

static void add_threaded_rig(const char *name, int threads, int one_case_in) {
  topk_context *context = add_rig(name, topk_cpu_backend(), false, one_case_in);
  CHECK(topk_set_threads(context, threads) == TOPK_OK, "%s", topk_last_error(context));
  topk_cpu_state_of(context)->thread_work = 500;
}

/* Adds a rig for each instruction set that this processor has, the fastest first, and two that run
 * the fastest on threads. */
static void add_cpu_rigs(void) {
  const topk_instruction_set *sets;
  const int fastest = topk_instruction_sets(&sets) - 1;
  for (int i = fastest; i >= 0; i--) {
    const int one_case_in = i == fastest ? 1 : i > 0 ? 2 : 6;
    topk_cpu_state_of(add_rig(sets[i].name, topk_cpu_backend(), false, one_case_in))->set =
        &sets[i];
  }
  add_threaded_rig("3 threads", 3, 3);
  add_threaded_rig("8 threads", 8, 8);
}

static void add_cuda_rigs(void) {
  int count = 0;
  if (topk_cuda_backend()->count_devices(&count) != TOPK_OK || count == 0) {
    printf("no usable GPU %s\n", topk_last_error(NULL));
    return;
  }
  suite.is_large |= !suite.is_reduced;
  add_rig("device", topk_cuda_backend(), false, 1);
  add_rig("host+device", topk_cuda_backend(), true, suite.is_reduced ? 10 : 4);
  if (!suite.is_reduced)
    keep_device_arrays();
}

bool open_rigs(const char *backend) {
  if (strcmp(backend, "cpu") == 0)
    add_cpu_rigs();
  if (strcmp(backend, "threads") == 0)
    add_threaded_rig("4 threads", 4, 1);
  if (strcmp(backend, "cuda") == 0)
    add_cuda_rigs();
  if (strcmp(backend, "staging") == 0) {
    add_rig("staged", staging_backend(), true, 3);
    add_rig("in place", staging_backend(), false, 8);
  }
  return suite.rig_count > 0;
}

void close_rigs(void) {
  release_kept_arrays(suite.rigs[0].context);
  for (int i = 0; i < suite.rig_count; i++)
    topk_destroy(suite.rigs[i].context);
}
