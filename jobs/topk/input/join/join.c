#include "join.h"

#include <stdio.h>
#include <stdlib.h>

#include "comparison.h"

/* This refuses the inputs, or else leaves out the coordinate with this number, which may be -1. */
static bool settle(topk_join *join, int c, const topk_conflict *conflict, topk_message *error) {
  const bool is_decisive = c < 0 || topk_is_decisive(c, &join->coordinates[c].declared.span);
  const bool refuses = is_decisive && !join->rules.is_by_position;
  if (!*conflict->what.text || (!refuses && c < 0))
    return true;
  topk_message_set(refuses ? error : &join->coordinates[c].fault, "%s and %s %s: %s%s",
                   conflict->files[0], conflict->files[1],
                   is_decisive ? "are not one field" : "differ", conflict->what.text,
                   refuses ? "; " TOPK_BY_POSITION : "");
  return !refuses;
}

static bool settle_unreadable(topk_join *join, int c, const topk_message *cause,
                              topk_message *error) {
  topk_joined_coordinate *joined = &join->coordinates[c];
  joined->fault = *cause;
  topk_coordinate_close(&joined->coordinate);
  return topk_can_do_without(&join->rules, c, &joined->declared.span, cause, error);
}

/* This records the first text that any input declares, and returns whether there are now two to
 * compare. */
static bool declare(topk_declaration *it, const char *text, const char *file) {
  const bool has_both = *text && it->file;
  if (*text && !it->file) {
    snprintf(it->text.text, sizeof it->text.text, "%.*s", TOPK_TEXT_SIZE - 1, text);
    it->file = file;
  }
  return has_both;
}

static topk_conflict conflict_of(topk_declaration *it, const char *what, const char *subject,
                                 const char *text, const char *file) {
  topk_conflict conflict = {{it->file, file}, {""}};
  topk_message_set(&conflict.what, "%s has the %s '%s' in one and '%s' in the other", subject, what,
                   it->text.text, text);
  it->differs = true;
  return conflict;
}

static bool add_units(topk_join *join, const topk_quantity *own, const char *path, const char *file,
                      topk_message *error) {
  const char *units = own->attributes[TOPK_UNITS].text;
  const char *calendar = own->attributes[TOPK_CALENDAR].text;
  topk_conflict conflict = {0};
  if (declare(&join->calendar, calendar, file) &&
      !topk_is_same_calendar(join->calendar.text.text, calendar))
    conflict = conflict_of(&join->calendar, "calendar", path, calendar, file);
  if (declare(&join->units, units, file) && !topk_are_same_units(join->units.text.text, units))
    conflict = conflict_of(&join->units, "units", path, units, file);
  return settle(join, -1, &conflict, error);
}

static bool add_name(topk_join *join, int d, const char *name, const char *file,
                     topk_message *error) {
  topk_joined_coordinate *dimension = &join->coordinates[d];
  topk_conflict conflict = {0};
  topk_message subject;
  topk_message_set(&subject, "dimension %d", d);
  for (int e = 0; *name && !dimension->name.file && e < TOPK_MAX_DIMENSIONS; e++) {
    const topk_declaration *other = &join->coordinates[e].name;
    if (other->file && other->file != file && strcmp(other->text.text, name) == 0) {
      conflict = (topk_conflict){{other->file, file}, {""}};
      topk_message_set(&conflict.what, "%s is dimension %d in one and %d in the other", name, e, d);
      dimension->name.differs = true;
    }
  }
  if (declare(&dimension->name, name, file) && strcmp(dimension->name.text.text, name) != 0)
    conflict = conflict_of(&dimension->name, "name", subject.text, name, file);
  return settle(join, d, &conflict, error);
}

/* A conversion turns one input's numbers into those of the joined coordinate. */
typedef struct conversion {
  bool is_needed;
  topk_time_units from;
  topk_time_units to;
} conversion;

static conversion convert_units(topk_joined_coordinate *joined, const topk_description *about,
                                const char *file, topk_conflict *conflict) {
  const char *units = about->quantity.attributes[TOPK_UNITS].text;
  const char *name = about->quantity.attributes[TOPK_CALENDAR].text;
  const bool has_calendars = declare(&joined->calendar, name, file);
  const bool has_units = declare(&joined->units, units, file);
  const topk_calendar first = topk_calendar_named(joined->calendar.text.text);
  const topk_calendar own = *name ? topk_calendar_named(name) : first;
  const bool are_same = topk_are_same_units(joined->units.text.text, units);
  conversion it = {0};
  if (has_calendars && !topk_is_same_calendar(joined->calendar.text.text, name) &&
      !(topk_is_gregorian(first) && topk_is_gregorian(own)))
    *conflict = conflict_of(&joined->calendar, "calendar", about->path, name, file);
  else if (has_units && (!are_same || own != first))
    it.is_needed = topk_parse_time_units(units, own, &it.from) &&
                   topk_parse_time_units(joined->units.text.text, first, &it.to);
  if (has_units && !are_same && !it.is_needed && !*conflict->what.text)
    *conflict = conflict_of(&joined->units, "units", about->path, units, file);
  return it;
}

/* OUTPUT gets the first input's attributes, which must be true of every value that it holds. */
static void check_attributes_hold(topk_joined_coordinate *joined, const topk_description *about,
                                  const char *file) {
  const topk_message *first = topk_coordinate_description(&joined->coordinate)->quantity.attributes;
  const topk_message *own = about->quantity.attributes;
  const bool are_gregorian = topk_is_gregorian(topk_calendar_named(first[TOPK_CALENDAR].text)) &&
                             topk_is_gregorian(topk_calendar_named(own[TOPK_CALENDAR].text));
  const bool lacks_units = !*first[TOPK_UNITS].text != !*own[TOPK_UNITS].text;
  if (lacks_units || (!are_gregorian && !*first[TOPK_CALENDAR].text != !*own[TOPK_CALENDAR].text))
    topk_message_set(&joined->fault, "only one of %s and %s gives the %s of %s",
                     joined->coordinate.pieces->file, file, lacks_units ? "units" : "calendar",
                     about->path);
}

/* A coordinate either grows, or is compared with the first input's. Hashes spare that comparison
 * for inputs that repeat the bits of an earlier one. */
static bool add_values(topk_join *join, int c, topk_input_coordinate *own, const char *file,
                       topk_conflict *conflict, topk_message *cause) {
  topk_joined_coordinate *joined = &join->coordinates[c];
  topk_coordinate *coordinate = &joined->coordinate, later = {0};
  const topk_description *about = topk_dataset_description(own->values);
  const bool grows = topk_is_joined(&join->rules, c, &own->declared.span);
  const bool is_compared = !grows && coordinate->values;
  const conversion it = convert_units(joined, about, file, conflict);
  const bool is_known = own->hash == joined->hashes[0] || own->hash == joined->hashes[1];
  if (*conflict->what.text || (is_compared && is_known && !it.is_needed))
    return true;
  if (grows && coordinate->values)
    check_attributes_hold(joined, about, file);
  if (!coordinate->values)
    joined->hashes[0] = joined->hashes[1] = own->hash;
  const topk_box box = topk_compared_box(own);
  bool ok = topk_coordinate_append(is_compared ? &later : coordinate, &own->values, file,
                                   it.is_needed ? &it.from : NULL, &it.to, cause);
  coordinate->cache_bytes = later.cache_bytes = join->rules.cache_bytes;
  if (ok && is_compared) {
    coordinate->box = later.box = box;
    ok = topk_compare_coordinates(coordinate, &later, conflict, cause);
    joined->hashes[1] = it.is_needed ? joined->hashes[1] : own->hash;
  }
  topk_coordinate_close(&later);
  return ok;
}

static bool add_coordinate(topk_join *join, int c, topk_input_coordinate *own, const char *file,
                           topk_message *error) {
  topk_joined_coordinate *joined = &join->coordinates[c];
  if (!*joined->fault.text)
    joined->fault = own->fault;
  if (!own->values ||
      (*joined->fault.text && !topk_can_refuse(&join->rules, c, &joined->declared.span)))
    return true;
  topk_conflict conflict = {0};
  topk_message cause;
  return add_values(join, c, own, file, &conflict, &cause)
             ? settle(join, c, &conflict, error)
             : settle_unreadable(join, c, &cause, error);
}

/* This returns the number of the auxiliary with this name, or of a free one, or -1. */
static int find_auxiliary(const topk_join *join, const char *name) {
  for (int c = TOPK_FIRST_AUXILIARY; c < TOPK_MAX_COORDINATES; c++)
    if (!join->coordinates[c].name.file || strcmp(join->coordinates[c].name.text.text, name) == 0)
      return c;
  return -1;
}

static bool add_auxiliary(topk_join *join, topk_input_coordinate *own, const char *file,
                          topk_message *error) {
  const topk_auxiliary *later = &own->declared;
  const int c = find_auxiliary(join, later->name);
  if (c < 0)
    return true;
  topk_joined_coordinate *joined = &join->coordinates[c];
  const topk_auxiliary *first = &joined->declared;
  if (!declare(&joined->name, later->name, file)) {
    joined->declared = own->declared;
    own->declared.attributes = (topk_archive){0};
  }
  topk_conflict conflict = {{joined->name.file, file}, {""}};
  if (first->is_grid_mapping != later->is_grid_mapping ||
      (first->is_grid_mapping && first->attribute_hash != later->attribute_hash))
    topk_message_set(&conflict.what, "the grid mapping %s has other attributes in each",
                     later->name);
  else if (own->values && memcmp(&first->span, &later->span, sizeof first->span) != 0)
    topk_message_set(&conflict.what, "%s has other dimensions in each", later->name);
  return *conflict.what.text ? settle(join, c, &conflict, error)
                             : add_coordinate(join, c, own, file, error);
}

bool topk_join_add(topk_join *join, const char *file, const topk_description *about,
                   topk_input_coordinates *coordinates, topk_message *error) {
  topk_input_coordinate *own = coordinates->items;
  bool ok = true;
  for (int d = 0; ok && d < about->dimensions; d++)
    ok = add_name(join, d, about->labels[d], file, error);
  ok = ok && add_units(join, &about->quantity, about->path, file, error);
  for (int d = 0; ok && d < about->dimensions; d++) {
    join->coordinates[d].declared.span = (topk_coordinate_span){1, {d}};
    ok = add_coordinate(join, d, &own[d], file, error);
  }
  for (int c = TOPK_FIRST_AUXILIARY; ok && c < TOPK_MAX_COORDINATES && *own[c].declared.name; c++)
    ok = add_auxiliary(join, &own[c], file, error);
  declare(&join->grid_mapping, coordinates->grid_mapping.text, file);
  return ok;
}

static bool end_growth(topk_join *join, int c, int64_t length, topk_message *error) {
  topk_joined_coordinate *joined = &join->coordinates[c];
  topk_coordinate *coordinate = &joined->coordinate;
  topk_conflict conflict;
  topk_message cause;
  bool is_position = false;
  if (!(c == 0 ? topk_survey_pieces(coordinate, joined->units.file, &is_position, &conflict, &cause)
               : topk_survey_conversions(coordinate, &conflict, &cause)))
    return settle_unreadable(join, c, &cause, error);
  const topk_description *about = topk_coordinate_description(coordinate);
  if (is_position)
    topk_coordinate_close(coordinate);
  else if (about->shape[0] != length && !*joined->fault.text)
    topk_message_set(&joined->fault, "not every input has a coordinate like %s in %s", about->path,
                     coordinate->pieces->file);
  return settle(join, c, &conflict, error);
}

bool topk_join_end(topk_join *join, const topk_description *about, topk_message *error) {
  for (int c = 0; c < TOPK_MAX_COORDINATES; c++) {
    topk_joined_coordinate *joined = &join->coordinates[c];
    const topk_coordinate_span *span = &joined->declared.span;
    if (join->rules.has_several_inputs && joined->coordinate.values &&
        topk_is_joined(&join->rules, c, span) && !end_growth(join, c, about->shape[0], error))
      return false;
    const bool is_wanted = topk_is_wanted(&join->rules, span);
    if (!is_wanted || *joined->fault.text)
      topk_coordinate_close(&joined->coordinate);
    if (!is_wanted)
      joined->fault.text[0] = '\0';
    if (joined->name.differs)
      joined->name.text.text[0] = '\0';
  }
  join->quantity = about->quantity;
  if (join->units.differs || join->calendar.differs)
    join->quantity.attributes[TOPK_UNITS] = join->quantity.attributes[TOPK_CALENDAR] =
        (topk_message){""};
  return true;
}

void topk_join_close(topk_join *join) {
  for (int c = 0; c < TOPK_MAX_COORDINATES; c++) {
    topk_coordinate_close(&join->coordinates[c].coordinate);
    free(join->coordinates[c].declared.attributes.bytes);
  }
}
