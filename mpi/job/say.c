#include "say.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>

void say(FILE *stream, const char *prefix, const char *format, ...) {
  char text[TOPK_TEXT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  for (char *letter = text; *letter; letter++)
    if (iscntrl((unsigned char)*letter))
      *letter = ' ';
  fprintf(stream, "%s%s\n", prefix, text);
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
