#include "join.h"

#include <stdio.h>

#include "comparison.h"
#include "input/dataset.h"
#include "input/elements/scales.h"

#define BY_POSITION "--join-by-position joins the inputs all the same"

/* This refuses the inputs or, by position, leaves out the dimension's coordinate. That may be
 * NULL. */
static bool settle(const topk_join *join, topk_joined_dimension *dimension,
                   const topk_conflict *conflict, topk_message *error) {
  topk_message *said = join->is_by_position ? (dimension ? &dimension->fault : NULL) : error;
  if (!*conflict->what.text || !said)
    return true;
  topk_message_set(said, "%s and %s are not one field: %s%s", conflict->files[0],
                   conflict->files[1], conflict->what.text,
                   join->is_by_position ? "" : "; " BY_POSITION);
  return join->is_by_position;
}

/* A coordinate that cannot be read matters to the results only if inputs must be compared. */
static bool settle_unreadable(const topk_join *join, topk_joined_dimension *dimension,
                              const topk_message *cause, topk_message *error) {
  dimension->fault = *cause;
  topk_coordinate_close(&dimension->coordinate);
  return !join->has_several_inputs || join->is_by_position ||
         TOPK_COMPLAIN(error, "a coordinate cannot be compared (%s); " BY_POSITION, cause->text);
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
  return settle(join, NULL, &conflict, error);
}

static bool add_name(topk_join *join, int d, const char *name, const char *file,
                     topk_message *error) {
  topk_joined_dimension *dimension = &join->dimensions[d];
  topk_conflict conflict = {0};
  topk_message subject;
  topk_message_set(&subject, "dimension %d", d);
  for (int e = 0; *name && !dimension->name.file && e < TOPK_MAX_DIMENSIONS; e++) {
    const topk_declaration *other = &join->dimensions[e].name;
    if (other->file && other->file != file && strcmp(other->text.text, name) == 0) {
      conflict = (topk_conflict){{other->file, file}, {""}};
      topk_message_set(&conflict.what, "%s is dimension %d in one and %d in the other", name, e, d);
      dimension->name.differs = true;
    }
  }
  if (declare(&dimension->name, name, file) && strcmp(dimension->name.text.text, name) != 0)
    conflict = conflict_of(&dimension->name, "name", subject.text, name, file);
  return settle(join, dimension, &conflict, error);
}

/* A conversion turns a scale's numbers into those of its dimension's coordinate. */
typedef struct conversion {
  bool is_needed;
  topk_time_units from;
  topk_time_units to;
} conversion;

static conversion convert_units(topk_joined_dimension *dimension, const topk_scale *scale,
                                topk_conflict *conflict) {
  const char *units = scale->quantity.attributes[TOPK_UNITS].text;
  const char *name = scale->quantity.attributes[TOPK_CALENDAR].text;
  const bool has_calendars = declare(&dimension->calendar, name, scale->input);
  const bool has_units = declare(&dimension->units, units, scale->input);
  const topk_calendar first = topk_calendar_named(dimension->calendar.text.text);
  const topk_calendar own = *name ? topk_calendar_named(name) : first;
  const bool are_same = topk_are_same_units(dimension->units.text.text, units);
  conversion it = {0};
  if (has_calendars && !topk_is_same_calendar(dimension->calendar.text.text, name) &&
      !(topk_is_gregorian(first) && topk_is_gregorian(own)))
    *conflict = conflict_of(&dimension->calendar, "calendar", scale->path, name, scale->input);
  else if (has_units && (!are_same || own != first))
    it.is_needed = topk_parse_time_units(units, own, &it.from) &&
                   topk_parse_time_units(dimension->units.text.text, first, &it.to);
  if (has_units && !are_same && !it.is_needed && !*conflict->what.text)
    *conflict = conflict_of(&dimension->units, "units", scale->path, units, scale->input);
  return it;
}

/* OUTPUT gets the first input's attributes, which must be true of every value that it holds. */
static void check_attributes_hold(topk_joined_dimension *dimension, const topk_scale *scale) {
  const topk_message *first =
      topk_coordinate_description(&dimension->coordinate)->quantity.attributes;
  const topk_message *own = scale->quantity.attributes;
  const bool are_gregorian = topk_is_gregorian(topk_calendar_named(first[TOPK_CALENDAR].text)) &&
                             topk_is_gregorian(topk_calendar_named(own[TOPK_CALENDAR].text));
  const bool lacks_units = !*first[TOPK_UNITS].text != !*own[TOPK_UNITS].text;
  if (lacks_units || (!are_gregorian && !*first[TOPK_CALENDAR].text != !*own[TOPK_CALENDAR].text))
    topk_message_set(&dimension->fault, "only one of %s and %s gives the %s of %s",
                     dimension->coordinate.pieces->file, scale->input,
                     lacks_units ? "units" : "calendar", scale->path);
}

/* The first dimension's coordinate grows, and a later one's is compared with the first input's. */
static bool add_scale(topk_joined_dimension *dimension, bool is_joined, const topk_scale *scale,
                      topk_conflict *conflict, topk_message *cause) {
  topk_coordinate *coordinate = &dimension->coordinate, own = {0};
  const bool is_compared = !is_joined && coordinate->values;
  const conversion it = convert_units(dimension, scale, conflict);
  if (*conflict->what.text)
    return true;
  if (is_joined && coordinate->values)
    check_attributes_hold(dimension, scale);
  const bool ok = topk_coordinate_append(is_compared ? &own : coordinate, scale,
                                         it.is_needed ? &it.from : NULL, &it.to, cause) &&
                  (!is_compared || topk_compare_coordinates(coordinate, &own, conflict, cause));
  topk_coordinate_close(&own);
  return ok;
}

static bool add_coordinate(topk_join *join, const topk_dataset *dataset, int d,
                           topk_message *error) {
  topk_joined_dimension *dimension = &join->dimensions[d];
  const bool is_compared = join->has_several_inputs && !join->is_by_position;
  if (!is_compared && (!(join->wanted >> d & 1) || *dimension->fault.text))
    return true;
  topk_scale scale;
  topk_conflict conflict = {0};
  topk_message cause;
  const bool ok = topk_scale_open(&scale, dataset, d, &cause) &&
                  (!*scale.path || add_scale(dimension, d == 0, &scale, &conflict, &cause));
  topk_scale_close(&scale);
  return ok ? settle(join, dimension, &conflict, error)
            : settle_unreadable(join, dimension, &cause, error);
}

bool topk_join_add(topk_join *join, const topk_dataset *dataset, topk_message *error) {
  topk_storage *storage = dataset->latest;
  char names[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE] = {0};
  topk_quantity quantity;
  topk_hdf5_lock();
  bool ok = topk_storage_reopen(storage, error);
  if (ok) {
    topk_read_labels(storage->id, names);
    topk_read_quantity(storage->id, &quantity);
  }
  topk_hdf5_unlock();
  for (int d = 0; ok && d < storage->dimensions; d++)
    ok = add_name(join, d, names[d], storage->file_path, error);
  ok = ok && add_units(join, &quantity, storage->path, storage->file_path, error);
  for (int d = 0; ok && d < storage->dimensions; d++)
    ok = add_coordinate(join, dataset, d, error);
  return ok;
}

static bool end_first_dimension(topk_join *join, int64_t length, topk_message *error) {
  topk_joined_dimension *dimension = &join->dimensions[0];
  topk_coordinate *coordinate = &dimension->coordinate;
  topk_conflict conflict;
  topk_message cause;
  bool is_position;
  if (!topk_survey_pieces(coordinate, dimension->units.file, &is_position, &conflict, &cause))
    return settle_unreadable(join, dimension, &cause, error);
  const topk_description *about = topk_coordinate_description(coordinate);
  if (is_position)
    topk_coordinate_close(coordinate);
  else if (about->shape[0] != length && !*dimension->fault.text)
    topk_message_set(&dimension->fault, "not every input has a coordinate like %s in %s",
                     about->path, coordinate->pieces->file);
  return settle(join, dimension, &conflict, error);
}

bool topk_join_end(topk_join *join, const topk_dataset *dataset, topk_message *error) {
  const topk_description *about = &dataset->description;
  if (join->has_several_inputs && join->dimensions[0].coordinate.values &&
      !end_first_dimension(join, about->shape[0], error))
    return false;
  for (int d = 0; d < about->dimensions; d++) {
    topk_joined_dimension *dimension = &join->dimensions[d];
    if (!(join->wanted >> d & 1) || *dimension->fault.text)
      topk_coordinate_close(&dimension->coordinate);
    if (!(join->wanted >> d & 1))
      dimension->fault.text[0] = '\0';
    if (dimension->name.differs)
      dimension->name.text.text[0] = '\0';
  }
  join->quantity = about->quantity;
  if (join->units.differs || join->calendar.differs)
    join->quantity.attributes[TOPK_UNITS] = join->quantity.attributes[TOPK_CALENDAR] =
        (topk_message){""};
  return true;
}

void topk_join_close(topk_join *join) {
  for (int d = 0; d < TOPK_MAX_DIMENSIONS; d++)
    topk_coordinate_close(&join->dimensions[d].coordinate);
}
