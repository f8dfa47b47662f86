#include "say.h"

#include <ctype.h>
#include <stdarg.h>

#include "hdf5/message.h"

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
  fflush(stream);
}
