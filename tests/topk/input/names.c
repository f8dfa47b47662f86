/* Which dataset is read, and the labels of its dimensions. */
#include "base/text.h"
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
  expect_refusal(INPUT, ASK(.path = "run 1"), "/run 1 in|is a group|/run 1/é %s");
  expect_refusal(INPUT, ASK(.path = "logits/x"), "no dataset /logits/x");
  expect_refusal(INPUT, ASK(.path = ""), "is a group");
  expect_refusal(INPUT, ASK(.path = "dangling"), "links to /gone");
  expect_refusal(INPUT, ASK(.path = "scalar"), "single number|--dataset");
  expect_ramp(INPUT, ASK(.path = "scalar", TOPK_ROLE_OPERAND), 1, NULL);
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

/* One variable, with coordinates, bounds, a bare dimension, a scalar and some text beside it. */
static void as_netcdf_writes(void) {
  const hid_t file = new_file(INPUT);
  const hid_t variable = PUT(file, .path = "sea/heat", SHAPE(2, 3), .data = ramp());
  put_text(as_scale(PUT(file, .path = "time", SHAPE(2), .data = ramp())), "bounds", "time_bnds");
  PUT(file, .path = "time_bnds", SHAPE(2, 2), .data = ramp());
  PUT(file, .path = "sea/lat", SHAPE(3), .data = ramp());
  put_text(variable, "coordinates", "crs  lat");
  put_text(PUT(file, .path = "sea/cell", SHAPE(3)), "NAME",
           "This is a netCDF dimension but not a netCDF");
  PUT(file, .path = "crs", .data = ramp());
  PUT(file, .path = "words", text_type(), SHAPE(2));
  ATTACH(variable, "/time", "/sea/cell");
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

static hid_t put_group(hid_t file, const char *path) {
  return SURE(H5Gcreate2(file, path, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

static void groups_tables_and_sparse_matrices(void) {
  hid_t file = new_file(INPUT);
  put_text(put_group(file, "X"), "encoding-type", "csr_matrix");
  const char *const parts[] = {"X/data", "X/indices", "X/indptr"};
  for (int i = 0; i < COUNT_OF(parts); i++)
    PUT(file, parts[i], SHAPE(3), .data = ramp());
  put_text(put_group(file, "obs"), "encoding-type", "dataframe");
  put_text(PUT(file, "T", H5T_NATIVE_UINT32, SHAPE(1, 6), .data = ramp()), "MATLAB_class", "table");
  SURE(H5Fclose(file));
  expect_refusal(INPUT, DEFAULT, "/X in|is a sparse matrix|dense");
  expect_refusal(INPUT, ASK(.path = "obs/"), "/obs|is a table");
  expect_refusal(INPUT, ASK(.path = "T"), "/T in|is a table");
  expect_ramp(INPUT, ASK(.path = "X/data"), 3, NULL);

  file = new_file(INPUT);
  put_numbers(put_group(file, "S"), "MATLAB_sparse", H5T_NATIVE_INT, 1, (int[]){4});
  PUT(file, "S/jc", SHAPE(3), .data = ramp());
  PUT(file, "dense", SHAPE(3), .data = ramp());
  SURE(H5Fclose(file));
  expect_refusal(INPUT, DEFAULT, "choose among /S (which is a sparse matrix), /dense with");
  expect_refusal(INPUT, ASK(.path = "S"), "is a sparse matrix|full()");
}

static void beside_what_other_options_name(void) {
  const hid_t file = new_file(INPUT);
  PUT(file, "labels", SHAPE(2), .data = ramp());
  PUT(file, "scores", SHAPE(2, 3), .data = ramp());
  SURE(H5Fclose(file));
  expect_refusal(INPUT, DEFAULT, "/labels, /scores");
  expect_ramp(INPUT, ASK(.other_paths = {NULL, "labels"}), 6, NULL);
  expect_refusal(INPUT, ASK(.other_paths = {"/scores", "labels"}), "nor any other numeric");
}

static void expect_utf8(const char *text, size_t size, const char *expected) {
  char copy[16];
  topk_copy_as_utf8(copy, size, text);
  CHECK(strcmp(copy, expected) == 0, "'%s', not '%s'", copy, expected);
}

static void labels_become_utf8(void) {
  expect_utf8("h\366he", 16, "höhe");
  expect_utf8("höhe €\360\237\214\215", 16, "höhe €\360\237\214\215");
  expect_utf8("ab€", 5, "ab");
  expect_utf8("ab\351", 4, "ab");
  expect_utf8("é€\342\202", 5, "é");
  expect_utf8("\300\257 \355\240\200", 16, "À¯ í\302\240\302\200");
}

void test_names(void) {
  by_path();
  among_many();
  as_netcdf_writes();
  as_h5py_labels();
  as_matlab_writes();
  groups_tables_and_sparse_matrices();
  beside_what_other_options_name();
  labels_become_utf8();
}
