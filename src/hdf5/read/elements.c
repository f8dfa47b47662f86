#include "elements.h"

#include "hdf5/attributes.h"
#include "packing.h"

static const char *name_of(const topk_encoding *encoding) {
  static const char *const integers[2][4] = {{"int8", "int16", "int32", "int64"},
                                             {"uint8", "uint16", "uint32", "uint64"}};
  const topk_format *format = topk_format_of(encoding);
  return format ? format->name
                : integers[encoding->kind == TOPK_KIND_UNSIGNED]
                          [__builtin_ctz((unsigned)encoding->size)];
}

static bool holds_matlab_numbers(hid_t dataset) {
  static const char *const classes[] = {"double", "single", "int", "uint"};
  for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
    if (topk_attribute_begins(dataset, "MATLAB_class", classes[i]))
      return true;
  return false;
}

const char *topk_non_numeric_content(hid_t dataset) {
  const hid_t type = H5Dget_type(dataset);
  const H5T_class_t class = H5Tget_class(type);
  const size_t size = H5Tget_size(type);
  topk_close_id(type);
  switch (class) {
  case H5T_INTEGER:
  case H5T_FLOAT:
    return H5Aexists(dataset, "MATLAB_class") > 0 && !holds_matlab_numbers(dataset)
               ? "MATLAB text, logicals or objects"
               : NULL;
  case H5T_OPAQUE:
    return size <= 2 ? NULL : "opaque elements of more than 2 bytes";
  case H5T_STRING:
    return "text";
  case H5T_COMPOUND:
    return "records or complex numbers";
  case H5T_ENUM:
    return "booleans or named constants";
  case H5T_ARRAY:
  case H5T_VLEN:
    return "an array in each element";
  case H5T_REFERENCE:
    return "references";
  default:
    return "elements of another class";
  }
}

/* The native type to which HDF5 converts an unusual one. */
static hid_t converted_type(hid_t type) {
  if (H5Tget_class(type) == H5T_INTEGER)
    return H5Tget_sign(type) == H5T_SGN_2 ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
  size_t exponent_bits = 0, mantissa_bits = 0;
  H5Tget_fields(type, NULL, NULL, &exponent_bits, NULL, &mantissa_bits);
  return H5Tget_size(type) <= 4 && exponent_bits <= 8 && mantissa_bits <= 23 ? H5T_NATIVE_FLOAT
                                                                             : H5T_NATIVE_DOUBLE;
}

static bool is_packed(hid_t dataset) {
  return H5Aexists(dataset, "scale_factor") > 0 || H5Aexists(dataset, "add_offset") > 0 ||
         H5Aexists(dataset, "_Unsigned") > 0;
}

/* Settles whether small integers and opaque elements are numbers or the bits of floats. */
static bool apply_meaning(hid_t dataset, const char *name, const topk_request *request,
                          bool is_opaque, topk_encoding *encoding, topk_message *error) {
  const topk_format *own = topk_format_of(encoding), *meant = topk_format_meant(request->meaning);
  const char *stored = is_opaque ? "opaque" : name_of(encoding);
  const bool is_untyped = !own && encoding->size <= 2;
  if (is_untyped && meant && meant->size == encoding->size) {
    encoding->kind = meant->kind;
    return true;
  }
  /* --type speaks of the logits. A bias follows it only where it fits. */
  if (request->role == TOPK_ROLE_LOGITS && request->meaning != TOPK_MEANING_UNKNOWN && meant != own)
    return TOPK_COMPLAIN_OF(
        error, name, " has %d-byte %s elements, which cannot be --type %s: change or drop --type",
        encoding->size, stored, meant ? meant->name : "int");
  if (!is_untyped || request->meaning == TOPK_MEANING_INT)
    return true;
  if (is_opaque && encoding->size == 2) {
    encoding->kind = TOPK_KIND_BF16;
    return true;
  }
  if (!is_opaque && is_packed(dataset))
    return true;
  return TOPK_COMPLAIN_OF(
      error, name,
      " has %d-byte %s elements, which may be numbers or the bits of floats: say "
      "which with --type %s or int",
      encoding->size, stored, encoding->size == 2 ? "bf16, f16" : "e4m3, e5m2");
}

static void choose_decoded_type(topk_description *description) {
  topk_encoding *encoding = &description->encoding;
  const topk_format *format = topk_format_of(encoding);
  encoding->decoded_type = !format               ? TOPK_F64
                           : encoding->is_scaled ? topk_real_type(format->decoded_type)
                                                 : format->decoded_type;
  description->needs_decoding = !format || encoding->size == 1 || encoding->swaps_bytes ||
                                encoding->is_scaled || encoding->is_masked;
  description->type_name = name_of(encoding);
}

bool topk_describe_elements(hid_t dataset, const char *name, const topk_request *request,
                            topk_description *description, hid_t *memory_type,
                            topk_message *error) {
  topk_encoding *encoding = &description->encoding;
  const char *content = topk_non_numeric_content(dataset);
  if (content)
    return TOPK_COMPLAIN_OF(error, name, " is not numeric: it holds %s; choose another dataset",
                            content);
  const hid_t type = H5Dget_type(dataset);
  const bool is_integer = H5Tget_class(type) == H5T_INTEGER;
  const bool is_placeholder = H5Aexists(dataset, "MATLAB_empty") > 0;
  const bool is_converted = is_placeholder || !topk_recognise_type(type, encoding);
  if (is_placeholder && request->role != TOPK_ROLE_TARGETS)
    *memory_type =
        H5Tcopy(topk_attribute_begins(dataset, "MATLAB_class", "single") ? H5T_NATIVE_FLOAT
                                                                         : H5T_NATIVE_DOUBLE);
  else
    *memory_type = H5Tcopy(is_converted ? converted_type(type) : type);
  topk_close_id(type);
  if (!topk_recognise_type(*memory_type, encoding))
    return TOPK_COMPLAIN_OF(error, name, " has a type that cannot be read");

  if (encoding->kind == TOPK_KIND_SIGNED && topk_attribute_begins(dataset, "_Unsigned", "true"))
    encoding->kind = TOPK_KIND_UNSIGNED;
  if (request->role != TOPK_ROLE_TARGETS &&
      !apply_meaning(dataset, name, request, H5Tget_class(*memory_type) == H5T_OPAQUE, encoding,
                     error))
    return false;
  if (!topk_read_packing(dataset, name, description, error))
    return false;
  if (request->role == TOPK_ROLE_TARGETS && (!is_integer || encoding->is_scaled))
    return TOPK_COMPLAIN_OF(
        error, name, " cannot be the targets: store them as integers, with no scale or offset");
  encoding->masked_value = request->smallest ? INFINITY : -INFINITY;
  choose_decoded_type(description);
  return true;
}
