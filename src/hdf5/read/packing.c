#include "packing.h"

#include <stdlib.h>

#include "hdf5/attributes.h"

typedef struct packed_dataset {
  hid_t id;
  const char *name;
  topk_encoding *encoding;
} packed_dataset;

typedef struct numbers {
  int count;
  double values[TOPK_MAX_MISSING_VALUES];
} numbers;

static bool is_integer(const topk_encoding *encoding) {
  return encoding->kind == TOPK_KIND_SIGNED || encoding->kind == TOPK_KIND_UNSIGNED;
}

/* An untyped attribute of the same size as `like`'s elements is taken to mean what they do. */
static bool read_values(hid_t attribute, const topk_encoding *like, numbers *found) {
  const hid_t type = H5Aget_type(attribute);
  topk_encoding own;
  uint64_t stored[TOPK_MAX_MISSING_VALUES];
  const bool is_raw = topk_recognise_type(type, &own) && H5Aread(attribute, type, stored) >= 0;
  topk_close_id(type);
  if (!is_raw)
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, found->values) >= 0;
  if (like && is_integer(&own) && own.size == like->size && (own.size <= 2 || is_integer(like)))
    own.kind = like->kind;
  for (int i = 0; i < found->count; i++)
    found->values[i] = topk_stored_value(&own, topk_copy_stored_bits(&own, stored, i));
  return true;
}

static bool parse_text(hid_t dataset, const char *name, double *value) {
  char text[1][TOPK_LABEL_SIZE], *end;
  if (!topk_read_texts(dataset, name, 1, text))
    return false;
  *value = strtod(text[0], &end);
  return end > text[0] && !*end;
}

/* An absent attribute has no numbers. */
static bool read_numbers(const packed_dataset *dataset, const char *name, int least, int most,
                         const topk_encoding *like, numbers *found, topk_message *error) {
  *found = (numbers){0};
  const hid_t attribute = topk_open_attribute(dataset->id, name);
  if (attribute < 0)
    return true;
  const int64_t length = topk_attribute_length(attribute);
  found->count = (int)length;
  const bool is_read =
      length >= least && length <= most &&
      (parse_text(dataset->id, name, found->values) || read_values(attribute, like, found));
  topk_close_id(attribute);
  if (!is_read)
    return TOPK_COMPLAIN_OF(error, dataset->name,
                            " has a %s that is not %s%d number%s: correct or remove it", name,
                            least < most ? "at most " : "", most, most > 1 ? "s" : "");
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

static bool read_scaling(const packed_dataset *dataset, topk_message *error) {
  topk_encoding *encoding = dataset->encoding;
  numbers scale, offset;
  if (!read_numbers(dataset, "scale_factor", 1, 1, NULL, &scale, error) ||
      !read_numbers(dataset, "add_offset", 1, 1, NULL, &offset, error))
    return false;
  encoding->scale = scale.count ? scale.values[0] : 1;
  /* Adding -0 changes nothing, not even the sign of a zero. */
  encoding->offset = offset.count ? offset.values[0] : -0.0;
  encoding->is_scaled = encoding->scale != 1 || encoding->offset != 0;
  if (!isfinite(encoding->scale) || !isfinite(encoding->offset))
    return TOPK_COMPLAIN_OF(
        error, dataset->name,
        " has a scale_factor or add_offset that is not finite: correct or remove it");
  return true;
}

static bool read_missing(const packed_dataset *dataset, const char *name, int most,
                         topk_message *error) {
  topk_encoding *encoding = dataset->encoding;
  numbers missing;
  if (!read_numbers(dataset, name, 0, most, encoding, &missing, error))
    return false;
  for (int i = 0; i < missing.count; i++) {
    double value = as_stored(encoding, missing.values[i]);
    if (value < 0 && encoding->kind == TOPK_KIND_UNSIGNED &&
        topk_attribute_begins(dataset->id, "_Unsigned", "true") &&
        value >= -ldexp(1, 8 * encoding->size - 1))
      value += ldexp(1, 8 * encoding->size);
    encoding->missing[encoding->missing_count++] = value;
  }
  return true;
}

static bool read_valid_range(const packed_dataset *dataset, topk_message *error) {
  topk_encoding *encoding = dataset->encoding;
  numbers least, most, range;
  if (!read_numbers(dataset, "valid_min", 1, 1, encoding, &least, error) ||
      !read_numbers(dataset, "valid_max", 1, 1, encoding, &most, error) ||
      !read_numbers(dataset, "valid_range", 2, 2, encoding, &range, error))
    return false;
  const double low =
      fmax(least.count ? least.values[0] : -INFINITY, range.count ? range.values[0] : -INFINITY);
  const double high =
      fmin(most.count ? most.values[0] : INFINITY, range.count ? range.values[1] : INFINITY);
  encoding->valid_min = as_stored(encoding, low);
  encoding->valid_max = as_stored(encoding, high);
  if (low > high)
    return TOPK_COMPLAIN_OF(error, dataset->name,
                            " has a valid range from %g to %g, which masks everything: correct "
                            "valid_min, valid_max or valid_range",
                            low, high);
  return true;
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

bool topk_read_packing(hid_t id, const char *name, topk_description *description,
                       topk_message *error) {
  topk_encoding *encoding = &description->encoding;
  const packed_dataset dataset = {id, name, encoding};
  if (!read_scaling(&dataset, error) || !read_missing(&dataset, "_FillValue", 1, error) ||
      !read_missing(&dataset, "missing_value", TOPK_MAX_MISSING_VALUES - 1, error) ||
      !read_valid_range(&dataset, error))
    return false;
  encoding->is_masked = encoding->missing_count > 0 || encoding->valid_min > -INFINITY ||
                        encoding->valid_max < INFINITY;
  description->declared = *encoding;
  drop_repeats(encoding);
  return true;
}
