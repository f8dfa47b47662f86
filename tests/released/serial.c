/* All of topk.h, as a caller of 0.1.0 uses it. */
#include <string.h>

#include "example.h"

#if TOPK_VERSION_MAJOR == 0 && TOPK_VERSION_MINOR < 1 || TOPK_VERSION_PATCH < 0
#error the version is before 0.1.0
#endif

_Static_assert(TOPK_OK == 0 && TOPK_ERROR_ARGUMENT == 1 && TOPK_ERROR_MEMORY == 2 &&
                   TOPK_ERROR_DEVICE == 3 && TOPK_ERROR_MPI == 4,
               "statuses");
_Static_assert(TOPK_F32 == 1 && TOPK_F64 == 2 && TOPK_F16 == 3 && TOPK_BF16 == 4, "types");
_Static_assert(TOPK_DEVICE_AUTO + 1 == 0 && TOPK_DEVICE_CPU + 2 == 0, "devices");
_Static_assert(TOPK_WANT_INDICES == 1 && TOPK_WANT_VALUES == 2 && TOPK_WANT_PROBABILITIES == 4 &&
                   TOPK_WANT_LOG_PROBABILITIES == 8 && TOPK_WANT_LOGSUMEXP == 16 &&
                   TOPK_WANT_ENTROPY == 32 && TOPK_WANT_ARGMAX == 64 &&
                   TOPK_WANT_ARGMAX_VALUE == 128 && TOPK_WANT_TARGET_LOG_PROBABILITY == 256 &&
                   TOPK_WANT_TARGET_RANK == 512,
               "outputs");

HAS_TYPE(&topk_version, const char *(*)(void));
HAS_TYPE(&topk_create, enum topk_status (*)(struct topk_context **, int));
HAS_TYPE(&topk_destroy, void (*)(topk_context *));
HAS_TYPE(&topk_last_error, const char *(*)(const topk_context *));
HAS_TYPE(&topk_device, int (*)(const topk_context *));
HAS_TYPE(&topk_set_stream, topk_status (*)(topk_context *, void *));
HAS_TYPE(&topk_set_threads, topk_status (*)(topk_context *, int));
HAS_TYPE(&topk_set_memory, topk_status (*)(topk_context *, int64_t));
HAS_TYPE(&topk_synchronize, topk_status (*)(topk_context *));
HAS_TYPE(&topk_select, topk_status (*)(topk_context *, const struct topk_input *,
                                       const struct topk_options *, const struct topk_output *));
HAS_TYPE(&topk_argmax, topk_status (*)(topk_context *, const topk_input *, const topk_options *,
                                       int64_t *, void *));
HAS_TYPE(&topk_reduce_splitk,
         topk_status (*)(topk_context *, const struct topk_splitk *, double, double));
HAS_TYPE(&topk_partial_create, topk_status (*)(topk_context *, struct topk_partial **,
                                               const topk_input *, const topk_options *, unsigned));
HAS_TYPE(&topk_partial_add, topk_status (*)(topk_partial *, const topk_input *));
HAS_TYPE(&topk_partial_merge, topk_status (*)(topk_partial *, const topk_partial *));
HAS_TYPE(&topk_partial_finish, topk_status (*)(const topk_partial *, const topk_output *));
HAS_TYPE(&topk_partial_reset, topk_status (*)(topk_partial *));
HAS_TYPE(&topk_partial_destroy, void (*)(topk_partial *));

static void test_fields_by_position(topk_context *context) {
  results r;
  const topk_input input = example_columns(0, COLUMNS);
  const topk_output output = cleared_output(&r);
  CHECK_OK(topk_select(context, &input, &OPTIONS, &output));
  check_results(&r);
  r = (results){0};
  CHECK_OK(topk_argmax(context, &input, &OPTIONS, r.argmax, r.argmax_value));
  check_argmax(&r);
}

static void test_fields_by_name(topk_context *context) {
  results r = {0};
  const topk_input input = {.data = example_columns(0, COLUMNS).data,
                            .type = TOPK_F64,
                            .rows = ROWS,
                            .columns = COLUMNS,
                            .inner = INNER,
                            .row_stride = ROW_STRIDE,
                            .first_column = 0,
                            .column_ids = (const int64_t[]){10, 11, 12, 13, 14, 15, 16}};
  const topk_options options = {.k = K,
                                .temperature = 2,
                                .smallest = true,
                                .renormalize = false,
                                .targets = TARGETS,
                                .target_values = NULL,
                                .index_base = 1};
  const topk_output output = {.indices = r.indices,
                              .values = r.values,
                              .probabilities = r.probabilities,
                              .log_probabilities = r.log_probabilities,
                              .logsumexp = r.logsumexp,
                              .entropy = r.entropy,
                              .argmax = r.argmax,
                              .argmax_value = r.argmax_value,
                              .target_log_probability = r.target_log_probability,
                              .target_rank = r.target_rank};
  CHECK_OK(topk_select(context, &input, &options, &output));
  check_results(&r);
}

/* Data holds 1, 2, 4, 2. Its 4 is skipped. */
static void test_type(topk_context *context, enum topk_type type, const void *data) {
  const topk_input input = {data, type, 1, 4, 0, 0, 0, (const int64_t[]){5, 7, -1, 8}};
  int64_t indices[2], argmax;
  float values[2], probabilities[2];
  CHECK_OK(topk_select(context, &input, &(topk_options){2, 0, false, true},
                       &(topk_output){indices, values, probabilities}));
  for (int i = 0; i < 2; i++)
    CHECK(indices[i] == 7 + i && values[i] == 2 && fabs(probabilities[i] - 0.5) < 1e-5, "type %d",
          type);
  CHECK_OK(topk_argmax(context, &input, NULL, &argmax, NULL));
  CHECK(argmax == 7, "type %d", type);
}

static void test_partials(topk_context *context) {
  const topk_input left = example_columns(0, 2), right = example_columns(2, COLUMNS);
  topk_partial *partial, *other;
  CHECK_OK(topk_partial_create(context, &partial, &left, &OPTIONS, EVERY_OUTPUT));
  CHECK_OK(topk_partial_create(context, &other, &left, &OPTIONS, EVERY_OUTPUT));
  CHECK_OK(topk_partial_add(partial, &left));
  CHECK_OK(topk_partial_reset(partial));
  CHECK_OK(topk_partial_add(partial, &right));
  CHECK_OK(topk_partial_add(other, &left));
  CHECK_OK(topk_partial_merge(partial, other));
  results r;
  const topk_output output = cleared_output(&r);
  CHECK_OK(topk_partial_finish(partial, &output));
  check_results(&r);
  topk_partial_destroy(partial);
  topk_partial_destroy(other);
  topk_partial_destroy(NULL);
}

static void test_splitk(topk_context *context) {
  /* Three partitions of 2 x 1, and C = 1, 2 in f16. */
  const float partials[] = {1, 0, 0, 0, 2, 0, 0, 3, 0, 0, 0, 4, 0, 0, 5, 0, 0, 0, 6};
  const uint16_t c[] = {0x3c00, 0, 0, 0, 0, 0x4000};
  uint16_t d[7] = {0};
  const topk_splitk by_position = {partials, TOPK_F32, 3, 2,     1, 4,         7,
                                   c,        TOPK_F16, 5, false, d, TOPK_BF16, 6};
  CHECK_OK(topk_reduce_splitk(context, &by_position, 2, -1));
  CHECK(d[0] == 0x4188 && d[6] == 0x41b0, "%x and %x are not 17 and 22 in bf16", d[0], d[6]);

  float sums[2];
  const topk_splitk by_name = {.partials = partials,
                               .type = TOPK_F32,
                               .partitions = 3,
                               .rows = 2,
                               .columns = 1,
                               .row_stride = 4,
                               .partition_stride = 7,
                               .c = c,
                               .c_type = TOPK_F16,
                               .c_row_stride = 0,
                               .c_is_row = true,
                               .d = sums,
                               .d_type = TOPK_F32,
                               .d_row_stride = 0};
  CHECK_OK(topk_reduce_splitk(context, &by_name, 2, -1));
  CHECK(sums[0] == 17 && sums[1] == 23, "%g and %g", sums[0], sums[1]);
}

static void test_device(int device) {
  topk_context *context = NULL;
  CHECK_OK(topk_create(&context, device));
  CHECK(topk_device(context) == TOPK_DEVICE_CPU ||
            (device == TOPK_DEVICE_AUTO && topk_device(context) >= 0),
        "device %d", topk_device(context));
  CHECK_OK(topk_set_stream(context, NULL));
  CHECK_OK(topk_set_threads(context, 0));
  CHECK_OK(topk_set_memory(context, 64 << 10));
  test_fields_by_position(context);
  test_fields_by_name(context);
  test_type(context, TOPK_F32, (const float[]){1, 2, 4, 2});
  test_type(context, TOPK_F16, (const uint16_t[]){0x3c00, 0x4000, 0x4400, 0x4000});
  test_type(context, TOPK_BF16, (const uint16_t[]){0x3f80, 0x4000, 0x4080, 0x4000});
  test_partials(context);
  test_splitk(context);
  CHECK_OK(topk_synchronize(context));
  CHECK(topk_set_threads(context, -7) == TOPK_ERROR_ARGUMENT, "took -7 threads");
  CHECK(strstr(topk_last_error(context), "-7"), "%s", topk_last_error(context));
  topk_destroy(context);
}

int main(void) {
  char version[64];
  snprintf(version, sizeof version, "%d.%d.%d", TOPK_VERSION_MAJOR, TOPK_VERSION_MINOR,
           TOPK_VERSION_PATCH);
  CHECK(strcmp(topk_version(), version) == 0, "%s", topk_version());
  test_device(TOPK_DEVICE_CPU);
  test_device(TOPK_DEVICE_AUTO);
  topk_context *context;
  CHECK(topk_create(&context, 9999) == TOPK_ERROR_DEVICE && !context, "opened GPU 9999");
  CHECK(*topk_last_error(NULL), "no message");
  topk_destroy(NULL);
  return EXIT_SUCCESS;
}
