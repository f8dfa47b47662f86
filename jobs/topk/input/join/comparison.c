#include "comparison.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

/* An entry is one value of a coordinate: its text or, if that is NULL, its number. */
typedef struct entry {
  long double number;
  char *text;
  const topk_coordinate_piece *piece;
} entry;

enum { BLOCK = 1 << 10 };

/* This reads at most a block. The entries start as zeros; free their texts even on failure. */
static bool read_entries(const topk_coordinate *coordinate, const topk_coordinate_piece *piece,
                         int64_t first, int64_t count, entry *entries, topk_message *error) {
  long double numbers[BLOCK] = {0};
  char *texts[BLOCK] = {0};
  first += piece->start;
  const bool ok =
      coordinate->type == TOPK_COORDINATE_TEXT
          ? topk_coordinate_read(coordinate, coordinate->type, first, count, (void *)texts, error)
          : topk_coordinate_read_numbers(coordinate, first, count, numbers, error);
  for (int64_t at = 0; at < count; at++)
    entries[at] = (entry){numbers[at], texts[at], piece};
  return ok;
}

static void free_texts(entry *entries, int64_t count) {
  for (int64_t at = 0; at < count; at++)
    free(entries[at].text);
}

static topk_message describe(const entry *it) {
  topk_message text;
  if (it->text)
    topk_message_set(&text, "'%.200s'", it->text);
  else
    topk_message_set(&text, it->number == floorl(it->number) ? "%.20Lg" : "%.15Lg", it->number);
  return text;
}

/* The two Gregorian calendars give other names to the days before their reform. */
static void check_reform(const topk_coordinate *coordinate, const entry *it,
                         topk_conflict *conflict) {
  const topk_coordinate_piece *piece = it->piece;
  if (piece->is_converted && piece->from.calendar != piece->to.calendar &&
      it->number < topk_time_of_date(&piece->to, 1582, 10, 15)) {
    conflict->files[1] = piece->file;
    topk_message_set(&conflict->what, "%s has dates before 1582, where their calendars differ",
                     topk_coordinate_description(coordinate)->path);
  }
}

/* This returns the distance to the nearer neighbour, or NaN if there is none. */
static long double spacing_at(const entry *entries, int64_t count, int64_t at) {
  return fminl(at > 0 ? fabsl(entries[at].number - entries[at - 1].number) : NAN,
               at + 1 < count ? fabsl(entries[at].number - entries[at + 1].number) : NAN);
}

/* Integers are names or counts, which rounding cannot excuse. A grid that was computed may miss 0
 * by a rounding of its spacing. Where float32 is too coarse for the spacing, as with seconds since
 * 1970, one number must be the other's float32. */
static bool are_equal(const entry *a, const entry *b, bool are_integers, long double spacing) {
  if (a->text || b->text)
    return a->text && b->text && strcmp(a->text, b->text) == 0;
  const long double x = a->number, y = b->number, size = fmaxl(fmaxl(fabsl(x), fabsl(y)), spacing);
  const long double slack = fminl(FLT_EPSILON * size, spacing > 0 ? spacing / 4 : INFINITY);
  return x == y || (isnan(x) && isnan(y)) ||
         (!are_integers &&
          ((float)x == y || (float)y == x || (isfinite(slack) && fabsl(x - y) <= slack)));
}

static topk_message name_value(const topk_coordinate *coordinate, int64_t at) {
  const topk_description *about = topk_coordinate_description(coordinate);
  int64_t point[TOPK_MAX_DIMENSIONS];
  topk_point_in(about->dimensions, &coordinate->box, at, point);
  topk_message name;
  topk_message_set(&name, "%s", about->path);
  if (about->dimensions > 0)
    topk_message_add(&name, "[%s]", topk_describe_point(about->dimensions, point).text);
  return name;
}

bool topk_compare_coordinates(const topk_coordinate *first, const topk_coordinate *later,
                              topk_conflict *conflict, topk_message *error) {
  const bool are_integers =
      first->type <= TOPK_COORDINATE_UINT64 && later->type <= TOPK_COORDINATE_UINT64;
  const topk_description *about = topk_coordinate_description(first);
  const int64_t length = topk_coordinate_count(first);
  *conflict = (topk_conflict){{first->pieces->file, later->pieces->file}, {""}};
  bool ok = true;
  for (int64_t done = 0; ok && !*conflict->what.text && done < length; done += BLOCK) {
    const int64_t count = topk_min(length - done, BLOCK);
    entry was[BLOCK] = {0}, is[BLOCK] = {0};
    ok = read_entries(first, first->pieces, done, count, was, error) &&
         read_entries(later, later->pieces, done, count, is, error);
    for (int64_t at = 0; ok && !*conflict->what.text && at < count; at++) {
      check_reform(later, &is[at], conflict);
      if (!are_equal(&was[at], &is[at], are_integers,
                     about->dimensions == 1 ? spacing_at(was, count, at) : NAN))
        topk_message_set(&conflict->what, "%s is %s in one and %s in the other",
                         name_value(first, done + at).text, describe(&was[at]).text,
                         describe(&is[at]).text);
    }
    free_texts(was, count);
    free_texts(is, count);
  }
  return ok;
}

static int by_value(const void *a, const void *b) {
  const entry *first = a, *second = b;
  return first->text ? strcmp(first->text, second->text)
                     : (first->number > second->number) - (first->number < second->number);
}

/* A missing value is NaN or empty text, and repeats nothing. */
static void find_repeat(const topk_coordinate *coordinate, entry *entries, int64_t count,
                        topk_conflict *conflict) {
  int64_t kept = 0;
  for (int64_t at = 0; at < count; at++)
    if (entries[at].text ? *entries[at].text : !isnan(entries[at].number)) {
      const entry other = entries[kept];
      entries[kept++] = entries[at];
      entries[at] = other;
    }
  qsort(entries, (size_t)kept, sizeof *entries, by_value);
  for (const entry *it = entries; it + 1 < entries + kept; it++)
    if (it->piece != it[1].piece && by_value(it, it + 1) == 0) {
      const bool is_swapped = it->piece > it[1].piece;
      *conflict = (topk_conflict){{it[is_swapped].piece->file, it[!is_swapped].piece->file}, {""}};
      topk_message_set(&conflict->what, "both have %s in %s, along which they would be joined",
                       describe(it).text, topk_coordinate_description(coordinate)->path);
      return;
    }
}

static bool sort_and_find_repeat(const topk_coordinate *coordinate, topk_conflict *conflict,
                                 topk_message *error) {
  const topk_description *about = topk_coordinate_description(coordinate);
  entry *entries = calloc((size_t)about->shape[0] + 1, sizeof *entries);
  if (!entries)
    return TOPK_COMPLAIN(error, "out of host memory to compare the values of %s", about->path);
  bool ok = true;
  for (const topk_coordinate_piece *it = coordinate->pieces;
       it < coordinate->pieces + coordinate->piece_count; it++)
    for (int64_t done = 0; ok && done < it->length; done += BLOCK)
      ok = read_entries(coordinate, it, done, topk_min(it->length - done, BLOCK),
                        entries + it->start + done, error);
  if (ok)
    find_repeat(coordinate, entries, about->shape[0], conflict);
  free_texts(entries, about->shape[0]);
  free(entries);
  return ok;
}

typedef struct survey {
  bool is_position;
  bool fits_type;
  topk_interval range; /* The latest piece's values lie within this. */
} survey;

static bool survey_piece(const topk_coordinate *coordinate, const topk_coordinate_piece *piece,
                         survey *found, topk_conflict *conflict, topk_message *error) {
  long double base = 0;
  found->range = (topk_interval){INFINITY, -INFINITY};
  const int64_t step = topk_product(topk_coordinate_description(coordinate)->dimensions - 1,
                                    coordinate->box.count + 1);
  for (int64_t done = 0; done < piece->length * step; done += BLOCK) {
    const int64_t count = topk_min(piece->length * step - done, BLOCK);
    long double numbers[BLOCK];
    if (!topk_coordinate_read_numbers(coordinate, piece->start * step + done, count, numbers,
                                      error))
      return false;
    base = done == 0 ? numbers[0] == 1 : base;
    for (int64_t at = 0; at < count; at++) {
      const long double number = numbers[at];
      found->is_position &= number == base + (long double)(done + at);
      found->fits_type &= topk_coordinate_fits(coordinate->type, number);
      found->range =
          (topk_interval){fminl(found->range.low, number), fmaxl(found->range.high, number)};
    }
  }
  check_reform(coordinate, &(entry){.number = found->range.low, .piece = piece}, conflict);
  return true;
}

/* Pieces mostly follow one another, and then nothing has to be kept or sorted. */
bool topk_survey_pieces(topk_coordinate *coordinate, bool has_units, bool *is_position,
                        topk_conflict *conflict, topk_message *error) {
  const bool is_text = coordinate->type == TOPK_COORDINATE_TEXT;
  survey found = {.is_position = !has_units && !is_text, .fits_type = true};
  topk_interval so_far = {INFINITY, -INFINITY};
  bool may_repeat = is_text;
  *conflict = (topk_conflict){{coordinate->pieces->file}, {""}};
  for (int64_t i = 0; !is_text && i < coordinate->piece_count; i++) {
    if (!survey_piece(coordinate, &coordinate->pieces[i], &found, conflict, error))
      return false;
    may_repeat |= found.range.low <= so_far.high && found.range.high >= so_far.low;
    so_far =
        (topk_interval){fminl(so_far.low, found.range.low), fmaxl(so_far.high, found.range.high)};
  }
  if (!found.fits_type)
    coordinate->type = TOPK_COORDINATE_F64;
  *is_position = found.is_position;
  return *is_position || !may_repeat || sort_and_find_repeat(coordinate, conflict, error);
}

bool topk_survey_conversions(topk_coordinate *coordinate, topk_conflict *conflict,
                             topk_message *error) {
  survey found = {.fits_type = true};
  *conflict = (topk_conflict){{coordinate->pieces->file}, {""}};
  for (const topk_coordinate_piece *it = coordinate->pieces;
       it < coordinate->pieces + coordinate->piece_count; it++)
    if (it->is_converted && coordinate->type != TOPK_COORDINATE_TEXT &&
        !survey_piece(coordinate, it, &found, conflict, error))
      return false;
  if (!found.fits_type)
    coordinate->type = TOPK_COORDINATE_F64;
  return true;
}
