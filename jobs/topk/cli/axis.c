#include "axis.h"

#include <stdlib.h>

#include "base/text.h"

typedef struct named_dimensions {
  int count;
  char names[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE];
  topk_message list;
} named_dimensions;

/* Returns how many dimensions have the name. */
static int find_name(const named_dimensions *all, const char *word, int *dimension) {
  char name[TOPK_LABEL_SIZE];
  topk_copy_as_utf8(name, sizeof name, word);
  int matches = 0;
  for (int d = 0; d < all->count; d++)
    if (strcmp(name, all->names[d]) == 0 && matches++ == 0)
      *dimension = d;
  return matches;
}

static bool find_dimension(const named_dimensions *all, const job_options *options,
                           const char *word, int *dimension, topk_message *error) {
  const char *without = options->sums_partials ? ", counted without the partials" : "";
  char *end;
  const long long number = strtoll(word, &end, 10);
  if (end > word && !*end) {
    *dimension = (int)(number % all->count + all->count) % all->count;
    return (number >= -all->count && number < all->count) ||
           FAIL(error, "--axis is %s, but must be from %d to %d%s", word, -all->count,
                all->count - 1, without);
  }
  const int matches = find_name(all, word, dimension);
  if (matches > 1)
    return FAIL(error, "--axis names '%s', but the dimensions are %s; give its number", word,
                all->list.text);
  return matches == 1 ||
         FAIL(error,
              "--axis names '%s', but the dimensions are %s%s; give their names or numbers, or all",
              word, all->list.text, without);
}

bool axis_resolve(job_options *options, int dimensions, const char (*labels)[TOPK_LABEL_SIZE],
                  topk_message *error) {
  options->axis = options->all_axes ? 0 : dimensions - 1;
  options->axis_dimensions = options->all_axes ? dimensions : 1;
  if (!options->axis_words)
    return true;
  named_dimensions all = {.count = dimensions};
  for (int d = 0; d < dimensions; d++) {
    memcpy(all.names[d], labels[d], TOPK_LABEL_SIZE);
    if (!*labels[d])
      snprintf(all.names[d], TOPK_LABEL_SIZE, "dim_%d", d);
    topk_message_add(&all.list, "%s%s", d ? ", " : "", all.names[d]);
  }
  const char *text = options->axis_words;
  int dimension = 0;
  /* A name may have commas of its own. */
  const char *separators =
      strlen(text) < TOPK_LABEL_SIZE && find_name(&all, text, &dimension) ? "" : ",";
  options->axis_dimensions = 0;
  do {
    char word[TOPK_TEXT_SIZE];
    text += text > options->axis_words ? strspn(text, " ") : 0;
    snprintf(word, sizeof word, "%.*s", (int)strcspn(text, separators), text);
    if (!find_dimension(&all, options, word, &dimension, error))
      return false;
    if (options->axis_dimensions == 0)
      options->axis = dimension;
    if (dimension != options->axis + options->axis_dimensions++)
      return FAIL(error,
                  "--axis is %s, but must name adjacent dimensions in their stored order: %s",
                  options->axis_words, all.list.text);
    text += strcspn(text, separators);
  } while (*text++);
  return options->axis_dimensions == 1 || !options->end_column ||
         FAIL(error, "--axis %s has several dimensions, so it excludes --columns",
              options->axis_words);
}
