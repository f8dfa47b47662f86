#include "formats.h"

#include <hdf5.h>

/* Both fp8 formats fit in f16 exactly. */
static const topk_format formats[] = {
    {"f64", TOPK_MEANING_UNKNOWN, TOPK_KIND_IEEE, 8, 11, TOPK_F64},
    {"f32", TOPK_MEANING_UNKNOWN, TOPK_KIND_IEEE, 4, 8, TOPK_F32},
    {"f16", TOPK_MEANING_F16, TOPK_KIND_IEEE, 2, 5, TOPK_F16},
    {"bf16", TOPK_MEANING_BF16, TOPK_KIND_BF16, 2, 8, TOPK_BF16},
    {"e4m3", TOPK_MEANING_E4M3, TOPK_KIND_E4M3, 1, 4, TOPK_F16},
    {"e5m2", TOPK_MEANING_E5M2, TOPK_KIND_E5M2, 1, 5, TOPK_F16},
    {0},
};

typedef struct fields {
  size_t sign, exponent_at, exponent_bits, mantissa_at, mantissa_bits, bias;
} fields;

static fields fields_of(const topk_format *format) {
  const size_t sign = 8 * (size_t)format->size - 1, exponent = (size_t)format->exponent_bits;
  return (fields){.sign = sign,
                  .exponent_at = sign - exponent,
                  .exponent_bits = exponent,
                  .mantissa_bits = sign - exponent,
                  .bias = ((size_t)1 << (exponent - 1)) - 1};
}

const topk_format *topk_format_named(const char *name) {
  for (const topk_format *format = formats; format->name; format++)
    if (strcmp(format->name, name) == 0)
      return format;
  return NULL;
}

const topk_format *topk_format_meant(topk_meaning meaning) {
  for (const topk_format *format = formats; format->name; format++)
    if (meaning != TOPK_MEANING_UNKNOWN && format->meaning == meaning)
      return format;
  return NULL;
}

const topk_format *topk_format_of(const topk_encoding *encoding) {
  for (const topk_format *format = formats; format->name; format++)
    if (format->kind == encoding->kind && format->size == encoding->size)
      return format;
  return NULL;
}

static const topk_format *format_of_type(hid_t type) {
  fields its = {.bias = H5Tget_ebias(type)};
  if (H5Tget_fields(type, &its.sign, &its.exponent_at, &its.exponent_bits, &its.mantissa_at,
                    &its.mantissa_bits) < 0 ||
      H5Tget_norm(type) != H5T_NORM_IMPLIED)
    return NULL;
  for (const topk_format *format = formats; format->name; format++) {
    const fields wanted = fields_of(format);
    if (H5Tget_size(type) == (size_t)format->size && memcmp(&its, &wanted, sizeof its) == 0)
      return format;
  }
  return NULL;
}

hid_t topk_create_type(const topk_format *format) {
  const fields its = fields_of(format);
  const hid_t type = H5Tcopy(H5T_NATIVE_DOUBLE);
  H5Tset_fields(type, its.sign, its.exponent_at, its.exponent_bits, 0, its.mantissa_bits);
  H5Tset_precision(type, its.sign + 1);
  H5Tset_size(type, (size_t)format->size);
  H5Tset_ebias(type, its.bias);
  return type;
}

bool topk_recognise_type(hid_t type, topk_encoding *encoding) {
  const H5T_class_t class = H5Tget_class(type);
  const size_t size = H5Tget_size(type);
  if (size != 1 && size != 2 && size != 4 && size != 8)
    return false;
  *encoding = (topk_encoding){.kind = TOPK_KIND_UNSIGNED, .size = (int)size};
  if (class == H5T_OPAQUE)
    return true;
  const H5T_order_t order = H5Tget_order(type);
  if ((order != H5T_ORDER_LE && order != H5T_ORDER_BE) || H5Tget_precision(type) != 8 * size)
    return false;
  encoding->swaps_bytes = size > 1 && order != H5Tget_order(H5T_NATIVE_INT);
  const bool is_integer = class == H5T_INTEGER || class == H5T_ENUM;
  if (is_integer && H5Tget_sign(type) == H5T_SGN_2)
    encoding->kind = TOPK_KIND_SIGNED;
  const topk_format *format = class == H5T_FLOAT ? format_of_type(type) : NULL;
  if (format)
    encoding->kind = format->kind;
  return is_integer || class == H5T_BITFIELD || format;
}
