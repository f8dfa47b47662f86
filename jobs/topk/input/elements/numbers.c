#include "numbers.h"

#include <ctype.h>
#include <stdlib.h>

#include "hdf5/attributes.h"
#include "hdf5/formats.h"

static bool read_stored(hid_t attribute, const topk_encoding *like, topk_numbers *found) {
  const hid_t type = H5Aget_type(attribute);
  topk_encoding own;
  uint64_t stored[TOPK_MAX_NUMBERS];
  const hid_t read_as = topk_recognise_type(type, &own) ? type : H5T_NATIVE_DOUBLE;
  const bool is_read =
      topk_recognise_type(read_as, &own) && H5Aread(attribute, read_as, stored) >= 0;
  found->is_integer = H5Tget_class(type) != H5T_FLOAT;
  topk_close_id(type);
  if (!is_read)
    return false;
  if (like && topk_is_integer(&own) && own.size == like->size &&
      (own.size <= 2 || topk_is_integer(like)))
    own.kind = like->kind;
  if (topk_format_of(&own))
    found->precision = topk_format_of(&own)->decoded_type;
  for (int i = 0; i < found->count; i++)
    found->values[i] = topk_stored_value(&own, topk_stored_bits(&own, stored, i));
  return true;
}

/* This takes a number as C, Fortran and netCDF's CDL spell it, such as 1.e20f, 1.d20 or -999s. */
static bool parse_word(char *word, topk_numbers *found) {
  char *end;
  long double value = strtold(word, &end);
  if (end > word && tolower((unsigned char)*end) == 'd' && end[1]) {
    *end = 'e';
    value = strtold(word, &end);
  }
  if (end == word || strlen(end) > 3 || end[strspn(end, "bBsSlLuUfFdD")] ||
      found->count == TOPK_MAX_NUMBERS)
    return false;
  if (strpbrk(end, "fF"))
    found->precision = TOPK_F32;
  found->values[found->count++] = value;
  return true;
}

/* Only a pair of limits can have a comma between digits, which elsewhere may be a decimal mark. */
static bool parse_text(char *text, bool is_pair, topk_numbers *found) {
  const bool has_digit = strpbrk(text, "0123456789");
  for (const char *at = text; !is_pair && (at = strchr(at, ',')); at++)
    if (at > text && isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1]))
      return false;
  for (char *word; (word = strtok_r(text, " \t\r\n,;[](){}\"'", &text));)
    if (!parse_word(word, found) && has_digit)
      return false;
  return true;
}

static bool read_texts(hid_t dataset, const char *name, int count, topk_numbers *found) {
  char texts[TOPK_MAX_NUMBERS][TOPK_LABEL_SIZE];
  bool ok = count == 0 || topk_read_strings(dataset, name, count, sizeof *texts, texts);
  for (int i = 0; ok && i < count; i++)
    ok = parse_text(texts[i], count == 1 && strcmp(name, "valid_range") == 0, found);
  return ok;
}

bool topk_read_numbers(hid_t dataset, const char *name, const topk_encoding *like,
                       topk_numbers *found) {
  *found = (topk_numbers){.precision = TOPK_F64};
  const hid_t attribute = topk_open_attribute(dataset, name);
  if (attribute < 0)
    return true;
  const int64_t length = topk_attribute_length(attribute);
  found->is_text = topk_attribute_class(dataset, name) == H5T_STRING;
  found->count = found->is_text ? 0 : (int)length;
  const bool ok = length >= 0 && length <= TOPK_MAX_NUMBERS &&
                  (found->is_text ? read_texts(dataset, name, (int)length, found)
                                  : read_stored(attribute, like, found));
  topk_close_id(attribute);
  return ok;
}
