#include "message.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void print_at(topk_message *message, size_t at,
                                                           const char *format, va_list arguments) {
  vsnprintf(message->text + at, sizeof message->text - at, format, arguments);
  /* Names come from files, and may hold line breaks or terminal codes. */
  for (char *letter = message->text + at; *letter; letter++)
    if ((unsigned char)*letter < ' ')
      *letter = ' ';
}

void topk_message_set(topk_message *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_at(message, 0, format, arguments);
  va_end(arguments);
}

void topk_message_add(topk_message *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_at(message, strlen(message->text), format, arguments);
  va_end(arguments);
}

static topk_message join(int count, const int64_t *numbers, const char *separator) {
  topk_message text = {""};
  for (int i = 0; i < count; i++)
    topk_message_add(&text, "%s%" PRId64, i ? separator : "", numbers[i]);
  return text;
}

topk_message topk_describe_shape(int dimensions, const int64_t *shape) {
  return dimensions ? join(dimensions, shape, " x ") : (topk_message){"a scalar"};
}

topk_message topk_describe_point(int dimensions, const int64_t *point) {
  return join(dimensions, point, ",");
}
