/* Element types: every code of the narrow floats in each spelling, integers, and what is refused.
 */
#include "fixture.h"

typedef struct narrow_float {
  topk_meaning meaning;
  int exponent_bits, mantissa_bits;
  topk_type decoded;
} narrow_float;

static double value_of(const narrow_float *format, int code) {
  const int top = (1 << format->exponent_bits) - 1, unit = 1 << format->mantissa_bits;
  const int exponent = code / unit & top, mantissa = code % unit;
  const double sign = code / unit > top ? -1 : 1;
  if (format->meaning == TOPK_MEANING_E4M3 ? exponent == top && mantissa == unit - 1
                                           : exponent == top)
    return mantissa ? NAN : sign * INFINITY;
  return sign * ldexp(exponent ? unit + mantissa : 2 * mantissa,
                      exponent - top / 2 - format->mantissa_bits);
}

static hid_t reversed(hid_t type) {
  const hid_t copy = H5Tcopy(type);
  SURE(H5Tset_order(copy, H5Tget_order(type) == H5T_ORDER_LE ? H5T_ORDER_BE : H5T_ORDER_LE));
  return copy;
}

static void every_code(narrow_float format) {
  static double values[1 << 16];
  static uint16_t pairs[1 << 16], swapped[1 << 16];
  uint8_t bytes[1 << 8];
  const int count = 2 << (format.exponent_bits + format.mantissa_bits);
  for (int code = 0; code < count; code++) {
    values[code] = value_of(&format, code);
    bytes[code % 256] = (uint8_t)code;
    pairs[code] = (uint16_t)code;
    swapped[code] = (uint16_t)(code << 8 | code >> 8);
  }
  const bool is_byte = count == 256;
  const hid_t own = float_type((size_t)format.exponent_bits, (size_t)format.mantissa_bits);
  const hid_t plain = is_byte ? H5T_NATIVE_UINT8 : H5T_NATIVE_UINT16;
  const struct {
    hid_t type;
    bool is_swapped, speaks_for_itself;
  } spellings[] = {{own, false, true},
                   {reversed(own), true, true},
                   {plain, false, false},
                   {reversed(plain), true, false},
                   {is_byte ? H5T_NATIVE_INT8 : H5T_NATIVE_INT16, false, false},
                   {H5Tcreate(H5T_OPAQUE, is_byte ? 1 : 2), false, !is_byte}};
  for (int i = 0; i < COUNT_OF(spellings); i++) {
    const void *wide = spellings[i].is_swapped ? swapped : pairs;
    STORE(.type = spellings[i].type, SHAPE((hsize_t)count), .data = is_byte ? bytes : wide);
    expect_values(ASK(.meaning = format.meaning), format.decoded, count, values);
    if (!spellings[i].speaks_for_itself)
      expect_refusal(INPUT, DEFAULT, is_byte ? "--type e4m3, e5m2 or int" : "--type bf16, f16");
    else if (H5Tget_class(spellings[i].type) == H5T_FLOAT || format.meaning == TOPK_MEANING_BF16)
      expect_values(DEFAULT, format.decoded, count, values);
    expect_refusal(INPUT, ASK(.meaning = is_byte ? TOPK_MEANING_F16 : TOPK_MEANING_E5M2),
                   "cannot be --type");
  }
}

/* The 4- and 6-bit floats have neither infinity nor NaN. Sizes are those of the last codes. */
static void expect_largest(size_t exponent_bits, size_t mantissa_bits, const double sizes[3]) {
  const int sign = 1 << (exponent_bits + mantissa_bits);
  const uint8_t codes[] = {1, (uint8_t)(sign - 2), (uint8_t)(sign - 1), (uint8_t)(2 * sign - 1)};
  const hid_t type = float_type(exponent_bits, mantissa_bits), file = new_file(INPUT);
  PUT(file, .type = type, SHAPE(4), .data = codes);
  put_numbers(PUT(file, "masked", type, SHAPE(2, 2), .creation = in_chunks(1, 2), .data = codes),
              "_FillValue", type, 1, &codes[2]);
  SURE(H5Fclose(file));
  EXPECT_VALUES(DEFAULT, TOPK_F32, sizes[0], sizes[1], sizes[2], -sizes[2]);
  EXPECT_VALUES(ASK(.path = "masked"), TOPK_F32, sizes[0], sizes[1], -INFINITY, -sizes[2]);
}

static void without_infinity(void) {
  expect_largest(2, 1, (double[]){0.5, 4, 6});
  expect_largest(2, 3, (double[]){0.125, 7, 7.5});
  expect_largest(3, 2, (double[]){0.0625, 24, 28});

  /* HDF5 converts E4M3 too, where it is the source of a wider virtual dataset. */
  const hid_t file = new_file(INPUT), mapped = H5Pcreate(H5P_DATASET_CREATE);
  const hid_t space = rows_of((hsize_t[]){1, 3}, 0, 1);
  PUT(file, "source", float_type(4, 3), SHAPE(1, 3), .data = "\170\376\177");
  SURE(H5Pset_virtual(mapped, space, ".", "source", space));
  PUT(file, .type = float_type(5, 10), SHAPE(1, 3), .creation = mapped);
  SURE(H5Fclose(file));
  EXPECT_VALUES(DEFAULT, TOPK_F16, 256, -448, NAN);
}

/* HDF5 converts the values to the stored type. */
static void round_trip(hid_t type, topk_meaning meaning, topk_type decoded, double least,
                       double most) {
  const double values[] = {least, 0, 1, 100, most};
  const hid_t file = new_file(INPUT);
  SURE(H5Dwrite(PUT(file, .type = type, SHAPE(5)), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                values));
  SURE(H5Fclose(file));
  expect_values(ASK(.meaning = meaning), decoded, COUNT_OF(values), values);
}

static void wider_types(void) {
  const struct {
    hid_t type;
    double least, most;
  } integers[] = {{H5T_STD_I8LE, -128, 127},
                  {H5T_STD_U8LE, 0, 255},
                  {H5T_STD_I16LE, -32768, 32767},
                  {H5T_STD_U16LE, 0, 65535},
                  {H5T_STD_I32LE, -0x1p31, 0x1p31 - 1},
                  {H5T_STD_U32LE, 0, 0x1p32 - 1},
                  {H5T_STD_I64LE, -0x1p62, 0x1p53 - 1},
                  {H5T_STD_U64LE, 0, 0x1.8p63}};
  for (int i = 0; i < COUNT_OF(integers); i++) {
    const topk_meaning meaning = i < 4 ? TOPK_MEANING_INT : TOPK_MEANING_UNKNOWN;
    round_trip(integers[i].type, meaning, TOPK_F64, integers[i].least, integers[i].most);
    round_trip(reversed(integers[i].type), meaning, TOPK_F64, integers[i].least, integers[i].most);
  }
  const hid_t twenty_bits = H5Tcopy(H5T_STD_I32LE);
  SURE(H5Tset_precision(twenty_bits, 20));
  round_trip(twenty_bits, TOPK_MEANING_UNKNOWN, TOPK_F64, -0x1p19, 0x1p19 - 1);
  round_trip(H5T_IEEE_F32BE, TOPK_MEANING_UNKNOWN, TOPK_F32, -0.0, 0x1p-149);
  round_trip(H5T_IEEE_F64BE, TOPK_MEANING_UNKNOWN, TOPK_F64, -INFINITY, 0.1);
  round_trip(H5T_NATIVE_LDOUBLE, TOPK_MEANING_UNKNOWN, TOPK_F64, -1e300, 0.1);
  round_trip(float_type(7, 16), TOPK_MEANING_UNKNOWN, TOPK_F32, -0x1.0001p9, 0x1p60);
  round_trip(float_type(10, 21), TOPK_MEANING_UNKNOWN, TOPK_F64, -0x1p-300, 0x1p300);
  expect_refusal(INPUT, ASK(.meaning = TOPK_MEANING_INT), "cannot be --type int");
}

static void not_numbers(void) {
  const hid_t record = H5Tcreate(H5T_COMPOUND, 4), truth = H5Tenum_create(H5T_NATIVE_INT8);
  SURE(H5Tinsert(record, "r", 0, H5T_NATIVE_FLOAT));
  SURE(H5Tenum_insert(truth, "FALSE", ""));
  const struct {
    hid_t type;
    const char *words;
  } cases[] = {{H5T_C_S1, "not numeric|text"},
               {record, "not numeric|table of records"},
               {truth, "not numeric|booleans"},
               {H5Tcreate(H5T_OPAQUE, 4), "not numeric|opaque"},
               {H5Tvlen_create(H5T_NATIVE_FLOAT), "not numeric|list"},
               {H5T_STD_REF_OBJ, "not numeric|references"},
               {H5T_STD_B8LE, "not numeric"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    STORE(.type = cases[i].type, SHAPE(2));
    expect_refusal(INPUT, ASK(.path = "logits"), cases[i].words);
  }
}

static void expect_targets(const char *path, int64_t first, int64_t second) {
  input in = open_input(INPUT, ASK(.path = path, TOPK_ROLE_TARGETS));
  int64_t targets[2];
  topk_message error;
  CHECK(topk_read_integers(in.reader, &in.whole, -1, targets, &error), "%s", error.text);
  CHECK(targets[0] == first && targets[1] == second, "%s: %lld and %lld", path,
        (long long)targets[0], (long long)targets[1]);
  close_input(&in);
}

static void targets(void) {
  const hid_t file = new_file(INPUT);
  PUT(file, .path = "short", H5T_STD_I16BE, SHAPE(2), .data = "\377\234\001\002");
  PUT(file, .path = "long", H5T_NATIVE_UINT64, SHAPE(2),
      .data = (uint64_t[]){(1ULL << 60) + 1, ~0ULL});
  put_numbers(PUT(file, .path = "filled", H5T_NATIVE_UINT8, SHAPE(2), .data = "\377\376"),
              "_FillValue", H5T_NATIVE_UINT8, 1, "\377");
  PUT(file, .path = "real", SHAPE(2), .data = (float[]){-1, 3e30F});
  put_numbers(PUT(file, .path = "nan", SHAPE(2), .data = (float[]){NAN, 2}), "_FillValue",
              H5T_NATIVE_FLOAT, 1, (float[]){NAN});
  const hid_t animal = H5Tenum_create(H5T_STD_I16BE);
  SURE(H5Tenum_insert(animal, "none", "\377\377"));
  SURE(H5Tenum_insert(animal, "cat", "\001\002"));
  PUT(file, .path = "enum", animal, SHAPE(2), .data = "\001\002\377\377");
  PUT(file, .path = "bits", H5T_STD_B8LE, SHAPE(2), .data = "\001");
  put_text(PUT(file, .path = "logical", H5T_NATIVE_UINT8, SHAPE(2), .data = "\001"), "MATLAB_class",
           "logical");
  PUT(file, .path = "words", H5T_C_S1, SHAPE(2), .data = "a");
  SURE(H5Fclose(file));
  expect_targets("short", -100, 258);
  expect_targets("long", (1LL << 60) + 1, INT64_MAX);
  expect_targets("filled", -1, 254);
  expect_targets("real", -1, INT64_MAX);
  expect_targets("nan", -1, 2);
  expect_targets("enum", 258, -1);
  expect_targets("bits", 1, 0);
  expect_targets("logical", 1, 0);
  expect_refusal(INPUT, ASK(.path = "words", TOPK_ROLE_TARGETS), "/words|text");
}

void test_types(void) {
  every_code((narrow_float){TOPK_MEANING_BF16, 8, 7, TOPK_BF16});
  every_code((narrow_float){TOPK_MEANING_F16, 5, 10, TOPK_F16});
  every_code((narrow_float){TOPK_MEANING_E4M3, 4, 3, TOPK_F16});
  every_code((narrow_float){TOPK_MEANING_E5M2, 5, 2, TOPK_F16});
  without_infinity();
  wider_types();
  not_numbers();
  targets();
}
