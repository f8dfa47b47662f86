#include "array.h"

static topk_context *add_rig(const char *name, const topk_backend *backend, bool mixes_memory,
                             int one_case_in) {
  rig *added = &suite.rigs[suite.rig_count++];
  *added = (rig){name, NULL, mixes_memory, one_case_in};
  CHECK(topk_open(&added->context, backend, 0) == TOPK_OK, "%s", topk_last_error(NULL));
  return added->context;
}

static void add_cpu_rigs(void) { add_rig("cpu", topk_cpu_backend(), false, 1); }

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
  if (strcmp(backend, "cuda") == 0)
    add_cuda_rigs();
  if (strcmp(backend, "staging") == 0) {
    add_rig("staged", staging_backend(), true, 2);
    add_rig("in place", staging_backend(), false, 8);
  }
  return suite.rig_count > 0;
}

void close_rigs(void) {
  release_kept_arrays(suite.rigs[0].context);
  for (int i = 0; i < suite.rig_count; i++)
    topk_destroy(suite.rigs[i].context);
}
