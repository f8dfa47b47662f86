#include "say.h"

#include <errno.h>
#include <stdarg.h>

void say(FILE *stream, const char *prefix, const char *format, ...) {
  topk_message line = {""};
  va_list arguments;
  va_start(arguments, format);
  topk_message_vadd(&line, format, arguments);
  va_end(arguments);
  fprintf(stream, "%s%s\n", prefix, topk_printable(line.text).text);
  if (stream == stdout)
    say_flush();
  else
    fflush(stream);
}

int say_flush(void) {
  static int first_error;
  if ((fflush(stdout) != 0 || ferror(stdout)) && !first_error)
    first_error = errno;
  return first_error;
}
