#include "packing.h"

#include <float.h>
#include <stdlib.h>

#include "array_types.h"
#include "hdf5/attributes.h"
#include "netcdf.h"

/* The rest of an encoding's room is for a fill value and --mask. */
enum { MOST_NUMBERS = TOPK_MAX_MISSING_VALUES - TOPK_MAX_MASKS - 1 };

typedef struct numbers {
  int count;
  double values[MOST_NUMBERS];
} numbers;

/* An untyped attribute of the same size as `like`'s elements is taken to mean what they do. */
static bool read_values(hid_t attribute, const topk_encoding *like, numbers *found) {
  const hid_t type = H5Aget_type(attribute);
  topk_encoding own;
  uint64_t stored[MOST_NUMBERS];
  const bool is_raw = topk_recognise_type(type, &own) && H5Aread(attribute, type, stored) >= 0;
  topk_close_id(type);
  if (!is_raw)
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, found->values) >= 0;
  if (like && topk_is_integer(&own) && own.size == like->size &&
      (own.size <= 2 || topk_is_integer(like)))
    own.kind = like->kind;
  for (int i = 0; i < found->count; i++)
    found->values[i] = topk_stored_value(&own, topk_copy_stored_bits(&own, stored, i));
  return true;
}

static bool parse_texts(hid_t dataset, const char *name, numbers *found) {
  char texts[MOST_NUMBERS][TOPK_LABEL_SIZE], *end;
  if (!topk_read_strings(dataset, name, found->count, sizeof *texts, texts))
    return false;
  for (int i = 0; i < found->count; i++) {
    found->values[i] = strtod(texts[i], &end);
    if (end == texts[i] || end[strspn(end, " ")])
      return false;
  }
  return true;
}

static void warn_of_text(const topk_elements *elements, const char *name) {
  topk_message *warning = &elements->warnings[TOPK_WARNING_TEXT_MASK];
  if (!*warning->text)
    topk_message_set(warning,
                     "%s has text for a mask, which is ignored (give the stored values with "
                     "--mask): %s",
                     elements->name, name);
  else if (strstr(warning->text, elements->name) == warning->text)
    topk_message_add(warning, ", %s", name);
}

/* An absent attribute has no numbers, nor has a mask whose text is not a number. */
static bool read_numbers(const topk_elements *elements, const char *name, int least, int most,
                         bool is_mask, numbers *found, topk_message *error) {
  *found = (numbers){0};
  const hid_t attribute = topk_open_attribute(elements->dataset, name);
  if (attribute < 0)
    return true;
  const bool is_text = topk_attribute_class(elements->dataset, name) == H5T_STRING;
  const int64_t length = topk_attribute_length(attribute);
  found->count = (int)length;
  const bool is_read =
      length >= topk_max(least, is_text) && length <= most &&
      (is_text ? parse_texts(elements->dataset, name, found)
               : read_values(attribute, is_mask ? &elements->encoding : NULL, found));
  topk_close_id(attribute);
  if (!is_read && !(is_text && is_mask))
    return TOPK_COMPLAIN_OF(error, elements->name,
                            " has a %s that is not %s%d number%s: correct or remove it", name,
                            least < most ? "at most " : "", most, most > 1 ? "s" : "");
  if (!is_read) {
    found->count = 0;
    warn_of_text(elements, name);
  }
  return true;
}

/* A mask written as a double means the nearest value that an element can hold. */
static double as_stored(const topk_encoding *encoding, double value) {
  if (encoding->kind == TOPK_KIND_BF16)
    return (double)topk_widen_bf16(topk_narrow(value, TOPK_BF16));
  if (encoding->kind == TOPK_KIND_IEEE && encoding->size == 2)
    return (double)topk_widen_f16(topk_narrow(value, TOPK_F16));
  if (encoding->kind == TOPK_KIND_IEEE && encoding->size == 4)
    return (double)(float)value;
  return value;
}

static bool read_scaling(topk_elements *elements, topk_message *error) {
  topk_encoding *encoding = &elements->encoding;
  numbers scale, offset;
  if (!read_numbers(elements, "scale_factor", 1, 1, false, &scale, error) ||
      !read_numbers(elements, "add_offset", 1, 1, false, &offset, error))
    return false;
  encoding->scale = scale.count ? scale.values[0] : 1;
  /* Adding -0 changes nothing, not even the sign of a zero. */
  encoding->offset = offset.count ? offset.values[0] : -0.0;
  encoding->is_scaled = encoding->scale != 1 || encoding->offset != 0;
  if (!isfinite(encoding->scale) || !isfinite(encoding->offset))
    return TOPK_COMPLAIN_OF(
        error, elements->name,
        " has a scale_factor or add_offset that is not finite: correct or remove it");
  return true;
}

static void add_missing(topk_elements *elements, int count, const double *values) {
  topk_encoding *encoding = &elements->encoding;
  for (int i = 0; i < count; i++) {
    double value = as_stored(encoding, values[i]);
    if (value < 0 && encoding->kind == TOPK_KIND_UNSIGNED &&
        topk_attribute_begins(elements->dataset, "_Unsigned", "true") &&
        value >= -ldexp(1, 8 * encoding->size - 1))
      value += ldexp(1, 8 * encoding->size);
    encoding->missing[encoding->missing_count++] = value;
  }
}

static void narrow_range(topk_encoding *encoding, double low, double high) {
  encoding->valid_min = fmax(encoding->valid_min, as_stored(encoding, low));
  encoding->valid_max = fmin(encoding->valid_max, as_stored(encoding, high));
}

/* Gives a little toward `side`, since a scale of 0.1f must not carry 1000 past a limit of 100. */
static double pack_limit(const topk_encoding *encoding, double limit, double side) {
  const double slack = FLT_EPSILON * (fabs(limit) + fabs(encoding->offset)) / fabs(encoding->scale);
  return (limit - encoding->offset) / encoding->scale + side * fmin(slack, 0.25);
}

static bool read_limits(topk_elements *elements, const char *name, bool has_low, bool has_high,
                        topk_message *error) {
  topk_encoding *encoding = &elements->encoding;
  const int count = has_low + has_high;
  numbers limits;
  if (!read_numbers(elements, name, count, count, true, &limits, error))
    return false;
  if (limits.count == 0)
    return true;
  const double low = has_low ? limits.values[0] : -INFINITY;
  const double high = has_high ? limits.values[has_low] : INFINITY;
  narrow_range(&elements->declared, low, high);
  if (topk_is_integer(encoding) && encoding->is_scaled && encoding->scale != 0 &&
      topk_attribute_class(elements->dataset, name) == H5T_FLOAT) {
    const bool rises = encoding->scale > 0;
    narrow_range(encoding, pack_limit(encoding, rises ? low : high, -1),
                 pack_limit(encoding, rises ? high : low, 1));
    topk_message_set(&elements->warnings[TOPK_WARNING_UNPACKED_LIMITS],
                     "%s holds packed integers but has a floating %s, which is taken to be in "
                     "unpacked units",
                     elements->name, name);
  } else {
    narrow_range(encoding, low, high);
  }
  if (encoding->valid_min > encoding->valid_max)
    return TOPK_COMPLAIN_OF(error, elements->name,
                            " has a valid range from %g to %g, which masks everything: correct "
                            "valid_min, valid_max or valid_range",
                            elements->declared.valid_min, elements->declared.valid_max);
  return true;
}

static bool read_hdf5_fill(const topk_elements *elements, uint64_t *fill) {
  /* The fill value of an array type is a whole array. */
  if (topk_add_array_shape(elements->dataset, 0, (hsize_t[TOPK_MAX_DIMENSIONS]){0}) != 0)
    return false;
  const hid_t creation = H5Dget_create_plist(elements->dataset);
  H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
  const bool is_set = H5Pfill_value_defined(creation, &status) >= 0 &&
                      status == H5D_FILL_VALUE_USER_DEFINED &&
                      H5Pget_fill_value(creation, elements->memory_type, fill) >= 0;
  topk_close_id(creation);
  return is_set;
}

/* netCDF pads with HDF5's fill value. A variable made without one has its _FillValue for that, or
 * else the default, which no attribute declares. */
static void take_fill(topk_elements *elements, bool has_attribute) {
  topk_encoding *encoding = &elements->encoding;
  uint64_t usual = 0;
  const bool has_usual = topk_default_fill(elements->memory_type, &usual);
  if (!read_hdf5_fill(elements, &elements->fill) && elements->is_padded) {
    const hid_t attribute =
        has_attribute ? topk_open_attribute(elements->dataset, "_FillValue") : -1;
    if (attribute < 0 || H5Aread(attribute, elements->memory_type, &elements->fill) < 0)
      elements->fill = usual;
    topk_close_id(attribute);
  }
  if (has_usual && !has_attribute && encoding->size > 1 &&
      memcmp(&elements->fill, &usual, (size_t)encoding->size) == 0)
    encoding->missing[encoding->missing_count++] =
        topk_stored_value(encoding, topk_copy_stored_bits(encoding, &usual, 0));
}

static bool has_masks(const topk_encoding *encoding) {
  return encoding->missing_count > 0 || encoding->valid_min > -INFINITY ||
         encoding->valid_max < INFINITY;
}

/* Files often say one thing twice, and the decoder is quickest with one missing value. */
static void drop_repeats(topk_encoding *encoding) {
  topk_encoding kept = *encoding;
  kept.missing_count = 0;
  for (int i = 0; i < encoding->missing_count; i++)
    if (!topk_is_missing(&kept, encoding->missing[i]))
      kept.missing[kept.missing_count++] = encoding->missing[i];
  /* What lies outside the valid range needs no entry, but that case too is slower. */
  if (kept.missing_count == 0 && encoding->is_masked)
    kept.missing[kept.missing_count++] = encoding->valid_min > -INFINITY ? -INFINITY : INFINITY;
  *encoding = kept;
}

bool topk_read_packing(topk_elements *elements, topk_message *error) {
  topk_encoding *encoding = &elements->encoding;
  numbers fill, missing;
  if (!read_scaling(elements, error) ||
      !read_numbers(elements, "_FillValue", 0, 1, true, &fill, error) ||
      !read_numbers(elements, "missing_value", 0, MOST_NUMBERS, true, &missing, error))
    return false;
  add_missing(elements, fill.count, fill.values);
  add_missing(elements, missing.count, missing.values);
  encoding->valid_min = -INFINITY;
  encoding->valid_max = INFINITY;
  elements->declared = *encoding;
  if (!read_limits(elements, "valid_min", true, false, error) ||
      !read_limits(elements, "valid_max", false, true, error) ||
      !read_limits(elements, "valid_range", true, true, error))
    return false;
  take_fill(elements, fill.count > 0);
  add_missing(elements, elements->request->masks.count, elements->request->masks.values);
  elements->declared.is_masked = has_masks(&elements->declared);
  encoding->is_masked = has_masks(encoding);
  drop_repeats(encoding);
  return true;
}
