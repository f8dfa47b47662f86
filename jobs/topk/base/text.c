#include "text.h"

#include <stdbool.h>
#include <string.h>

/* Returns the length in bytes of the character that begins here, or 0 if it is not UTF-8. */
static size_t character_length(const unsigned char *text) {
  static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*text < 0x80)
    return 1;
  const size_t length = *text < 0xc0 || *text >= 0xf8 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
  unsigned code = *text & 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

void topk_copy_as_utf8(char *to, size_t size, const char *from) {
  const unsigned char *text = (const unsigned char *)from, *end = text;
  /* What follows the part that fits may have been cut by its reader. */
  while (*end && (size_t)(end - text) < size && character_length(end))
    end += character_length(end);
  const bool is_latin1 = *end && (size_t)(end - text) < size;
  for (size_t length; *text; to += length, size -= length) {
    const bool grows = is_latin1 && *text >= 0x80;
    length = grows ? 2 : character_length(text);
    if (length == 0 || length >= size)
      break;
    const unsigned char pair[] = {(unsigned char)(0xc0 | *text >> 6), *text & 0xbfU};
    memcpy(to, grows ? pair : text, length);
    text += grows ? 1 : length;
  }
  *to = '\0';
}

void topk_blank_controls(char *text) {
  char *to = text;
  for (const unsigned char *from = (const unsigned char *)text; *from;) {
    const size_t length = character_length(from) ? character_length(from) : 1;
    const unsigned last = from[length - 1];
    const bool is_control =
        (length == 1 || *from == 0xc2) && (last < ' ' || (last >= 0x7f && last < 0xa0));
    memmove(to, is_control ? (const unsigned char *)" " : from, is_control ? 1 : length);
    to += is_control ? 1 : length;
    from += length;
  }
  *to = '\0';
}
