#include "elements.h"

#include "array_types.h"
#include "hdf5/attributes.h"
#include "netcdf.h"
#include "scales.h"

const char *topk_encoding_name(const topk_encoding *encoding) {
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

/* This knows sparse matrices as AnnData, h5sparse, 10x Genomics and MATLAB store them. */
bool topk_is_sparse_matrix(hid_t object) {
  return H5Iget_type(object) == H5I_GROUP &&
         (H5Aexists(object, "MATLAB_sparse") > 0 || (H5Lexists(object, "indptr", H5P_DEFAULT) > 0 &&
                                                     H5Lexists(object, "data", H5P_DEFAULT) > 0));
}

static H5T_class_t class_of(hid_t dataset) {
  const hid_t type = topk_base_type(dataset);
  const H5T_class_t class = H5Tget_class(type);
  topk_close_id(type);
  return class;
}

static const char *content_of_type(hid_t type) {
  switch (H5Tget_class(type)) {
  case H5T_INTEGER:
  case H5T_FLOAT:
    return NULL;
  case H5T_OPAQUE:
    return H5Tget_size(type) <= 2 ? NULL : "holds opaque elements of more than 2 bytes";
  case H5T_STRING:
    return "holds text";
  case H5T_COMPOUND:
    return H5Tget_nmembers(type) == 2 &&
                   (H5Tget_member_index(type, "r") == 0 || H5Tget_member_index(type, "real") == 0)
               ? "holds complex numbers"
               : "is a table of records";
  case H5T_ENUM:
  case H5T_BITFIELD:
    return "holds booleans or named constants";
  case H5T_VLEN:
    return "holds a list of any length in each element";
  case H5T_REFERENCE:
    return "holds references";
  default:
    return "holds elements of another class";
  }
}

const char *topk_non_numeric_content(hid_t object) {
  if (topk_is_sparse_matrix(object))
    return "is a sparse matrix";
  if (topk_attribute_begins(object, "MATLAB_class", "table") ||
      topk_attribute_begins(object, "MATLAB_class", "timetable") ||
      (H5Iget_type(object) == H5I_GROUP &&
       (topk_attribute_begins(object, "encoding-type", "dataframe") ||
        H5Aexists(object, "pandas_type") > 0)))
    return "is a table";
  if (H5Iget_type(object) != H5I_DATASET)
    return H5Iget_type(object) == H5I_GROUP ? "is a group" : "is a datatype";
  if (topk_is_bare_dimension(object))
    return "is a netCDF dimension with no variable";
  const hid_t type = topk_base_type(object);
  const char *content = content_of_type(type);
  topk_close_id(type);
  return !content && H5Aexists(object, "MATLAB_class") > 0 && !holds_matlab_numbers(object)
             ? "holds MATLAB text, logicals or objects"
             : content;
}

static bool holds_booleans_or_enum(hid_t dataset) {
  const H5T_class_t class = class_of(dataset);
  return class == H5T_ENUM || class == H5T_BITFIELD ||
         (class == H5T_INTEGER && topk_attribute_begins(dataset, "MATLAB_class", "logical"));
}

/* This returns the native type to which HDF5 converts an unusual one. */
static hid_t converted_type(hid_t type) {
  if (H5Tget_class(type) == H5T_INTEGER)
    return H5Tget_sign(type) == H5T_SGN_2 ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
  size_t exponent_bits = 0, mantissa_bits = 0;
  H5Tget_fields(type, NULL, NULL, &exponent_bits, NULL, &mantissa_bits);
  return H5Tget_size(type) <= 4 && exponent_bits <= 8 && mantissa_bits <= 23 ? H5T_NATIVE_FLOAT
                                                                             : H5T_NATIVE_DOUBLE;
}

/* Nobody describes the bits of floats with these attributes. */
static bool has_numeric_attribute(hid_t dataset) {
  static const char *const names[] = {"scale_factor", "add_offset",    "_Unsigned",
                                      "_FillValue",   "missing_value", "units"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (H5Aexists(dataset, names[i]) > 0)
      return true;
  return false;
}

/* This settles whether small integers and opaque elements are numbers or the bits of floats. */
static bool apply_meaning(topk_elements *elements, topk_message *error) {
  const topk_request *request = elements->request;
  topk_encoding *encoding = &elements->encoding;
  const bool is_opaque = H5Tget_class(elements->memory_type) == H5T_OPAQUE;
  const topk_format *own = topk_format_of(encoding), *meant = topk_format_meant(request->meaning);
  const char *stored = is_opaque ? "opaque" : topk_encoding_name(encoding);
  const bool is_untyped = !own && encoding->size <= 2;
  if (is_untyped && meant && meant->size == encoding->size) {
    encoding->kind = meant->kind;
    return true;
  }
  /* --type speaks of the logits. A bias or weights follow it only where it fits. */
  if (request->role == TOPK_ROLE_LOGITS && !request->shares_meaning &&
      request->meaning != TOPK_MEANING_UNKNOWN && meant != own)
    return TOPK_COMPLAIN_OF(
        error, elements->name,
        " has %d-byte %s elements, which cannot be --type %s: change or drop --type",
        encoding->size, stored, meant ? meant->name : "int");
  if (!is_untyped || request->meaning == TOPK_MEANING_INT)
    return true;
  if (is_opaque && encoding->size == 2) {
    encoding->kind = TOPK_KIND_BF16;
    return true;
  }
  /* Nobody keeps the bits of floats in a netCDF or MATLAB variable. */
  if (request->role >= TOPK_ROLE_TARGETS ||
      (!is_opaque && has_numeric_attribute(elements->dataset)) || elements->is_netcdf ||
      H5Aexists(elements->dataset, "MATLAB_class") > 0)
    return true;
  return TOPK_COMPLAIN_OF(
      error, elements->name,
      " has %d-byte %s elements, which may be numbers or the bits of floats: say "
      "which with --type %s or int",
      encoding->size, stored, encoding->size == 2 ? "bf16, f16" : "e4m3, e5m2");
}

int topk_character_count(hid_t dataset) {
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  const hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
  const bool is_table = H5Tget_class(type) == H5T_STRING && H5Tget_size(type) == 1 &&
                        H5Sget_simple_extent_dims(space, shape, NULL) == 2 && shape[1] < INT_MAX;
  topk_close_id(space);
  topk_close_id(type);
  return is_table ? (int)shape[1] : 0;
}

static void describe_text(topk_elements *elements) {
  const hid_t own = topk_base_type(elements->dataset), type = elements->memory_type = H5Tcopy(own);
  topk_close_id(own);
  elements->characters = topk_character_count(elements->dataset);
  if (H5Tis_variable_str(type) <= 0 && !elements->characters) {
    H5Tset_size(type, H5Tget_size(type) + 1);
    H5Tset_strpad(type, H5T_STR_NULLTERM);
  }
  elements->encoding = (topk_encoding){.size = (int)H5Tget_size(type) + elements->characters};
  elements->is_text = true;
}

static hid_t choose_memory_type(const topk_elements *elements) {
  if (H5Aexists(elements->dataset, "MATLAB_empty") > 0)
    return H5Tcopy(topk_attribute_begins(elements->dataset, "MATLAB_class", "single")
                       ? H5T_NATIVE_FLOAT
                       : H5T_NATIVE_DOUBLE);
  const hid_t type = topk_base_type(elements->dataset);
  const hid_t chosen =
      H5Tcopy(topk_recognise_type(type, &(topk_encoding){0}) ? type : converted_type(type));
  topk_close_id(type);
  return chosen;
}

bool topk_describe_elements(topk_elements *elements, topk_message *error) {
  const hid_t dataset = elements->dataset;
  const topk_request *request = elements->request;
  topk_encoding *encoding = &elements->encoding;
  if (request->role == TOPK_ROLE_COORDINATE && class_of(dataset) == H5T_STRING) {
    describe_text(elements);
    return true;
  }
  const char *content = topk_non_numeric_content(dataset);
  if (content && !(request->role == TOPK_ROLE_TARGETS && holds_booleans_or_enum(dataset)))
    return TOPK_COMPLAIN_OF(error, elements->name, " is not numeric: it %s%s", content,
                            request->role == TOPK_ROLE_COORDINATE ? ""
                                                                  : "; choose another dataset");
  elements->memory_type = choose_memory_type(elements);
  if (!topk_recognise_type(elements->memory_type, encoding))
    return TOPK_COMPLAIN_OF(error, elements->name, " has a type that cannot be read");
  const bool is_signed = encoding->kind == TOPK_KIND_SIGNED;
  elements->has_other_sign =
      H5Tget_class(elements->memory_type) == H5T_INTEGER &&
      topk_attribute_begins(dataset, "_Unsigned", is_signed ? "true" : "false");
  if (elements->has_other_sign)
    encoding->kind = is_signed ? TOPK_KIND_UNSIGNED : TOPK_KIND_SIGNED;
  elements->is_netcdf = H5Aexists(dataset, "DIMENSION_LIST") > 0 || topk_is_scale(dataset) ||
                        topk_is_in_netcdf(dataset);
  if (!apply_meaning(elements, error) || !topk_read_packing(elements, error))
    return false;
  const topk_format *format = topk_format_of(encoding);
  encoding->decoded_type = !format               ? TOPK_F64
                           : encoding->is_scaled ? topk_real_type(format->decoded_type)
                                                 : format->decoded_type;
  return true;
}
