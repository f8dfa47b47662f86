/* A long row whose few high values all lie where it is sampled still gives its best k. */
#include "base/sample_places.h"
#include "kernels/gpu.h"
#include "library/oracle.h"

enum { VECTORS = 1 << 21, COLUMNS = 4 * VECTORS, HIGH_PLACES = 60, K = 500 };

int main(void) {
  topk_context *context = gpu_context();
  float *values = host_memory(COLUMNS * sizeof *values);
  void *on_device = device_memory(COLUMNS * sizeof *values);
  static const pattern kinds[] = {PATTERN_NORMAL, PATTERN_EQUAL, PATTERN_MOSTLY_MASKED};
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    fill_pattern(values, TOPK_F32, COLUMNS, 1, kinds[i], false, 1);
    for (int bits = TOPK_LEAST_SAMPLE_BITS; bits <= TOPK_MOST_SAMPLE_BITS; bits++)
      for (uint32_t part = 0; part < HIGH_PLACES; part++)
        values[(int64_t)4 * topk_sample_place(part, bits, VECTORS)] = (float)(30 + part);
    copy_now(on_device, values, COLUMNS * sizeof *values);

    int64_t indices[K];
    float probabilities[K];
    topk_input input = {.data = on_device, .type = TOPK_F32, .rows = 1, .columns = COLUMNS};
    const topk_options options = {.k = K};
    const topk_output output = {.indices = indices, .probabilities = probabilities};
    CHECK_OK(context, topk_select(context, &input, &options, &output));
    input.data = values;
    mismatch wrong;
    CHECK(oracle_check(&input, &options, &output, 0, &wrong), "%s: %s", pattern_name(kinds[i]),
          wrong.text);
  }
  CHECK_CUDA(cudaFree(on_device));
  free(values);
  topk_destroy(context);
  return 0;
}
