#include "harness.h"

#include <unistd.h>

#include "late_gpu.h"

bool uses_real_gpu, has_blas;
int rounds_before_signal = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names. */
const topk_backend *__real_topk_cuda_backend(void);
const topk_backend *__wrap_topk_cuda_backend(void);
const topk_linear_operations *__real_topk_cuda_linear_operations(void);
const topk_linear_operations *__wrap_topk_cuda_linear_operations(void);
bool __wrap_signals_ask_to_stop(void);
job_state __real_ranks_vote(const job_ranks *ranks, job_state state, int *request,
                            topk_message *error);
job_state __wrap_ranks_vote(const job_ranks *ranks, job_state state, int *request,
                            topk_message *error);

const topk_backend *__wrap_topk_cuda_backend(void) {
  return uses_real_gpu ? __real_topk_cuda_backend() : late_gpu();
}

const topk_linear_operations *__wrap_topk_cuda_linear_operations(void) {
  return uses_real_gpu ? __real_topk_cuda_linear_operations() : late_gpu_linear();
}

bool __wrap_signals_ask_to_stop(void) { return rounds_before_signal == 0; }

/* Only the votes on rounds carry a request. */
job_state __wrap_ranks_vote(const job_ranks *ranks, job_state state, int *request,
                            topk_message *error) {
  state = __real_ranks_vote(ranks, state, request, error);
  rounds_before_signal -= rounds_before_signal > 0 && request && state == JOB_READY;
  return state;
}
/* NOLINTEND(bugprone-reserved-identifier) */

bool parse_words(job_options *options, char *words, topk_message *error) {
  static char *arguments[128] = {"topk"};
  int count = 1;
  for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
    arguments[count++] = word;
  arguments[count] = NULL;
  return options_parse(options, count, arguments, error);
}

void meet(const job_ranks *ranks) { ranks_vote(ranks, JOB_READY, NULL, NULL); }

int run_job(const job_ranks *ranks, const char *words, topk_message *said) {
  topk_message line;
  topk_message_set(&line, "--quiet %s", words);
  job_options options;
  job_device device = {0};
  *said = (topk_message){""};
  const bool ok =
      parse_words(&options, line.text, said) && device_begin(&device, options.device, said);
  job_state state = ranks_vote(ranks, ok ? JOB_READY : JOB_REFUSED, NULL, said);
  if (state == JOB_READY)
    state = job_execute(&options, ranks, &device, said);
  device_close(&device);
  options_free(&options);
  meet(ranks);
  rounds_before_signal = -1;
  return job_exit_status(state);
}

static topk_message with_files(const char *words) {
  topk_message line;
  topk_message_set(&line, INPUT " " OUTPUT " %s", words);
  return line;
}

void expect_status(const job_ranks *ranks, const char *words, int status, const char *expected) {
  topk_message line, said;
  topk_message_set(&line, "--device cpu %s", words);
  const int got = run_job(ranks, line.text, &said);
  CHECK(got == status, "%s: status %d, not %d: %s", words, got, status, said.text);
  expect_words(said.text, expected);
}

void expect_job(const job_ranks *ranks, const char *words, int status, const char *expected) {
  expect_status(ranks, with_files(words).text, status, expected);
}

const char *expect_printed(const job_ranks *ranks, const char *words, const char *expected) {
  return expect_printed_by(ranks, with_files(words).text, expected);
}

const char *expect_printed_by(const job_ranks *ranks, const char *words, const char *expected) {
  static char *printed;
  size_t size;
  free(printed);
  FILE *const out = stdout, *const err = stderr, *const caught = open_memstream(&printed, &size);
  CHECK(caught, "cannot catch messages");
  topk_message line, said;
  topk_message_set(&line, "--device cpu %s", words);
  stdout = stderr = caught;
  const int status = run_job(ranks, line.text, &said);
  stdout = out;
  stderr = err;
  fclose(caught);
  CHECK(status == 0, "%s: status %d: %s", words, status, said.text);
  for (char *end = printed; (end = strchr(end, '\n'));)
    *end = ';';
  CHECK(expected || size == 0, "%s: %s", words, printed);
  expect_words(printed, expected ? expected : "");
  return printed;
}

void expect_kept(const job_ranks *ranks, const char *path, const char *words,
                 const char *expected) {
  expect_kept_by(ranks, path, with_files(words).text, expected);
}

void expect_kept_by(const job_ranks *ranks, const char *path, const char *words,
                    const char *expected) {
  size_t size, later_size;
  char *before = read_bytes(path, &size);
  expect_status(ranks, words, EXIT_REFUSED, expected);
  char *after = read_bytes(path, &later_size);
  CHECK(size == later_size && memcmp(before, after, size) == 0, "%s changed %s", words, path);
  free(before);
  free(after);
}

double read_number(const char *name) {
  const hid_t file = SURE(H5Fopen(OUTPUT, H5F_ACC_RDONLY, H5P_DEFAULT));
  const hid_t attribute = SURE(H5Aopen(file, name, H5P_DEFAULT));
  double value;
  SURE(H5Aread(attribute, H5T_NATIVE_DOUBLE, &value));
  SURE(H5Aclose(attribute));
  SURE(H5Fclose(file));
  return value;
}

bool exists(const char *path) { return access(path, F_OK) == 0; }

input open_result(const char *path) {
  return open_input(OUTPUT, ASK(.path = path, TOPK_ROLE_COORDINATE));
}

void expect_attribute(const char *path, topk_quantity_attribute attribute, const char *text) {
  input in = open_result(path);
  const char *found = in.about->quantity.attributes[attribute].text;
  CHECK(strcmp(found, text) == 0, "%s has '%s', not '%s'", path, found, text);
  close_input(&in);
}

void expect_reals(const char *path, const char *type, const char *expected) {
  input in = open_result(path);
  double *values = read_values(&in);
  topk_message found = {""};
  for (int64_t at = 0; at < in.count; at++)
    topk_message_add(&found, "%s%g", at ? " " : "", values[at]);
  CHECK(strcmp(found.text, expected) == 0 && strcmp(in.about->type_name, type) == 0, "%s is %s: %s",
        path, in.about->type_name, found.text);
  free(values);
  close_input(&in);
}
