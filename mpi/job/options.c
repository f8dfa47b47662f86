#include "options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "outputs.h"
#include "values.h"

enum { MAX_THREADS = 4096 };

/* In three groups: what is computed, from what, and how. */
enum {
  OPTION_K = 256,
  OPTION_OUTPUTS,
  OPTION_SMALLEST,
  OPTION_TEMPERATURE,
  OPTION_RENORMALIZE,
  OPTION_INDEX_TYPE,
  OPTION_REAL_TYPE,

  OPTION_DATASET,
  OPTION_TYPE,
  OPTION_AXIS,
  OPTION_COLUMNS,
  OPTION_ROWS,
  OPTION_TARGETS,
  OPTION_IGNORE_TARGET,
  OPTION_SUM_PARTIALS,
  OPTION_ALPHA,
  OPTION_BIAS,
  OPTION_BETA,

  OPTION_SPLIT,
  OPTION_DEVICE,
  OPTION_THREADS,
  OPTION_MEMORY,
  OPTION_FORCE,
  OPTION_RESUME,
  OPTION_CHECKPOINT,
  OPTION_SHOW,
  OPTION_QUIET,
  OPTION_VERBOSE,
  OPTION_HELP,
  OPTION_VERSION,
  OPTION_END
};

static const struct option LONG_OPTIONS[] = {
    {"outputs", required_argument, NULL, OPTION_OUTPUTS},
    {"smallest", no_argument, NULL, OPTION_SMALLEST},
    {"temperature", required_argument, NULL, OPTION_TEMPERATURE},
    {"renormalize", no_argument, NULL, OPTION_RENORMALIZE},
    {"index-type", required_argument, NULL, OPTION_INDEX_TYPE},
    {"real-type", required_argument, NULL, OPTION_REAL_TYPE},
    {"dataset", required_argument, NULL, OPTION_DATASET},
    {"type", required_argument, NULL, OPTION_TYPE},
    {"axis", required_argument, NULL, OPTION_AXIS},
    {"columns", required_argument, NULL, OPTION_COLUMNS},
    {"rows", required_argument, NULL, OPTION_ROWS},
    {"targets", required_argument, NULL, OPTION_TARGETS},
    {"ignore-target", required_argument, NULL, OPTION_IGNORE_TARGET},
    {"sum-partials", no_argument, NULL, OPTION_SUM_PARTIALS},
    {"alpha", required_argument, NULL, OPTION_ALPHA},
    {"bias", required_argument, NULL, OPTION_BIAS},
    {"beta", required_argument, NULL, OPTION_BETA},
    {"split", required_argument, NULL, OPTION_SPLIT},
    {"device", required_argument, NULL, OPTION_DEVICE},
    {"threads", required_argument, NULL, OPTION_THREADS},
    {"memory", required_argument, NULL, OPTION_MEMORY},
    {"force", no_argument, NULL, OPTION_FORCE},
    {"resume", no_argument, NULL, OPTION_RESUME},
    {"checkpoint", required_argument, NULL, OPTION_CHECKPOINT},
    {"show", required_argument, NULL, OPTION_SHOW},
    {"quiet", no_argument, NULL, OPTION_QUIET},
    {"verbose", no_argument, NULL, OPTION_VERBOSE},
    {"help", no_argument, NULL, OPTION_HELP},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0}};

static const char *const INDEX_TYPES[] = {"int64", "int32", "uint16", NULL};

const char *options_index_type_name(job_index_type type) { return INDEX_TYPES[type]; }

static bool take_outputs(const option_value *value, unsigned *outputs) {
  const char *names[TOPK_OUTPUT_COUNT] = {0};
  unsigned bits[TOPK_OUTPUT_COUNT] = {0};
  for (int field = 0, count = 0; field < TOPK_OUTPUT_COUNT; field++) {
    if (!((TOPK_WANT_ARGMAX_VALUE | TOPK_WANT_COUNT) >> field & 1)) {
      names[count] = topk_output_name(field);
      bits[count++] = 1U << field;
    }
  }
  *outputs = 0;
  const char *rest = value->text;
  do {
    char name[64];
    rest += strspn(rest, " ");
    const size_t length = strcspn(rest, ",");
    snprintf(name, sizeof name, "%.*s", (int)length, rest);
    const option_value item = {"a name in --outputs", name, value->fault};
    int choice;
    if (!value_choice(&item, names, &choice))
      return false;
    *outputs |= bits[choice];
    rest += length;
  } while (*rest++);
  return true;
}

static bool take_device(const option_value *value, int *device) {
  const char *text = value->text;
  int64_t ordinal;
  if (strcmp(text, "auto") == 0)
    *device = TOPK_DEVICE_AUTO;
  else if (strcmp(text, "cpu") == 0)
    *device = TOPK_DEVICE_CPU;
  else if (strcmp(text, "cuda") == 0)
    *device = DEVICE_ANY_GPU;
  else if (strncmp(text, "cuda:", 5) == 0 && parse_integer(text + 5, strlen(text + 5), &ordinal) &&
           ordinal >= 0 && ordinal <= INT_MAX)
    *device = (int)ordinal;
  else
    return value_refuse(value, "auto, cpu, cuda or cuda:N");
  return true;
}

static bool take_result_option(job_options *options, int id, const option_value *value) {
  static const char *const REAL_TYPES[] = {"f32", "f64", "f16", NULL};
  int choice = 0;
  bool ok = true;
  if (id == OPTION_K)
    return value_integer(value, 1, INT64_MAX, &options->k);
  if (id == OPTION_OUTPUTS)
    return take_outputs(value, &options->outputs);
  if (id == OPTION_TEMPERATURE)
    return value_real(value, &options->temperature) &&
           (options->temperature > 0 || value_refuse(value, "positive"));
  if (id == OPTION_INDEX_TYPE) {
    ok = value_choice(value, INDEX_TYPES, &choice);
    options->index_type = (job_index_type)choice;
  } else if (id == OPTION_REAL_TYPE) {
    ok = value_choice(value, REAL_TYPES, &choice);
    options->real_type = (topk_type)(TOPK_F32 + choice);
  }
  options->smallest |= id == OPTION_SMALLEST;
  options->renormalize |= id == OPTION_RENORMALIZE;
  return ok;
}

static bool take_input_option(job_options *options, int id, const option_value *value) {
  static const char *const MEANINGS[] = {"bf16", "f16", "e4m3", "e5m2", "int", NULL};
  int choice;
  switch (id) {
  case OPTION_DATASET:
    options->dataset = value->text;
    return true;
  case OPTION_TYPE:
    if (!value_choice(value, MEANINGS, &choice))
      return false;
    options->meaning = (topk_meaning)(TOPK_MEANING_BF16 + choice);
    return true;
  case OPTION_AXIS:
    options->all_axes = strcmp(value->text, "all") == 0;
    return options->all_axes || parse_integer(value->text, strlen(value->text), &options->axis) ||
           value_refuse(value, "a whole number, or all");
  case OPTION_COLUMNS:
    return value_integer(value, 1, INT64_MAX, &options->columns);
  case OPTION_ROWS:
    options->has_rows = true;
    options->first_row = 0;
    options->end_row = INT64_MAX;
    return value_range(value, &options->first_row, &options->end_row);
  case OPTION_TARGETS:
    options->targets = value->text;
    return true;
  case OPTION_IGNORE_TARGET:
    return value_integer(value, INT64_MIN, INT64_MAX, &options->ignored_target);
  case OPTION_ALPHA:
    return value_real(value, &options->alpha);
  case OPTION_BIAS:
    options->bias = value->text;
    return true;
  case OPTION_BETA:
    return value_real(value, &options->beta);
  default:
    options->sums_partials = true;
    return true;
  }
}

static bool take_run_option(job_options *options, int id, const option_value *value) {
  static const char *const SPLITS[] = {"auto", "columns", "rows", NULL};
  int choice = 0;
  int64_t threads = 0;
  bool ok = true;
  if (id == OPTION_DEVICE)
    return take_device(value, &options->device);
  if (id == OPTION_MEMORY)
    return value_size(value, &options->memory);
  if (id == OPTION_SHOW)
    return value_integer(value, 0, INT64_MAX, &options->shown_rows);
  if (id == OPTION_CHECKPOINT)
    return value_real(value, &options->checkpoint_seconds) &&
           (options->checkpoint_seconds >= 0 || value_refuse(value, "0 or more seconds"));
  if (id == OPTION_SPLIT) {
    ok = value_choice(value, SPLITS, &choice);
    options->split = (job_split)choice;
  } else if (id == OPTION_THREADS) {
    ok = value_integer(value, 1, MAX_THREADS, &threads);
    options->threads = (int)threads;
  }
  options->force |= id == OPTION_FORCE;
  options->resume |= id == OPTION_RESUME;
  options->quiet |= id == OPTION_QUIET;
  options->verbose |= id == OPTION_VERBOSE;
  options->wants_help |= id == OPTION_HELP;
  options->wants_version |= id == OPTION_VERSION;
  return ok;
}

static int id_of(int code) {
  return code == 'k'   ? OPTION_K
         : code == 'd' ? OPTION_DATASET
         : code == 'q' ? OPTION_QUIET
         : code == 'v' ? OPTION_VERBOSE
         : code == 'h' ? OPTION_HELP
                       : code;
}

static option_value value_of(int id, const char *text, job_fault *fault) {
  option_value value = {"-k", text, fault};
  for (const struct option *option = LONG_OPTIONS; option->name; option++)
    if (option->val == id)
      snprintf(value.name, sizeof value.name, "--%s", option->name);
  return value;
}

/* For getopt's two complaints. */
static bool refuse_option(int code, const char *argument, job_fault *fault) {
  if (code == ':' || optopt >= OPTION_K)
    return REFUSE(fault, "%s %s; see topk --help", value_of(id_of(optopt), NULL, fault).name,
                  code == ':' ? "needs a value" : "takes no value");
  if (optopt)
    return REFUSE(fault, "unknown option -%c; see topk --help", optopt);
  return REFUSE(fault, "unknown or ambiguous option %s; see topk --help", argument);
}

static bool take_file(job_options *options, const char *path, job_fault *fault) {
  if (options->output)
    return REFUSE(fault, "expected only INPUT and OUTPUT, but '%s' follows '%s' and '%s'", path,
                  options->input, options->output);
  *(options->input ? &options->output : &options->input) = path;
  return *path || REFUSE(fault, "%s is an empty name", options->output ? "OUTPUT" : "INPUT");
}

static bool check_together(job_options *options, const bool *given, job_fault *fault) {
  static const int NEEDS[][2] = {{OPTION_IGNORE_TARGET, OPTION_TARGETS},
                                 {OPTION_ALPHA, OPTION_SUM_PARTIALS},
                                 {OPTION_BIAS, OPTION_SUM_PARTIALS},
                                 {OPTION_BETA, OPTION_BIAS}};
  if (!options->output)
    return REFUSE(fault, "%s missing: the usage is topk [options] INPUT OUTPUT; see topk --help",
                  options->input ? "OUTPUT is" : "INPUT and OUTPUT are");
  for (size_t i = 0; i < sizeof NEEDS / sizeof *NEEDS; i++)
    if (given[NEEDS[i][0]] && !given[NEEDS[i][1]])
      return REFUSE(fault, "%s needs %s", value_of(NEEDS[i][0], NULL, fault).name,
                    value_of(NEEDS[i][1], NULL, fault).name);
  if (options->all_axes && (options->has_rows || options->columns))
    return REFUSE(fault, "--axis all makes the whole dataset one row, so it excludes %s",
                  options->has_rows ? "--rows" : "--columns");
  if ((options->outputs & TOPK_WANT_TARGETS) && !options->targets)
    return REFUSE(fault, "the target_ names in --outputs need --targets");
  if (options->targets)
    options->outputs |= TOPK_WANT_TARGETS;
  return true;
}

bool options_parse(job_options *options, int count, char **arguments, job_fault *fault) {
  *options = (job_options){.argument_count = count,
                           .arguments = arguments,
                           .axis = -1,
                           .end_row = INT64_MAX,
                           .outputs = TOPK_WANT_INDICES | TOPK_WANT_PROBABILITIES,
                           .temperature = 1,
                           .ignored_target = -1,
                           .alpha = 1,
                           .beta = 1,
                           .device = TOPK_DEVICE_AUTO,
                           .memory = 1 << 30,
                           .checkpoint_seconds = 30};
  bool given[OPTION_END] = {0};
  opterr = optind = 0;
  /* The leading - keeps the arguments in their order, and hands over file names as code 1. */
  for (int code; (code = getopt_long(count, arguments, "-:k:d:qvh", LONG_OPTIONS, NULL)) != -1;) {
    if (code == '?' || code == ':')
      return refuse_option(code, arguments[optind - 1], fault);
    const int id = id_of(code);
    const option_value value = value_of(id, optarg, fault);
    given[id] = true;
    if (!(id == 1               ? take_file(options, optarg, fault)
          : id < OPTION_DATASET ? take_result_option(options, id, &value)
          : id < OPTION_SPLIT   ? take_input_option(options, id, &value)
                                : take_run_option(options, id, &value)))
      return false;
    if (options->wants_help || options->wants_version)
      return true;
  }
  for (int i = optind; i < count; i++)
    if (!take_file(options, arguments[i], fault))
      return false;
  return check_together(options, given, fault);
}
