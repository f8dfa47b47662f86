/* Variables that the netCDF library shows otherwise than HDF5 stores them. */
#include "fixture.h"

#define MASKED (-INFINITY)

static const double FLOAT_FILL = 9.969209968386869e36;

static hid_t new_netcdf(void) {
  const hid_t file = new_file(INPUT);
  put_text(file, "_NCProperties", "version=2");
  return file;
}

/* HDF5 converts `value` to the type, both for an element and for the dataset's fill value. */
static hid_t put_filled(hid_t file, const char *path, hid_t type, double value, bool is_fill) {
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  if (is_fill)
    SURE(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &value));
  const hid_t dataset = PUT(file, path, type, SHAPE(2), .creation = creation);
  SURE(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, (double[]){value, 7}));
  return dataset;
}

static void default_fills(void) {
  const struct {
    hid_t type;
    double fill;
  } cases[] = {
      {H5T_IEEE_F32LE, FLOAT_FILL}, {H5T_IEEE_F32BE, FLOAT_FILL}, {H5T_IEEE_F64LE, FLOAT_FILL},
      {H5T_STD_I16BE, -32767},      {H5T_STD_U16LE, 65535},       {H5T_STD_I32LE, -2147483647},
      {H5T_STD_U32LE, 4294967295},  {H5T_STD_I8LE, -127},         {H5T_STD_U8LE, 255}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const hid_t type = cases[i].type, file = new_netcdf();
    const double fill = cases[i].fill;
    const topk_type decoded = i < 2 ? TOPK_F32 : TOPK_F64;
    put_filled(file, "logits", type, fill, true);
    put_filled(file, "no fill", type, fill, false);
    put_numbers(put_filled(file, "declared", type, fill, true), "_FillValue", H5T_NATIVE_INT, 1,
                (int[]){7});
    SURE(H5Fclose(file));
    EXPECT_VALUES(DEFAULT, decoded, H5Tget_size(type) == 1 ? fill : MASKED, 7);
    EXPECT_VALUES(ASK(.path = "no fill"), decoded, H5Tget_size(type) == 1 ? fill : MASKED, 7);
    EXPECT_VALUES(ASK(.path = "declared"), decoded, fill, MASKED);
    input in = open_input(INPUT, DEFAULT);
    CHECK(in.about->declared.missing_count == 0, "the fingerprint would change");
    close_input(&in);
  }
  const hid_t longs[] = {H5T_NATIVE_INT64, H5T_NATIVE_UINT64};
  const int64_t fills[][2] = {{-9223372036854775806, 7}, {-2, 7}};
  for (int i = 0; i < 2; i++) {
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    SURE(H5Pset_fill_value(creation, longs[i], fills[i]));
    STORE(.type = longs[i], SHAPE(2), .creation = creation, .data = fills[i]);
    EXPECT_VALUES(DEFAULT, TOPK_F64, MASKED, 7);
  }
}

static void short_integers(void) {
  const hid_t file = new_file(INPUT);
  const int16_t counts[] = {0x3c00, -7};
  as_scale(PUT(file, "x", H5T_NATIVE_INT16, SHAPE(2), .data = counts));
  ATTACH(PUT(file, "scaled", H5T_NATIVE_INT16, SHAPE(2), .data = counts), "/x");
  put_text(PUT(file, "matlab", H5T_NATIVE_INT16, SHAPE(2), .data = counts), "MATLAB_class",
           "int16");
  SURE(H5Fclose(file));
  EXPECT_VALUES(ASK(.path = "x"), TOPK_F64, 0x3c00, -7);
  EXPECT_VALUES(ASK(.path = "scaled"), TOPK_F64, 0x3c00, -7);
  EXPECT_VALUES(ASK(.path = "matlab"), TOPK_F64, 0x3c00, -7);
  EXPECT_VALUES(ASK(.path = "scaled", .meaning = TOPK_MEANING_F16), TOPK_F16, 1, MASKED);
  const char *const attributes[] = {"_FillValue", "missing_value", "units"};
  for (int i = 0; i < COUNT_OF(attributes); i++) {
    const hid_t plain = new_file(INPUT);
    put_text(PUT(plain, .type = H5T_NATIVE_INT16, SHAPE(2), .data = counts), attributes[i], "9");
    SURE(H5Fclose(plain));
    EXPECT_VALUES(DEFAULT, TOPK_F64, 0x3c00, -7);
  }
}

static int64_t count_masked_nans(topk_request request) {
  input in = open_input(INPUT, request);
  float values[7];
  topk_message error;
  CHECK(topk_read_reals(in.reader, &in.whole, TOPK_F32, values, &error), "%s", error.text);
  const int64_t count = topk_take_masked_nans(in.reader);
  close_input(&in);
  return count;
}

static void nans(void) {
  const float x[] = {1, NAN, -NAN, (float)FLOAT_FILL, 2, NAN, 3};
  const hid_t file = new_netcdf();
  PUT(file, SHAPE(7), .data = x);
  put_numbers(PUT(file, "declared", SHAPE(7), .data = x), "_FillValue", H5T_NATIVE_FLOAT, 1, x + 1);
  SURE(H5Fclose(file));
  EXPECT_VALUES(DEFAULT, TOPK_F32, 1, MASKED, MASKED, MASKED, 2, MASKED, 3);
  EXPECT_VALUES(ASK(.keeps_nans = true), TOPK_F32, 1, NAN, NAN, MASKED, 2, NAN, 3);
  EXPECT_VALUES(ASK(.path = "declared", .keeps_nans = true), TOPK_F32, 1, MASKED, MASKED,
                FLOAT_FILL, 2, MASKED, 3);
  CHECK(count_masked_nans(DEFAULT) == 3 && count_masked_nans(ASK(.path = "declared")) == 0,
        "the wrong NaNs are counted");
  STORE(SHAPE(7), .data = x);
  EXPECT_VALUES(DEFAULT, TOPK_F32, 1, NAN, NAN, FLOAT_FILL, 2, NAN, 3);
}

static hid_t put_bare_dimension(hid_t file, recipe how) {
  const hid_t scale = as_scale(put(file, how));
  put_text(scale, "NAME", "This is a netCDF dimension but not a netCDF variable.");
  return scale;
}

static void named_as_a_dimension(void) {
  const hid_t file = new_netcdf();
  put_bare_dimension(file, (recipe){"g/depth", SHAPE(3)});
  put_bare_dimension(file, (recipe){"cell", SHAPE(2)});
  ATTACH(PUT(file, "g/_nc4_non_coord_depth", SHAPE(2, 3), .data = ramp()), "/cell", "/g/depth");
  SURE(H5Fclose(file));
  expect_ramp(INPUT, ASK(.path = "g/depth"), 6, NULL);
  expect_ramp(INPUT, ASK(.path = "g/_nc4_non_coord_depth"), 6, NULL);
  expect_ramp(INPUT, DEFAULT, 6, NULL);
  expect_refusal(INPUT, ASK(.path = "height"), "datasets: /g/depth");
  expect_refusal(INPUT, ASK(.path = "cell"), "dimension with no variable");
}

static hid_t put_growing(hid_t file, const char *path, hsize_t rows, hsize_t columns,
                         const double *fill) {
  const hid_t creation = in_chunks(1, 1);
  if (fill)
    SURE(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, fill));
  return ATTACH(PUT(file, path, SHAPE(rows, columns), .creation = creation, .data = ramp(),
                    .largest = (hsize_t[]){H5S_UNLIMITED, H5S_UNLIMITED}),
                "/time", "/cell");
}

static void store_short_variables(bool is_netcdf) {
  const hid_t file = is_netcdf ? new_netcdf() : new_file(INPUT);
  as_scale(PUT(file, "time", SHAPE(1), .data = ramp()));
  as_scale(PUT(file, "cell", SHAPE(1), .data = ramp()));
  put_growing(file, "logits", 2, 1, &FLOAT_FILL);
  put_growing(file, "no fill", 1, 2, NULL);
  put_growing(file, "unwritten", 0, 2, &FLOAT_FILL);
  put_growing(file, "own fill", 2, 2, &(double){-5});
  put_numbers(put_growing(file, "declared", 2, 2, NULL), "_FillValue", H5T_NATIVE_FLOAT, 1,
              (float[]){1});
  put_growing(file, "group/longest", 3, 2, NULL);
  SURE(H5Fclose(file));
}

static void shorter_than_unlimited(void) {
  store_short_variables(true);
  EXPECT_VALUES(DEFAULT, TOPK_F32, 0, MASKED, 1, MASKED, MASKED, MASKED);
  EXPECT_VALUES(ASK(.path = "no fill"), TOPK_F32, 0, 1, MASKED, MASKED, MASKED, MASKED);
  EXPECT_VALUES(ASK(.path = "unwritten"), TOPK_F32, MASKED, MASKED, MASKED, MASKED, MASKED, MASKED);
  expect_refusal(INPUT, ASK(.path = "own fill"), "shorter than its unlimited|as -5|--unwritten");
  EXPECT_VALUES(ASK(.path = "own fill", .unwritten = TOPK_UNWRITTEN_FILL), TOPK_F32, 0, 1, 2, 3, -5,
                -5);
  EXPECT_VALUES(ASK(.path = "declared"), TOPK_F32, 0, MASKED, 2, 3, MASKED, MASKED);
  expect_ramp(INPUT, ASK(.path = "group/longest"), 6, NULL);
  store_short_variables(false);
  expect_ramp(INPUT, DEFAULT, 2, NULL);
}

void test_netcdf(void) {
  default_fills();
  short_integers();
  nans();
  named_as_a_dimension();
  shorter_than_unlimited();
}
