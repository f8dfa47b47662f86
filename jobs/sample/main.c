/* The program topk-sample writes seeded random logits to an HDF5 file. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/arguments.h"
#include "write.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: topk-sample [options] SHAPE OUTPUT\n"
    "Writes seeded normal(0, 3) values to /logits in a new HDF5 file. SHAPE is like 8x512x50257.\n"
    "\n"
    "  --type T        bf16 (the default), f16, f32, f64, e4m3 or e5m2\n"
    "  --seed N        the same seed and shape give the same values in any layout (default 0)\n"
    "  --labels        also write /labels, a column for each row, and add 12 to the value there\n"
    "  --chunks SHAPE  store in chunks of this shape\n"
    "  --gzip LEVEL    shuffle and compress the chunks, at a level from 1 to 9\n"
    "  --force         replace OUTPUT if it exists\n"
    "  --help, --version\n";

typedef struct settings {
  topk_sample_layout layout;
  int chunk_dimensions;
  int64_t seed;
  bool forces;
  const char *output;
} settings;

/* This returns where the digits end, or NULL. */
static const char *parse_number(const char *text, int64_t *number) {
  char *end;
  errno = 0;
  *number = strtoll(text, &end, 10);
  return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

static bool parse_within(const char *name, const char *text, int64_t least, int64_t most,
                         int64_t *number, topk_message *error) {
  const char *end = parse_number(text, number);
  if (!end || *end || *number < least || *number > most)
    return TOPK_COMPLAIN(error, "%s must be a whole number from %lld to %lld, not '%s'", name,
                         (long long)least, (long long)most, text);
  return true;
}

static bool parse_shape(const char *text, int *dimensions, int64_t *shape, topk_message *error) {
  int64_t room = TOPK_MAX_ELEMENTS;
  const char *at = text;
  for (*dimensions = 0;
       *dimensions < TOPK_MAX_DIMENSIONS && (at = parse_number(at, &shape[*dimensions])); at++) {
    room /= topk_max(shape[(*dimensions)++], 1);
    if (room == 0)
      return TOPK_COMPLAIN(error, "the shape %s is too large: the limit is 2^56 elements", text);
    if (!*at)
      return true;
    if (*at != 'x')
      break;
  }
  return TOPK_COMPLAIN(error, "'%s' is not a shape: give up to %d sizes, as in 8x512x50257", text,
                       TOPK_MAX_DIMENSIONS);
}

static bool take_option(int option, settings *chosen, topk_message *error) {
  topk_sample_layout *layout = &chosen->layout;
  int64_t level = 0;
  switch (option) {
  case 't':
    layout->format = topk_format_named(optarg);
    return layout->format ||
           TOPK_COMPLAIN(error, "--type must be bf16, f16, f32, f64, e4m3 or e5m2, not '%s'",
                         optarg);
  case 's':
    return parse_within("--seed", optarg, 0, INT64_MAX, &chosen->seed, error);
  case 'l':
    layout->has_labels = true;
    return true;
  case 'c':
    layout->is_chunked = true;
    return parse_shape(optarg, &chosen->chunk_dimensions, layout->chunk, error);
  case 'g':
    if (!parse_within("--gzip", optarg, 1, 9, &level, error))
      return false;
    layout->gzip_level = (int)level;
    return true;
  case 'f':
    chosen->forces = true;
    return true;
  case 'h':
    fputs(usage, stdout);
    exit(EXIT_SUCCESS);
  default:
    printf("topk-sample %s\n", topk_version());
    exit(EXIT_SUCCESS);
  }
}

static bool check_layout(const settings *chosen, topk_message *error) {
  const topk_sample_layout *layout = &chosen->layout;
  if (layout->shape[layout->dimensions - 1] == 0)
    return TOPK_COMPLAIN(error, "the last size of SHAPE must be at least 1");
  if (!layout->is_chunked)
    return !layout->gzip_level || TOPK_COMPLAIN(error, "--gzip needs --chunks");
  if (chosen->chunk_dimensions != layout->dimensions)
    return TOPK_COMPLAIN(error, "--chunks must have %d sizes, as SHAPE has", layout->dimensions);
  int64_t bytes = layout->format->size;
  for (int d = 0; d < layout->dimensions; d++) {
    if (layout->chunk[d] < 1 || layout->chunk[d] > layout->shape[d])
      return TOPK_COMPLAIN(error, "each size in --chunks must be from 1 to that in SHAPE");
    bytes *= layout->chunk[d];
  }
  return bytes <= INT_MAX || TOPK_COMPLAIN(error, "--chunks must make chunks of under 2 GiB");
}

static bool parse(int count, char **arguments, settings *chosen, topk_message *error) {
  static const struct option options[] = {{"type", required_argument, NULL, 't'},
                                          {"seed", required_argument, NULL, 's'},
                                          {"labels", no_argument, NULL, 'l'},
                                          {"chunks", required_argument, NULL, 'c'},
                                          {"gzip", required_argument, NULL, 'g'},
                                          {"force", no_argument, NULL, 'f'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {0}};
  *chosen = (settings){.layout.format = topk_format_named("bf16")};
  for (int option; (option = getopt_long(count, arguments, ":", options, NULL)) != -1;) {
    if (option == '?' && optopt && strncmp(arguments[optind - 1], "--", 2) != 0)
      return TOPK_COMPLAIN(error, "-%c is not an option: see --help", optopt);
    if (option == '?' || option == ':')
      return TOPK_COMPLAIN(error, "%s %s: see --help", arguments[optind - 1],
                           option == ':' ? "needs a value" : "is not an option");
    if (!take_option(option, chosen, error))
      return false;
  }
  if (count - optind != 2)
    return TOPK_COMPLAIN(error, "give a SHAPE and an OUTPUT: see --help");
  chosen->output = arguments[optind + 1];
  return parse_shape(arguments[optind], &chosen->layout.dimensions, chosen->layout.shape, error) &&
         check_layout(chosen, error);
}

static bool may_write(const settings *chosen, topk_message *error) {
  struct stat status;
  if (lstat(chosen->output, &status) != 0)
    return true;
  if (!S_ISREG(status.st_mode))
    return TOPK_COMPLAIN(error, "%s is not a regular file: choose another name", chosen->output);
  return chosen->forces ||
         TOPK_COMPLAIN(error, "%s exists: give --force to replace it", chosen->output);
}

static char unfinished[PATH_MAX + 32];

static void stop(int number) {
  unlink(unfinished);
  signal(number, SIG_DFL);
  raise(number);
}

/* The file gets its name only when it is complete. */
static bool write_sample(const settings *chosen, topk_message *error) {
  snprintf(unfinished, sizeof unfinished, "%s.%ld.part", chosen->output, (long)getpid());
  signal(SIGINT, stop);
  signal(SIGTERM, stop);
  signal(SIGXFSZ, SIG_IGN);
  topk_hdf5_start();
  topk_message cause;
  if (sample_write(unfinished, &chosen->layout, (uint64_t)chosen->seed, &cause) &&
      may_write(chosen, &cause)) {
    if (rename(unfinished, chosen->output) == 0)
      return true;
    topk_message_set(&cause, "%s", strerror(errno));
  }
  unlink(unfinished);
  return TOPK_COMPLAIN(error, "cannot write %s: %s", chosen->output, cause.text);
}

int main(int count, char **arguments) {
  settings chosen;
  topk_message error;
  const int status = !parse(count, arguments, &chosen, &error) || !may_write(&chosen, &error)
                         ? EXIT_USAGE
                     : write_sample(&chosen, &error) ? EXIT_SUCCESS
                                                     : EXIT_FAILURE;
  if (status != EXIT_SUCCESS)
    fprintf(stderr, "topk-sample: %s\n", topk_printable(error.text).text);
  return status;
}
