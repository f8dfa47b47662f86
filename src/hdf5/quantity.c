#include "quantity.h"

#include <strings.h>

#include "attributes.h"

const char *topk_quantity_attribute_name(int attribute) {
  static const char *const names[TOPK_QUANTITY_ATTRIBUTES] = {
      "units", "calendar", "long_name", "standard_name", "axis", "positive"};
  return names[attribute];
}

void topk_read_quantity(hid_t dataset, topk_quantity *quantity) {
  for (int i = 0; i < TOPK_QUANTITY_ATTRIBUTES; i++)
    quantity->attributes[i] = topk_attribute_text(dataset, topk_quantity_attribute_name(i));
}

static const char *usual_calendar_name(const char *name) {
  static const char *const synonyms[][2] = {
      {"", "standard"}, {"gregorian", "standard"}, {"365_day", "noleap"}, {"366_day", "all_leap"}};
  for (size_t i = 0; i < sizeof synonyms / sizeof *synonyms; i++)
    if (strcasecmp(name, synonyms[i][0]) == 0)
      return synonyms[i][1];
  return name;
}

bool topk_is_gregorian(const topk_quantity *quantity) {
  const char *name = usual_calendar_name(quantity->attributes[TOPK_CALENDAR].text);
  return strcasecmp(name, "standard") == 0 || strcasecmp(name, "proleptic_gregorian") == 0;
}

bool topk_has_same_units(hid_t dataset, const topk_quantity *quantity, topk_message *difference) {
  for (int i = TOPK_UNITS; i <= TOPK_CALENDAR; i++) {
    const char *name = topk_quantity_attribute_name(i), *expected = quantity->attributes[i].text;
    const topk_message own = topk_attribute_text(dataset, name);
    if (i == TOPK_UNITS
            ? strcmp(own.text, expected) != 0
            : strcasecmp(usual_calendar_name(own.text), usual_calendar_name(expected)) != 0)
      return TOPK_COMPLAIN(difference, "the %s '%s', not '%s'", name, own.text, expected);
  }
  return true;
}
