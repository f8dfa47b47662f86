#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

bool value_refuse(const option_value *value, const char *expected) {
  return REFUSE(value->fault, "%s is '%s', but must be %s", value->name, value->text, expected);
}

bool parse_integer(const char *text, size_t length, int64_t *number) {
  char *end;
  errno = 0;
  *number = strtoll(text, &end, 10);
  return length > 0 && end == text + length && errno == 0;
}

bool value_integer(const option_value *value, int64_t least, int64_t most, int64_t *number) {
  if (parse_integer(value->text, strlen(value->text), number) && *number >= least &&
      *number <= most)
    return true;
  value_refuse(value, "a whole number");
  if (most < INT64_MAX)
    topk_message_add(&value->fault->message, " from %" PRId64 " to %" PRId64, least, most);
  else if (least > INT64_MIN)
    topk_message_add(&value->fault->message, ", %" PRId64 " or more", least);
  return false;
}

bool value_real(const option_value *value, double *number) {
  char *end;
  *number = strtod(value->text, &end);
  return (end != value->text && !*end && isfinite(*number)) ||
         value_refuse(value, "a finite number");
}

bool value_size(const option_value *value, int64_t *bytes) {
  static const char UNITS[] = "KMGT";
  char *end;
  double size = strtod(value->text, &end);
  const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
  if (unit) {
    size = ldexp(size, 10 * (int)(unit - UNITS + 1));
    end += strcasecmp(end + 1, "iB") == 0 ? 3 : strcasecmp(end + 1, "B") == 0 ? 2 : 1;
  }
  if (*end || !(size >= 1 && size <= 0x1p56))
    return value_refuse(value, "a size such as 256M or 4G");
  *bytes = (int64_t)size;
  return true;
}

bool value_range(const option_value *value, int64_t *first, int64_t *end) {
  const char *text = value->text;
  const char *colon = strchr(text, ':');
  if (colon && (colon == text || parse_integer(text, (size_t)(colon - text), first)) &&
      (!colon[1] || parse_integer(colon + 1, strlen(colon + 1), end)) && *first >= 0 &&
      *first <= *end)
    return true;
  return value_refuse(value, "A:B, with 0 <= A <= B");
}

bool value_choice(const option_value *value, const char *const *choices, int *choice) {
  for (int i = 0; choices[i]; i++) {
    if (strcmp(value->text, choices[i]) == 0) {
      *choice = i;
      return true;
    }
  }
  value_refuse(value, choices[0]);
  for (int i = 1; choices[i]; i++)
    topk_message_add(&value->fault->message, "%s%s", choices[i + 1] ? ", " : " or ", choices[i]);
  return false;
}
