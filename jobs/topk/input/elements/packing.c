#include "packing.h"

#include <float.h>

#include "array_types.h"
#include "hdf5/attributes.h"
#include "netcdf.h"
#include "numbers.h"

_Static_assert(1 + TOPK_MAX_NUMBERS + TOPK_MAX_MASKS <= TOPK_MAX_MISSING_VALUES,
               "an encoding holds a fill value, missing_value and --mask");

static bool read_factor(const topk_elements *elements, const char *name, double *factor,
                        topk_message *error) {
  topk_numbers found;
  if (H5Aexists(elements->dataset, name) <= 0)
    return true;
  if (!topk_read_numbers(elements->dataset, name, NULL, &found) || found.count != 1)
    return TOPK_COMPLAIN_OF(error, elements->name,
                            " has a %s that is not 1 number: correct or remove it", name);
  *factor = (double)found.values[0];
  return isfinite(*factor) ||
         TOPK_COMPLAIN_OF(error, elements->name,
                          " has a %s that is not finite: correct or remove it", name);
}

static bool read_scaling(topk_elements *elements, topk_message *error) {
  topk_encoding *encoding = &elements->encoding;
  encoding->scale = 1;
  /* Adding -0 changes nothing, not even the sign of a zero. */
  encoding->offset = -0.0;
  if (!read_factor(elements, "scale_factor", &encoding->scale, error) ||
      !read_factor(elements, "add_offset", &encoding->offset, error))
    return false;
  encoding->is_scaled = encoding->scale != 1 || encoding->offset != 0;
  return true;
}

/* This reads a masking attribute of up to `most` numbers. A range has both or none. */
static bool read_mask(const topk_elements *elements, const char *name, const topk_encoding *like,
                      int most, topk_numbers *found, topk_message *error) {
  const bool is_range = most == 2;
  if (topk_read_numbers(elements->dataset, name, like, found) && found->count <= most &&
      !(is_range && found->count == 1))
    return true;
  found->count = 0;
  const bool takes_masks = found->is_text && elements->request->role == TOPK_ROLE_LOGITS;
  return (takes_masks && elements->request->masks.count > 0) ||
         TOPK_COMPLAIN_OF(error, elements->name,
                          " has a %s that is not %s%d number%s: correct or remove it%s", name,
                          most > 2 ? "at most " : "", most, most > 1 ? "s" : "",
                          takes_masks ? ", or give the stored values to mask with --mask" : "");
}

static long double rounded(long double value, topk_type type) {
  return type == TOPK_F32   ? (float)value
         : type == TOPK_F64 ? (double)value
         : type == TOPK_F16 ? topk_widen_f16(topk_narrow((double)value, type))
                            : topk_widen_bf16(topk_narrow((double)value, type));
}

/* A mask that is more precise than the data means the nearest value that an element can hold. */
static long double as_stored(const topk_encoding *encoding, long double value) {
  return topk_is_integer(encoding) || encoding->size == 1
             ? value
             : rounded(value, topk_format_of(encoding)->decoded_type);
}

/* A mask that is less precise than the data means all that rounds to it. This finds the last such
 * number on one side, which is -1 or 1. */
static long double edge_of(const topk_encoding *encoding, const topk_numbers *mask, int nth,
                           int side) {
  long double inside = as_stored(encoding, mask->values[nth]);
  const topk_format *format = topk_format_of(encoding);
  const bool is_precise =
      mask->is_integer || (mask->is_text && mask->precision == TOPK_F64) ||
      (format && topk_type_that_holds(format->decoded_type, mask->precision) == mask->precision);
  if (is_precise || !isfinite(inside))
    return inside;
  const long double target = rounded(inside, mask->precision);
  long double outside = inside + side * fabsl(inside);
  for (int step = 0; step < LDBL_MANT_DIG; step++) {
    const long double middle = inside + (outside - inside) / 2;
    *(rounded(middle, mask->precision) == target ? &inside : &outside) = middle;
  }
  return inside;
}

/* This returns the number that has the same bits, if it needs the other sign than the elements
 * have. */
static long double with_own_sign(const topk_encoding *encoding, long double value) {
  const long double range = ldexpl(1, 8 * encoding->size);
  if (encoding->kind == TOPK_KIND_UNSIGNED)
    return value < 0 && value >= -range / 2 ? value + range : value;
  return value >= range / 2 && value < range ? value - range : value;
}

static void add_missing(topk_elements *elements, topk_numbers mask) {
  topk_encoding *encoding = &elements->encoding;
  for (int i = 0; i < mask.count; i++) {
    /* `_Unsigned` changes the meaning of a mask's bits as it does the data's. */
    if (elements->has_other_sign)
      mask.values[i] = with_own_sign(encoding, mask.values[i]);
    const topk_interval same = {edge_of(encoding, &mask, i, -1), edge_of(encoding, &mask, i, 1)};
    topk_mask_values *applied = &elements->applied;
    applied->missing[applied->missing_count++] = (double)as_stored(encoding, mask.values[i]);
    if (isnan(same.low))
      encoding->masks_nans = true;
    else if (!topk_is_missing(encoding, same.low) || !topk_is_missing(encoding, same.high))
      encoding->missing[encoding->missing_count++] = same;
  }
}

static void add_missing_value(topk_elements *elements, long double value) {
  add_missing(elements, (topk_numbers){{value}, .count = 1, .is_integer = true});
}

/* This reads the two limits of valid_min, valid_max or valid_range. One that is absent is infinite.
 * A coordinate has none, since its limits are often left over from another grid or period. */
static bool read_limits(const topk_elements *elements, const char *name, bool has_low,
                        bool has_high, topk_numbers *limits, topk_message *error) {
  const topk_encoding *encoding = &elements->encoding;
  const bool is_plain_integer = topk_is_integer(encoding) && !elements->has_other_sign;
  *limits = (topk_numbers){.precision = TOPK_F64};
  if (elements->request->role != TOPK_ROLE_COORDINATE &&
      !read_mask(elements, name, is_plain_integer ? NULL : encoding, has_low + has_high, limits,
                 error))
    return false;
  const long double low = limits->count && has_low ? limits->values[0] : -INFINITY;
  limits->values[1] = limits->count && has_high ? limits->values[has_low] : INFINITY;
  limits->values[0] = low;
  /* Limits such as 0 to -1 for unsigned bytes make sense only as the elements' own bits. */
  const long double inner = limits->values[encoding->kind == TOPK_KIND_UNSIGNED];
  const bool may_be_bits = limits->is_integer || (elements->has_other_sign && !encoding->is_scaled);
  if (topk_is_integer(encoding) && may_be_bits && with_own_sign(encoding, inner) != inner)
    for (int i = 0; i < 2; i++)
      limits->values[i] = with_own_sign(encoding, limits->values[i]);
  return true;
}

/* The conventions want limits in the stored type and units. Those that are not of an integer type
 * are mostly in unpacked units instead, unless they make sense only as stored ones. A limit that
 * stands alone spans from 0. */
static bool are_in_stored_units(const topk_encoding *encoding, topk_interval limits) {
  const long double range = ldexpl(1, 8 * encoding->size);
  const long double least = encoding->kind == TOPK_KIND_SIGNED ? -range / 2 : 0;
  const long double most = least + range - 1;
  const double ends[] = {topk_unpacked(encoding, least), topk_unpacked(encoding, most)};
  long double given[] = {limits.low, limits.high};
  bool is_beyond = false;
  for (int i = 0; i < 2; i++) {
    if (isinf(given[i]))
      given[i] = 0;
    else if (given[i] != floorl(given[i]) || given[i] < least || given[i] > most)
      return false;
    else
      is_beyond |= given[i] < fmin(ends[0], ends[1]) || given[i] > fmax(ends[0], ends[1]);
  }
  return is_beyond && fabsl(given[1] - given[0]) >= range / 8;
}

/* This turns a limit into stored units. It gives a little toward `side`, since a scale of 0.1f must
 * not carry 1000 past a limit of 100. */
static double pack_limit(const topk_encoding *encoding, double limit, double side) {
  const double slack = FLT_EPSILON * (fabs(limit) + fabs(encoding->offset)) / fabs(encoding->scale);
  return (limit - encoding->offset) / encoding->scale + side * fmin(slack, 0.25);
}

static void narrow(topk_interval *interval, long double low, long double high) {
  *interval = (topk_interval){fmaxl(interval->low, low), fminl(interval->high, high)};
}

static bool read_valid_range(topk_elements *elements, topk_message *error) {
  topk_encoding *encoding = &elements->encoding;
  topk_numbers limits[3];
  if (!read_limits(elements, "valid_min", true, false, &limits[0], error) ||
      !read_limits(elements, "valid_max", false, true, &limits[1], error) ||
      !read_limits(elements, "valid_range", true, true, &limits[2], error))
    return false;
  topk_interval floating = {-INFINITY, INFINITY}, declared = floating, applied = floating;
  for (const topk_numbers *it = limits; it < limits + 3; it++)
    if (!it->is_integer)
      narrow(&floating, it->values[0], it->values[1]);
  const bool are_unpacked = topk_is_integer(encoding) && encoding->is_scaled &&
                            encoding->scale != 0 && !are_in_stored_units(encoding, floating);
  for (topk_numbers *it = limits; it < limits + 3; it++) {
    narrow(&declared, as_stored(encoding, it->values[0]), as_stored(encoding, it->values[1]));
    if (are_unpacked && !it->is_integer) {
      const bool falls = encoding->scale < 0;
      *it = (topk_numbers){{pack_limit(encoding, (double)it->values[falls], -1),
                            pack_limit(encoding, (double)it->values[!falls], 1)},
                           .count = 2,
                           .is_integer = true};
    }
    narrow(&applied, as_stored(encoding, it->values[0]), as_stored(encoding, it->values[1]));
    narrow(&encoding->valid, edge_of(encoding, it, 0, -1), edge_of(encoding, it, 1, 1));
  }
  elements->declared.valid_min = (double)declared.low;
  elements->declared.valid_max = (double)declared.high;
  elements->applied.valid_min = (double)applied.low;
  elements->applied.valid_max = (double)applied.high;
  return applied.low <= applied.high ||
         TOPK_COMPLAIN_OF(error, elements->name,
                          " has a valid range from %Lg to %Lg, which masks everything: correct "
                          "valid_min, valid_max or valid_range",
                          declared.low, declared.high);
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
 * else the type's default, which no attribute declares. nccopy keeps the default in the data but
 * drops HDF5's fill value, so a netCDF variable needs none for the default to be masked. */
static void take_fill(topk_elements *elements) {
  const topk_encoding *encoding = &elements->encoding;
  uint64_t usual = 0;
  const bool has_usual = topk_default_fill(elements->memory_type, &usual);
  if (!read_hdf5_fill(elements, &elements->fill) && elements->is_padded) {
    const hid_t attribute =
        elements->has_fill_value ? topk_open_attribute(elements->dataset, "_FillValue") : -1;
    if (attribute < 0 || H5Aread(attribute, elements->memory_type, &elements->fill) < 0)
      elements->fill = usual;
    topk_close_id(attribute);
  }
  const bool holds_float_bits = encoding->size == 2 && !topk_is_integer(encoding);
  const bool is_hdf5_fill = memcmp(&elements->fill, &usual, (size_t)encoding->size) == 0;
  if (!has_usual || elements->has_fill_value || encoding->size < 2 ||
      !(is_hdf5_fill || (elements->is_netcdf && !holds_float_bits)))
    return;
  add_missing_value(elements, topk_stored_value(encoding, topk_stored_bits(encoding, &usual, 0)));
  /* A fingerprint lists the default only where it is HDF5's fill value. */
  elements->applied.missing_count -= !is_hdf5_fill;
}

bool topk_read_packing(topk_elements *elements, topk_message *error) {
  const topk_request *request = elements->request;
  topk_encoding *encoding = &elements->encoding;
  topk_numbers fill, missing;
  encoding->valid = (topk_interval){-INFINITY, INFINITY};
  if (!read_scaling(elements, error) ||
      !read_mask(elements, "_FillValue", encoding, 1, &fill, error) ||
      !read_mask(elements, "missing_value", encoding, TOPK_MAX_NUMBERS, &missing, error))
    return false;
  add_missing(elements, fill);
  add_missing(elements, missing);
  elements->declared = elements->applied;
  elements->has_fill_value = fill.count > 0;
  const bool declares_nans = encoding->masks_nans;
  if (!read_valid_range(elements, error))
    return false;
  take_fill(elements);
  for (int i = 0; i < request->masks.count; i++)
    add_missing_value(elements, request->masks.values[i]);
  encoding->masks_nans |= elements->is_netcdf && !request->keeps_nans;
  encoding->masks_nans &= !topk_is_integer(encoding);
  encoding->counts_nans = encoding->masks_nans && !declares_nans;
  encoding->is_masked = encoding->masks_nans || encoding->missing_count > 0 ||
                        encoding->valid.low > -INFINITY || encoding->valid.high < INFINITY;
  return true;
}
