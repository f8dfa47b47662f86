/* Counts cases, and prints enough failures to understand every kernel's faults from one run. */
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

#include "suite.h"

enum { MAX_KERNELS = 128, MAX_PRINTED = 40, MAX_PRINTED_PER_KERNEL = 6, HANG_SECONDS = 600 };

typedef struct tally {
  char kernel[64];
  int cases;
  int failures;
} tally;

static tally tallies[MAX_KERNELS];
static int printed;
static char description[1024];
static char failure[1024];

bool next_case(uint64_t *seed) {
  *seed = suite.next_seed++;
  return !suite.only_seed || suite.only_seed == *seed;
}

bool rig_takes(const rig *on, uint64_t seed) {
  seed += (uint64_t)(on - suite.rigs) << 32;
  return one_in(&seed, on->one_case_in);
}

static void report_hang(int signal_number) {
  (void)signal_number;
  static const char heading[] = "HUNG ";
  if (write(STDOUT_FILENO, heading, sizeof heading - 1) > 0 &&
      write(STDOUT_FILENO, description, strlen(description)) > 0)
    _exit(EXIT_FAILURE);
  abort();
}

void begin_case(const rig *on, const char *format, ...) {
  char text[sizeof description - 64];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  snprintf(description, sizeof description, "[%.40s] %s\n", on->name, text);
  failure[0] = '\0';
  if (suite.is_verbose)
    fputs(description, stdout);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_hang}, NULL);
  alarm(HANG_SECONDS);
}

void fail_case(const char *format, ...) {
  if (failure[0])
    return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(failure, sizeof failure, format, arguments);
  va_end(arguments);
}

void end_case(const char *kernel) {
  alarm(0);
  tally *count = tallies;
  while (count->cases && strcmp(count->kernel, kernel) != 0)
    CHECK(++count < tallies + MAX_KERNELS, "too many kernel names");
  snprintf(count->kernel, sizeof count->kernel, "%s", kernel);
  count->cases++;
  if (!failure[0] || ++count->failures > MAX_PRINTED_PER_KERNEL ||
      (printed >= MAX_PRINTED && count->failures > 1))
    return;
  printed++;
  printf("FAIL %s %s     %s\n", kernel, description, failure);
}

bool succeeded(topk_context *context, topk_status status) {
  if (status == TOPK_OK)
    return true;
  fail_case("status %d: %s", status, topk_last_error(context));
  if (status == TOPK_ERROR_DEVICE && context->backend->synchronize(context) != TOPK_OK) {
    printf("LOST THE DEVICE in %s %s     %s\n", context->kernel_name, description, failure);
    report();
    exit(EXIT_FAILURE);
  }
  return false;
}

int report(void) {
  int failures = 0;
  printf("%-32s %7s %7s\n", "kernel", "cases", "failed");
  for (const tally *count = tallies; count < tallies + MAX_KERNELS && count->cases; count++) {
    printf("%-32s %7d %7d\n", count->kernel, count->cases, count->failures);
    failures += count->failures;
  }
  return failures || !tallies[0].cases ? EXIT_FAILURE : EXIT_SUCCESS;
}
