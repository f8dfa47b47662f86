#include "message.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

enum { SHORTEST_CUT_WORD = 128 };

static const char ELLIPSIS[] = "...";

static char *find_longest_word(char *text, size_t *longest) {
  char *found = text;
  *longest = 0;
  for (char *word = text; *word; word += strspn(word, " ")) {
    const size_t length = strcspn(word, " ");
    if (length > *longest) {
      found = word;
      *longest = length;
    }
    word += length;
  }
  return found;
}

static bool is_inside_character(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

/* Shortens a stretch of the text by at least `excess` bytes, and leaves an ellipsis in its middle.
 */
static void cut_middle(char *start, size_t length, size_t excess) {
  const size_t cut = excess + strlen(ELLIPSIS);
  char *from = start + (length - cut) / 2, *to = from + cut;
  for (int i = 0; i < 3; i++) {
    from -= is_inside_character(*from);
    to += is_inside_character(*to);
  }
  memmove(mempcpy(from, ELLIPSIS, strlen(ELLIPSIS)), to, strlen(to) + 1);
}

static void shorten(char *text) {
  for (size_t length; (length = strlen(text)) >= TOPK_TEXT_SIZE;) {
    const size_t excess = length - (TOPK_TEXT_SIZE - 1);
    size_t longest;
    char *word = find_longest_word(text, &longest);
    if (longest >= SHORTEST_CUT_WORD) {
      cut_middle(word, longest, excess < longest / 2 ? excess : longest / 2);
    } else {
      /* The paths have spaces. The cause is then before them, between two of them, or after them.
       */
      cut_middle(text + length / 2, length / 2, excess / 2 + 1);
      cut_middle(text, length / 2, excess / 2 + 1);
    }
  }
}

void topk_message_vadd(topk_message *message, const char *format, va_list arguments) {
  const size_t used = strlen(message->text);
  va_list again;
  va_copy(again, arguments);
  const int added = vsnprintf(message->text + used, TOPK_TEXT_SIZE - used, format, arguments);
  const size_t size = used + (size_t)added + 1;
  char *whole = size > TOPK_TEXT_SIZE ? malloc(size) : NULL;
  if (whole) {
    vsnprintf(mempcpy(whole, message->text, used), size - used, format, again);
    shorten(whole);
    memcpy(message->text, whole, strlen(whole) + 1);
    free(whole);
  }
  va_end(again);
  /* A message is one line, but the names in it may hold line breaks. */
  for (char *letter = message->text; *letter; letter++)
    if ((unsigned char)*letter < ' ')
      *letter = ' ';
}

void topk_message_set(topk_message *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  *message->text = '\0';
  topk_message_vadd(message, format, arguments);
  va_end(arguments);
}

void topk_message_add(topk_message *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  topk_message_vadd(message, format, arguments);
  va_end(arguments);
}

topk_message topk_printable(const char *text) {
  topk_message printable;
  topk_message_set(&printable, "%s", text);
  topk_blank_controls(printable.text);
  return printable;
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
