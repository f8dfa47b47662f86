/* Datasets whose data is absent, damaged or out of reach. */
#include "fixture.h"

enum { ROWS = 8, COLUMNS = 100, UNKNOWN_FILTER = 32999 };
static const hsize_t shape[] = {ROWS, COLUMNS};

static void never_written(file_recipe how) {
  const hid_t file = new_file_as(INPUT, how);
  PUT(file, .path = "plain", SHAPE(ROWS, COLUMNS));
  PUT(file, .path = "chunked", SHAPE(ROWS, COLUMNS), .creation = in_chunks(2, 50));
  PUT(file, .path = "no rows", SHAPE(0, COLUMNS));
  PUT(file, .path = "vast", SHAPE(1ULL << 30, 1ULL << 30), .creation = in_chunks(1 << 14, 1 << 14));
  SURE(H5Dcreate2(file, "null", H5T_NATIVE_FLOAT, H5Screate(H5S_NULL), H5P_DEFAULT, H5P_DEFAULT,
                  H5P_DEFAULT));
  SURE(H5Fclose(file));
  expect_refusal(INPUT, ASK(.path = "plain"), "/plain|never written");
  expect_refusal(INPUT, ASK(.path = "chunked"), "/chunked|never written");
  expect_ramp(INPUT, ASK(.path = "no rows"), 0, NULL);
  expect_refusal(INPUT, ASK(.path = "vast"), "too large");
  expect_refusal(INPUT, ASK(.path = "null"), "no elements");
}

static void half_written(file_recipe how, bool is_compressed, H5D_fill_time_t fill_time) {
  const hid_t file = new_file_as(INPUT, how), creation = in_chunks(2, COLUMNS);
  SURE(H5Pset_fill_time(creation, fill_time));
  if (is_compressed)
    SURE(H5Pset_deflate(creation, 1));
  const hid_t dataset = PUT(file, SHAPE(ROWS, COLUMNS), .creation = creation);
  const hid_t rows = rows_of(shape, 0, 2);
  SURE(H5Dwrite(dataset, H5T_NATIVE_FLOAT, rows, rows, H5P_DEFAULT, ramp()));
  SURE(H5Fclose(file));
  expect_ramp(INPUT, DEFAULT, (int64_t)2 * COLUMNS, "unwritten chunks");
}

/* HDF5 would take long to count these chunks. */
static void vast_and_sparse(file_recipe how) {
  const hsize_t vast[] = {1 << 15, 1 << 15};
  const hid_t file = new_file_as(INPUT, how), corner = H5Screate_simple(2, vast, NULL);
  SURE(H5Sselect_elements(corner, H5S_SELECT_SET, 1, (hsize_t[]){3, 5}));
  PUT(file, .path = "never", SHAPE(vast[0], vast[1]), .creation = in_chunks(1, 1));
  SURE(H5Dwrite(PUT(file, SHAPE(vast[0], vast[1]), .creation = in_chunks(1, 1)), H5T_NATIVE_FLOAT,
                H5Screate(H5S_SCALAR), corner, H5P_DEFAULT, ramp() + 7));
  SURE(H5Fclose(file));
  expect_refusal(INPUT, ASK(.path = "never"), "never written");
  expect_refusal(INPUT, DEFAULT, "unwritten chunks");
  input in = open_input(INPUT, ASK(.unwritten = TOPK_UNWRITTEN_FILL));
  float values[2];
  topk_message error;
  CHECK(topk_read_stored(in.reader, &(topk_box){{3, 4}, {1, 2}}, values, &error) &&
            values[0] == 0 && values[1] == 7,
        "%g and %g", values[0], values[1]);
  close_input(&in);
}

static void store_with_raw_chunk(hid_t creation, const void *chunk, size_t bytes) {
  hid_t file = new_file(INPUT);
  const hid_t dataset = PUT(file, SHAPE(ROWS, COLUMNS), .creation = creation);
  const hid_t rows = rows_of(shape, 0, ROWS - 2);
  SURE(H5Dwrite(dataset, H5T_NATIVE_FLOAT, rows, rows, H5P_DEFAULT, ramp()));
  SURE(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){ROWS - 2, 0}, bytes, chunk));
  SURE(H5Fclose(file));
}

static void damaged_chunks(void) {
  const hid_t gzip = in_chunks(2, COLUMNS), checked = in_chunks(2, COLUMNS);
  SURE(H5Pset_deflate(gzip, 1));
  SURE(H5Pset_fletcher32(checked));
  store_with_raw_chunk(gzip, "not deflate", 11);
  expect_read_failure(INPUT, "/logits|[6:8, 0:100]|damaged|gzip");
  static const char one_byte[] = "\170\001\001\001\000\376\377A\000\102\000\102";
  store_with_raw_chunk(gzip, one_byte, sizeof one_byte - 1);
  expect_read_failure(INPUT, "[6:8, 0:100]|wrong size");
  store_with_raw_chunk(gzip, ramp(), sizeof(float) * RAMP_LENGTH);
  expect_read_failure(INPUT, "[6:8, 0:100]|damaged");
  store_with_raw_chunk(checked, ramp(), sizeof(float) * (2 * COLUMNS + 1));
  expect_read_failure(INPUT, "[6:8, 0:100]|checksum");
  STORE(SHAPE(ROWS, COLUMNS), .creation = in_chunks(2, COLUMNS), .data = ramp());
  alter("TREE\001", 5, 25, 1); /* the first chunk's size, in the index */
  expect_read_failure(INPUT, "[0:2, 0:100]|wrong size");
}

static size_t pass_through(unsigned flags, size_t count, const unsigned *parameters, size_t bytes,
                           size_t *room, void **data) {
  (void)flags, (void)count, (void)parameters, (void)room, (void)data;
  return bytes;
}

static void missing_filter(unsigned flags) {
  const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, UNKNOWN_FILTER, 1,    1,
                               "odd\n%s",        NULL,           NULL, pass_through};
  SURE(H5Zregister(&filter));
  const hid_t creation = in_chunks(2, COLUMNS);
  SURE(H5Pset_filter(creation, UNKNOWN_FILTER, flags, 0, NULL));
  STORE(SHAPE(ROWS, COLUMNS), .creation = creation, .data = ramp());
  expect_ramp(INPUT, DEFAULT, (int64_t)ROWS * COLUMNS, NULL);
  SURE(H5Zunregister(UNKNOWN_FILTER));
  expect_refusal(INPUT, DEFAULT, "/logits|32999|odd %s|hdf5plugin|HDF5_PLUGIN_PATH");
}

/* A writer that lacks an optional filter leaves it out. */
static void filter_left_out(void) {
  const hid_t creation = in_chunks(2, COLUMNS);
  SURE(H5Pset_filter(creation, UNKNOWN_FILTER, H5Z_FLAG_OPTIONAL, 0, NULL));
  STORE(SHAPE(ROWS, COLUMNS), .creation = creation, .data = ramp());
  expect_ramp(INPUT, DEFAULT, (int64_t)ROWS * COLUMNS, NULL);
  store_with_raw_chunk(creation, ramp(), sizeof(float) * 2 * COLUMNS);
  expect_read_failure(INPUT, "32999|HDF5_PLUGIN_PATH");
}

static void box_out_of_range(void) {
  STORE(SHAPE(ROWS, COLUMNS), .data = ramp());
  input in = open_input(INPUT, DEFAULT);
  float values[ROWS * COLUMNS];
  topk_message error;
  in.whole.start[1] = 1;
  CHECK(!topk_read_stored(in.reader, &in.whole, values, &error), "it was read");
  expect_words(error.text, "[0:8, 1:101]|out of range");
  close_input(&in);
}

void test_bad_data(void) {
  for (int variant = 0; variant < 4; variant++) {
    const file_recipe how = {.user_block = variant & 1 ? 512 : 0, .is_latest = variant & 2};
    never_written(how);
    vast_and_sparse(how);
    for (int is_compressed = 0; is_compressed < 2; is_compressed++) {
      half_written(how, is_compressed, H5D_FILL_TIME_IFSET);
      half_written(how, is_compressed, H5D_FILL_TIME_NEVER);
    }
  }
  damaged_chunks();
  missing_filter(H5Z_FLAG_MANDATORY);
  missing_filter(H5Z_FLAG_OPTIONAL);
  filter_left_out();
  box_out_of_range();
}
