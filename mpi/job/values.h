/* Reads the value of one option. A refusal names the option and quotes the value. */
#ifndef TOPK_JOB_VALUES_H
#define TOPK_JOB_VALUES_H

#include "fault.h"

typedef struct option_value {
  char name[32]; /* as "--rows" */
  const char *text;
  job_fault *fault;
} option_value;

/* Yields false. */
bool value_refuse(const option_value *value, const char *expected);

/* Whether the text is a decimal integer and nothing else. */
bool parse_integer(const char *text, size_t length, int64_t *number);

bool value_integer(const option_value *value, int64_t least, int64_t most, int64_t *number);
bool value_real(const option_value *value, double *number);

/* Bytes, as 256M or 1.5G. */
bool value_size(const option_value *value, int64_t *bytes);

/* A:B. An end that is left out leaves its number as it was. */
bool value_range(const option_value *value, int64_t *first, int64_t *end);

/* The value's place among the choices, which end with NULL. */
bool value_choice(const option_value *value, const char *const *choices, int *choice);

#endif
