/* Which dataset is read, and the labels of its dimensions. */
#include "fixture.h"

static hid_t text_type(void) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  SURE(H5Tset_size(type, H5T_VARIABLE));
  return type;
}

static void by_path(void) {
  const hid_t file = new_file(INPUT);
  PUT(file, .path = "run 1/é %s", SHAPE(5), .data = ramp());
  PUT(file, SHAPE(7), .data = ramp());
  SURE(H5Lcreate_soft("/logits", file, "alias", H5P_DEFAULT, H5P_DEFAULT));
  SURE(H5Lcreate_soft("/gone", file, "dangling", H5P_DEFAULT, H5P_DEFAULT));
  PUT(file, .path = "scalar", .data = ramp());
  SURE(H5Fclose(file));
  expect_ramp(INPUT, DEFAULT, 7, NULL);
  expect_ramp(INPUT, ASK(.path = "alias"), 7, NULL);
  expect_ramp(INPUT, ASK(.path = "run 1/é %s"), 5, NULL);
  expect_ramp(INPUT, ASK(.path = "/run 1/é %s"), 5, NULL);
  expect_refusal(INPUT, ASK(.path = "run 2/x"), "no dataset /run 2/x|/logits, /run 1/é %s");
  expect_refusal(INPUT, ASK(.path = "run 1"), "no dataset /run 1;");
  expect_refusal(INPUT, ASK(.path = "logits/x"), "no dataset /logits/x");
  expect_refusal(INPUT, ASK(.path = ""), "no dataset");
  expect_refusal(INPUT, ASK(.path = "dangling"), "links to /gone");
  expect_refusal(INPUT, ASK(.path = "scalar"), "single number|--dataset");
  expect_ramp(INPUT, ASK(.path = "scalar", TOPK_ROLE_BIAS), 1, NULL);
}

static void among_many(void) {
  STORE(.path = "words", text_type(), SHAPE(2));
  expect_refusal(INPUT, DEFAULT, "no /logits|numeric");
  const hid_t file = new_file(INPUT);
  for (char name[] = "a"; name[0] <= 'o'; name[0]++)
    PUT(file, .path = name, SHAPE(2), .data = ramp());
  SURE(H5Fclose(file));
  expect_refusal(INPUT, DEFAULT, "/a, /b, |/l and 3 more|--dataset");
}

static void expect_labels(const char *first, const char *second) {
  input in = open_input(INPUT, DEFAULT);
  CHECK(strcmp(in.about->labels[0], first) == 0 && strcmp(in.about->labels[1], second) == 0,
        "'%s' and '%s'", in.about->labels[0], in.about->labels[1]);
  close_input(&in);
}

/* One variable, with a coordinate, a bare dimension, a scalar and some text beside it. */
static void as_netcdf_writes(void) {
  const hid_t file = new_file(INPUT);
  const hid_t variable = PUT(file, .path = "sea/heat", SHAPE(2, 3), .data = ramp());
  put_text(PUT(file, .path = "time", SHAPE(2), .data = ramp()), "CLASS", "DIMENSION_SCALE");
  put_text(PUT(file, .path = "sea/cell", SHAPE(3)), "NAME",
           "This is a netCDF dimension but not a netCDF");
  PUT(file, .path = "crs", .data = ramp());
  PUT(file, .path = "words", text_type(), SHAPE(2));
  hobj_ref_t scales[2];
  SURE(H5Rcreate(&scales[0], file, "time", H5R_OBJECT, -1));
  SURE(H5Rcreate(&scales[1], file, "sea/cell", H5R_OBJECT, -1));
  put_numbers(variable, "DIMENSION_LIST", H5Tvlen_create(H5T_STD_REF_OBJ), 2,
              (hvl_t[]){{1, &scales[0]}, {1, &scales[1]}});
  SURE(H5Fclose(file));
  expect_ramp(INPUT, DEFAULT, 6, NULL);
  expect_labels("time", "cell");
}

static void as_h5py_labels(void) {
  const hid_t file = new_file(INPUT);
  put_numbers(PUT(file, SHAPE(2, 3), .data = ramp()), "DIMENSION_LABELS", text_type(), 2,
              (const char *[]){NULL, "token"});
  SURE(H5Fclose(file));
  expect_labels("", "token");
}

static void as_matlab_writes(void) {
  hid_t file = new_file_as(INPUT, (file_recipe){.user_block = 512});
  put_text(PUT(file, .path = "x", SHAPE(2, 3), .data = ramp()), "MATLAB_class", "single");
  put_text(PUT(file, .path = "#refs#/a", SHAPE(2, 1), .data = ramp()), "MATLAB_class", "single");
  put_text(PUT(file, .path = "title", H5T_NATIVE_UINT16, SHAPE(4, 1), .data = ramp()),
           "MATLAB_class", "char");
  SURE(H5Fclose(file));
  expect_ramp(INPUT, DEFAULT, 6, NULL);
  expect_refusal(INPUT, ASK(.path = "title"), "not numeric|MATLAB text");

  file = new_file(INPUT);
  const hid_t empty =
      PUT(file, .path = "x", H5T_NATIVE_UINT64, SHAPE(2), .data = (uint64_t[]){5, 0});
  put_text(empty, "MATLAB_class", "double");
  put_numbers(empty, "MATLAB_empty", H5T_NATIVE_UINT8, 1, "\001");
  SURE(H5Fclose(file));
  input in = open_input(INPUT, DEFAULT);
  CHECK(in.about->dimensions == 2 && in.about->shape[0] == 0 && in.about->shape[1] == 5,
        "its shape");
  close_input(&in);
}

void test_names(void) {
  by_path();
  among_many();
  as_netcdf_writes();
  as_h5py_labels();
  as_matlab_writes();
}
