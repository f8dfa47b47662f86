#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

typedef enum value_kind {
  SWITCH,
  PATH,
  INTEGER,
  REAL,
  POSITIVE,
  PROBABILITY,
  SECONDS,
  SIZE,
  CHOICE, /* one of the words of `value`, stored as an enum that counts from `least` */
  OUTPUTS,
  AXIS,
  ROWS,
  COLUMNS,
  MASKS,
  DEVICE
} value_kind;

typedef struct job_option {
  const char *name;
  const char *value; /* as --help shows it */
  value_kind kind;
  unsigned field;
  const char *help;
  int64_t least;
  int64_t most;        /* 0 for no limit */
  const char *needs;   /* one of these options, between bars */
  const char *heading; /* of --help, above this option */
  char letter;
  bool is_setting;             /* It changes results, so the settings text has a line for it. */
  bool is_omitted_when_unused; /* That line is left out while the option has its default. */
} job_option;

#define AT(field) offsetof(job_options, field)

/* The settings text is part of the file format, so the settings keep their order and their form.
 * A new setting must be omitted when unused, or stored results would no longer match their jobs. */
static const job_option OPTIONS[] = {
    {"--dataset", "PATH", PATH, AT(dataset), "the logits (/logits, or the only numeric dataset)",
     .heading = "What to read", .letter = 'd', .is_setting = true},
    {"--type", "bf16|f16|e4m3|e5m2|int", CHOICE, AT(meaning), "what untyped elements are",
     .least = TOPK_MEANING_BF16},
    {"--mask", "V,...", MASKS, AT(masks), "also mask these stored values; nan is one",
     .is_setting = true, .is_omitted_when_unused = true},
    {"--unwritten", "auto|mask|fill", CHOICE, AT(unwritten),
     "mask unwritten chunks, or read their fill value", .is_setting = true,
     .is_omitted_when_unused = true},
    {"--join-by-position", NULL, SWITCH, AT(joins_by_position),
     .help = "join inputs whose coordinates or units differ"},
    {"--sum-partials", NULL, SWITCH, AT(sums_partials), "first sum over the first dimension",
     .is_setting = true},
    {"--weights", "PATH", PATH, AT(weights),
     "a linear layer's V x depth weights; the dataset\n"
     "then holds its inputs, such as hidden states",
     .is_setting = true, .is_omitted_when_unused = true},
    {"--weights-file", "FILE", PATH, AT(weights_file),
     "where the weights and their bias are (INPUT)", .needs = "--weights"},
    {"--softcap", "C", POSITIVE, AT(softcap), "then take C * tanh(x / C)", .needs = "--weights",
     .is_setting = true, .is_omitted_when_unused = true},
    {"--alpha", "A", REAL, AT(alpha), "x = A * sum or product + B * bias (1)",
     .needs = "--sum-partials|--weights", .is_setting = true},
    {"--bias", "PATH", PATH, AT(bias), "shaped as the sum, or one row",
     .needs = "--sum-partials|--weights", .is_setting = true},
    {"--beta", "B", REAL, AT(beta), "the bias's factor (1)", .needs = "--bias", .is_setting = true},
    {"--axis", "A,...|all", AXIS, AT(axis),
     "the selection axis: adjacent dimensions, by name\n"
     "or by number, negative from the end (-1)",
     .is_setting = true},
    {"--rows", "A:B", ROWS, AT(first_row), "only A <= i < B of the first dimension",
     .is_setting = true},
    {"--columns", "N|A:B", COLUMNS, AT(first_column),
     "only the first N along the axis, or A <= i < B", .is_setting = true},
    {"--targets", "PATH", PATH, AT(targets), "labels: adds their ranks, accuracy and perplexity",
     .is_setting = true},
    {"--targets-file", "FILE", PATH, AT(targets_file), "where the labels are (INPUT)",
     .needs = "--targets"},
    {"--target-base", "0|1", INTEGER, AT(target_base), "what the labels count from (0)", .most = 1,
     .needs = "--targets", .is_setting = true, .is_omitted_when_unused = true},
    {"--ignore-target", "N", INTEGER, AT(ignored_target), "ignore this label, as negative ones are",
     .least = INT64_MIN, .needs = "--targets", .is_setting = true},
    {"--shift-targets", NULL, SWITCH, AT(shifts_targets),
     "they are token ids: each row takes the next", .needs = "--targets", .is_setting = true,
     .is_omitted_when_unused = true},

    {"-k", "N", INTEGER, AT(k), "how many to keep (10, or the row's length if less)", .least = 1,
     .heading = "What to compute", .letter = 'k', .is_setting = true},
    {"--outputs", "A,B,...", OUTPUTS, AT(outputs),
     "indices, values, probabilities, log_probabilities,\n"
     "logsumexp, entropy, argmax, count,\n"
     "tail_probability, coordinates\n"
     "(indices,probabilities)",
     .is_setting = true},
    {"--temperature", "T", POSITIVE, AT(temperature), "take the softmax of x / T (1)",
     .is_setting = true},
    {"--smallest", NULL, SWITCH, AT(smallest), "keep the smallest, and take the softmax of -x",
     .is_setting = true},
    {"--renormalize", NULL, SWITCH, AT(renormalize), "probabilities over the k alone",
     .is_setting = true},
    {"--ragged", NULL, SWITCH, AT(ragged), "list no masked values, and pad the lists",
     .is_setting = true, .is_omitted_when_unused = true},
    {"--top-p", "P", PROBABILITY, AT(top_p), "end a list where its probabilities add up to P",
     .is_setting = true, .is_omitted_when_unused = true},
    {"--index-type", "int64|int32|uint16", CHOICE, AT(index_type), "how indices are stored (int64)",
     .is_setting = true},
    {"--real-type", "f32|f64|f16|bf16", CHOICE, AT(real_type), "how the other lists are stored",
     .least = TOPK_F32, .is_setting = true},

    {"--split", "auto|columns|rows", CHOICE, AT(split),
     "a slab of every row, or whole rows, to a rank", .heading = "How to run"},
    {"--device", "auto|cpu|cuda|cuda:N", DEVICE, AT(device), .help = "auto takes a GPU if it can"},
    {"--threads", "N", INTEGER, AT(threads), "for each rank (its share of the cores)", .least = 1,
     .most = 4096},
    {"--memory", "SIZE", SIZE, AT(memory), .help = "for each rank's buffers, as 256M or 4G (1G)"},
    {"--force", NULL, SWITCH, AT(force), .help = "replace an OUTPUT that topk wrote"},
    {"--resume", NULL, SWITCH, AT(resume), .help = "go on from OUTPUT.part, if it is there"},
    {"--trust-inputs", NULL, SWITCH, AT(trusts_inputs),
     .help = "ignore the inputs' sizes and modification times"},
    {"--checkpoint", "SECONDS", SECONDS, AT(checkpoint_seconds),
     .help = "how often progress is saved (30)"},
    {"--show", "N", INTEGER, AT(shown_rows), .help = "print the first N rows"},
    {"--quiet", NULL, SWITCH, AT(quiet), "print warnings and errors only", .letter = 'q'},
    {"--verbose", NULL, SWITCH, AT(verbose), "list the ranks and the plan", .letter = 'v'},
    {"--help", NULL, SWITCH, AT(wants_help), "print this", .letter = 'h'},
    {"--version", NULL, SWITCH, AT(wants_version), .help = "print the version"}};

enum { COUNT = sizeof OPTIONS / sizeof *OPTIONS, FIRST_CODE = 256, HELP_INDENT = 26 };

static const job_options DEFAULTS = {.end_row = INT64_MAX,
                                     .outputs = TOPK_WANT_INDICES | TOPK_WANT_PROBABILITIES,
                                     .temperature = 1,
                                     .ignored_target = -1,
                                     .alpha = 1,
                                     .beta = 1,
                                     .device = TOPK_DEVICE_AUTO,
                                     .memory = 1 << 30,
                                     .checkpoint_seconds = 30};

void options_print_help(void) {
  puts("Usage: [mpirun -n RANKS] topk [options] INPUT... OUTPUT\n"
       "Exact softmax and top-k of each row of an HDF5 dataset, on GPUs or CPUs.\n"
       "Several inputs are joined along their first dimension.");
  for (const job_option *option = OPTIONS; option < OPTIONS + COUNT; option++) {
    if (option->heading)
      printf("\n%s\n", option->heading);
    int used =
        option->letter && option->name[1] == '-' ? printf("  -%c, ", option->letter) : printf("  ");
    used += printf("%s %s", option->name, option->value ? option->value : "");
    if (used >= HELP_INDENT)
      used = printf("\n") - 1;
    for (const char *line = option->help; *line; used = 0) {
      const int length = (int)strcspn(line, "\n");
      printf("%*s%.*s\n", HELP_INDENT - used, "", length, line);
      line += length + (line[length] != 0);
    }
  }
  puts("\nSIGUSR1, SIGTERM or SIGINT to any rank saves the progress and stops the job.\n"
       "Exit status: 0 done, 1 failed, 2 bad options or input, 75 stopped and resumable.");
}

/* The nth of some words between bars. Empty past the last. */
static topk_message nth_word(const char *words, int nth) {
  topk_message word;
  for (; nth > 0; nth--)
    words = strchr(words, '|') ? strchr(words, '|') + 1 : "";
  topk_message_set(&word, "%.*s", (int)strcspn(words, "|"), words);
  return word;
}

/* Each parser returns whether the text is good, and otherwise leaves what it must be. */

static bool parse_choice(const char *words, const char *text, int *choice, topk_message *must) {
  *must = nth_word(words, 0);
  for (*choice = 0; *nth_word(words, *choice).text; ++*choice) {
    if (strcmp(text, nth_word(words, *choice).text) == 0)
      return true;
    if (*choice > 0)
      topk_message_add(must, "%s%s", *nth_word(words, *choice + 1).text ? ", " : " or ",
                       nth_word(words, *choice).text);
  }
  return false;
}

static bool is_integer(const char *text, size_t length, int64_t *number) {
  char *end;
  errno = 0;
  *number = strtoll(text, &end, 10);
  return length > 0 && end == text + length && errno == 0;
}

static bool parse_integer(const job_option *option, const char *text, int64_t *number,
                          topk_message *must) {
  topk_message_set(must, "a whole number");
  if (option->most)
    topk_message_add(must, " from %" PRId64 " to %" PRId64, option->least, option->most);
  else if (option->least > INT64_MIN)
    topk_message_add(must, ", %" PRId64 " or more", option->least);
  return is_integer(text, strlen(text), number) && *number >= option->least &&
         (!option->most || *number <= option->most);
}

static bool parse_real(value_kind kind, const char *text, double *number, topk_message *must) {
  char *end;
  *number = strtod(text, &end);
  return ((end != text && !*end && isfinite(*number)) || FAIL(must, "a finite number")) &&
         (kind != POSITIVE || *number > 0 || FAIL(must, "positive")) &&
         (kind != PROBABILITY || (*number > 0 && *number <= 1) ||
          FAIL(must, "above 0 and at most 1")) &&
         (kind != SECONDS || *number >= 0 || FAIL(must, "0 or more seconds"));
}

static bool parse_size(const char *text, int64_t *bytes, topk_message *must) {
  static const char UNITS[] = "KMGT";
  char *end;
  double size = strtod(text, &end);
  const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
  if (unit) {
    size = ldexp(size, 10 * (int)(unit - UNITS + 1));
    end += strcasecmp(end + 1, "iB") == 0 ? 3 : strcasecmp(end + 1, "B") == 0 ? 2 : 1;
  }
  if (*end || !(size >= 1 && size <= 0x1p56))
    return FAIL(must, "a size such as 256M or 4G");
  *bytes = (int64_t)size;
  return true;
}

/* Either end may be left out. */
static bool is_range(const char *text, int64_t *first, int64_t *end) {
  const char *colon = strchr(text, ':');
  *first = 0;
  *end = INT64_MAX;
  return colon && (colon == text || is_integer(text, (size_t)(colon - text), first)) &&
         (!colon[1] || is_integer(colon + 1, strlen(colon + 1), end)) && *first >= 0 &&
         *first <= *end;
}

static bool parse_columns(const char *text, int64_t *first, int64_t *end, topk_message *must) {
  return ((is_range(text, first, end) || is_integer(text, strlen(text), end)) && *first < *end) ||
         FAIL(must, "a whole number, 1 or more, or A:B, with 0 <= A < B");
}

/* A second --mask adds to the first. */
static bool parse_masks(const char *text, topk_masks *masks, topk_message *must) {
  for (char *end; masks->count < TOPK_MAX_MASKS; text = end + 1) {
    masks->values[masks->count++] = strtold(text, &end);
    if (end == text || (*end && *end != ','))
      break;
    if (!*end)
      return true;
  }
  return FAIL(must, "numbers or nan, with commas between, and at most %d in all", TOPK_MAX_MASKS);
}

static bool parse_device(const char *text, int *device, topk_message *must) {
  int64_t ordinal;
  if (parse_choice("auto|cpu|cuda", text, device, must))
    *device = *device == 0 ? TOPK_DEVICE_AUTO : *device == 1 ? TOPK_DEVICE_CPU : DEVICE_ANY_GPU;
  else if (strncmp(text, "cuda:", 5) == 0 && is_integer(text + 5, strlen(text + 5), &ordinal) &&
           ordinal >= 0 && ordinal <= INT_MAX)
    *device = (int)ordinal;
  else
    return FAIL(must, "auto, cpu, cuda or cuda:N");
  return true;
}

static topk_message name_outputs(unsigned outputs, bool has_coordinates, const char *separator) {
  topk_message names = {""};
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (outputs >> field & 1)
      topk_message_add(&names, "%s%s", *names.text ? separator : "", topk_output_name(field));
  if (has_coordinates)
    topk_message_add(&names, "%scoordinates", *names.text ? separator : "");
  return names;
}

static bool take_outputs(const char *text, job_options *options, topk_message *error) {
  const topk_message names =
      name_outputs(~(unsigned)(TOPK_WANT_ARGMAX_VALUE | TOPK_WANT_SAMPLE), true, "|");
  options->outputs = options->wants_coordinates = false;
  do {
    topk_message name, must;
    int choice;
    text += strspn(text, " ");
    topk_message_set(&name, "%.*s", (int)strcspn(text, ","), text);
    if (!parse_choice(names.text, name.text, &choice, &must))
      return FAIL(error, "a name in --outputs is '%s', but must be %s", name.text, must.text);
    for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
      options->outputs |= (unsigned)(strcmp(name.text, topk_output_name(field)) == 0) << field;
    options->wants_coordinates |= strcmp(name.text, "coordinates") == 0;
    text += strcspn(text, ",");
  } while (*text++);
  return true;
}

static bool parse_value(job_options *options, const job_option *option, const char *text,
                        topk_message *must) {
  void *field = (char *)options + option->field;
  int choice;
  switch (option->kind) {
  case SWITCH:
    return *(bool *)field = true;
  case PATH:
    *(const char **)field = text;
    return true;
  case INTEGER:
    return parse_integer(option, text, field, must);
  case SIZE:
    return parse_size(text, field, must);
  case CHOICE:
    if (!parse_choice(option->value, text, &choice, must))
      return false;
    *(int *)field = choice + (int)option->least;
    return true;
  case AXIS:
    options->all_axes = strcmp(text, "all") == 0;
    options->axis_words = options->all_axes ? NULL : text;
    return true;
  case ROWS:
    options->has_rows = true;
    return is_range(text, &options->first_row, &options->end_row) ||
           FAIL(must, "A:B, with 0 <= A <= B");
  case COLUMNS:
    return parse_columns(text, &options->first_column, &options->end_column, must);
  case MASKS:
    return parse_masks(text, field, must);
  case DEVICE:
    return parse_device(text, field, must);
  default:
    return parse_real(option->kind, text, field, must);
  }
}

static topk_message format_real(double number) {
  topk_message text;
  topk_message_set(&text, "%.15g", number);
  if (strtod(text.text, NULL) != number)
    topk_message_set(&text, "%.17g", number);
  return text;
}

static topk_message format_value(const job_options *options, const job_option *option) {
  const void *field = (const char *)options + option->field;
  topk_message text = {""};
  switch (option->kind) {
  case SWITCH:
    return *(const bool *)field ? (topk_message){"on"} : (topk_message){"off"};
  case PATH:
    topk_message_set(&text, "%s",
                     *(const char *const *)field ? *(const char *const *)field : "none");
    return text;
  case CHOICE:
    return nth_word(option->value, *(const int *)field - (int)option->least);
  case OUTPUTS:
    return name_outputs(options->outputs, options->wants_coordinates, ",");
  case ROWS:
    topk_message_set(&text, "%" PRId64 ":%" PRId64, options->first_row, options->end_row);
    return text;
  case COLUMNS:
    if (options->first_column)
      topk_message_set(&text, "%" PRId64 ":", options->first_column);
    topk_message_add(&text, "%" PRId64, options->end_column);
    return text;
  case AXIS:
    for (int64_t d = 0; d < options->axis_dimensions; d++)
      topk_message_add(&text, "%s%" PRId64, d ? "," : "", options->axis + d);
    return options->all_axes ? (topk_message){"all"} : text;
  case MASKS:
    for (int i = 0; i < options->masks.count; i++)
      topk_message_add(&text, "%s%s", i ? "," : "",
                       format_real((double)options->masks.values[i]).text);
    return text;
  case INTEGER:
    topk_message_set(&text, "%" PRId64, *(const int64_t *)field);
    return text;
  default:
    return format_real(*(const double *)field);
  }
}

const char *options_setting(const job_options *options, int nth, topk_message *value) {
  for (const job_option *option = OPTIONS; option < OPTIONS + COUNT; option++) {
    if (!option->is_setting)
      continue;
    *value = format_value(options, option);
    const bool is_omitted = option->is_omitted_when_unused &&
                            strcmp(value->text, format_value(&DEFAULTS, option).text) == 0;
    if (!is_omitted && nth-- == 0)
      return option->name;
  }
  return NULL;
}

/* By a letter, or by the code that getopt has for its long name. */
static const job_option *option_of(int code) {
  for (const job_option *option = OPTIONS; code && option < OPTIONS + COUNT; option++)
    if (option->letter == code || FIRST_CODE + (option - OPTIONS) == code)
      return option;
  return NULL;
}

/* For getopt's two complaints. */
static bool refuse_option(int code, const char *argument, topk_message *error) {
  const job_option *option = option_of(optopt);
  if (option)
    return FAIL(error, "%s %s; see topk --help", option->name,
                code == ':' ? "needs a value" : "takes no value");
  if (optopt)
    return FAIL(error, "unknown option -%c; see topk --help", optopt);
  return FAIL(error, "unknown or ambiguous option %s; see topk --help", argument);
}

static bool take_option(job_options *options, const job_option *option, const char *text,
                        topk_message *error) {
  topk_message must;
  if (option->kind == OUTPUTS)
    return take_outputs(text, options, error);
  return parse_value(options, option, text, &must) ||
         FAIL(error, "%s is '%s', but must be %s", option->name, text, must.text);
}

static bool check_needs(const job_option *option, const bool *given, topk_message *error) {
  topk_message names;
  int choice;
  for (int other = 0; other < COUNT; other++)
    if (parse_choice(option->needs, OPTIONS[other].name, &choice, &names) && given[other])
      return true;
  /* The last option is never needed, so the search for it has listed them all. */
  return FAIL(error, "%s needs %s", option->name, names.text);
}

static bool check_together(job_options *options, const bool *given, topk_message *error) {
  if (options->input_count > 1)
    options->output = options->inputs[--options->input_count];
  options->input = options->inputs[0];
  if (!options->output)
    return FAIL(error, "%s missing: the usage is topk [options] INPUT... OUTPUT; see topk --help",
                options->input ? "OUTPUT is" : "INPUT and OUTPUT are");
  for (int i = 0; i <= options->input_count; i++)
    if (!*options->inputs[i])
      return FAIL(error, "%s is an empty name", i < options->input_count ? "INPUT" : "OUTPUT");
  for (int i = 0; i < COUNT; i++)
    if (given[i] && OPTIONS[i].needs && !check_needs(&OPTIONS[i], given, error))
      return false;
  if (options->weights && options->sums_partials)
    return FAIL(error, "--weights and --sum-partials each make x, so give only one");
  if (options->weights && options->alpha == 0)
    return FAIL(error, "--alpha must not be 0 with --weights");
  if (options->all_axes && (options->has_rows || options->end_column))
    return FAIL(error, "--axis all makes the whole dataset one row, so it excludes %s",
                options->has_rows ? "--rows" : "--columns");
  if ((options->outputs & TOPK_WANT_TARGETS) && !options->targets)
    return FAIL(error, "the target_ names in --outputs need --targets");
  if (options->targets)
    options->outputs |= TOPK_WANT_TARGETS;
  options->ragged |= options->top_p > 0;
  return true;
}

bool options_parse(job_options *options, int count, char **arguments, topk_message *error) {
  *options = DEFAULTS;
  options->arguments = arguments;
  if (!(options->inputs = (const char **)calloc((size_t)count + 1, sizeof *options->inputs)))
    return OUT_OF_MEMORY(error);
  /* The leading - keeps the arguments in their order, and hands over file names as code 1. */
  topk_message letters = {"-:"};
  struct option names[COUNT + 1] = {0};
  for (int i = 0, named = 0; i < COUNT; i++) {
    const job_option *option = &OPTIONS[i];
    if (option->letter)
      topk_message_add(&letters, "%c%s", option->letter, option->value ? ":" : "");
    if (option->name[1] == '-')
      names[named++] = (struct option){option->name + 2, !!option->value, NULL, FIRST_CODE + i};
  }
  bool given[COUNT] = {0};
  opterr = optind = 0;
  for (int code; (code = getopt_long(count, arguments, letters.text, names, NULL)) != -1;) {
    if (code == 1) {
      options->inputs[options->input_count++] = optarg;
      continue;
    }
    const job_option *option = option_of(code);
    if (!option)
      return refuse_option(code, arguments[optind - 1], error);
    given[option - OPTIONS] = true;
    if (!take_option(options, option, optarg, error))
      return false;
    if (options->wants_help || options->wants_version)
      return true;
  }
  for (int i = optind; i < count; i++)
    options->inputs[options->input_count++] = arguments[i];
  return check_together(options, given, error);
}

void options_free(job_options *options) { free((void *)options->inputs); }

topk_message options_name_inputs(const job_options *options) {
  const int more = options->input_count - 1;
  topk_message text;
  topk_message_set(&text, "%s", options->input);
  if (more > 0)
    topk_message_add(&text, " and %d more input%s", more, more > 1 ? "s" : "");
  return text;
}
