/* The input from which the released fingerprints were taken. */
#include "files.h"

enum { LONG_ROW = 40000 };

static void add_partials(hid_t file) {
  /* The bits of bf16 numbers from 1 to 4. */
  double bits[2 * 3 * 6 * 2];
  for (int i = 0; i < COUNT_OF(bits); i++)
    bits[i] = 0x3f80 + i * i * 5 % 17 * 16;
  const hid_t partials =
      add_dataset(file, "partials", H5T_STD_U16LE, (shape){4, {2, 3, 6, 2}}, H5P_DEFAULT, bits);
  add_attribute(partials, "DIMENSION_LABELS", text_type(), 4,
                (const char *[]){"member", "time", "cell", ""});
  add_dataset(file, "bias", H5T_IEEE_F32LE, (shape){1, {6}}, H5P_DEFAULT,
              (double[]){0.5, 0, 0.25, 0, 1, -9});
  add_dataset(file, "labels", H5T_STD_I32LE, (shape){2, {3, 2}}, H5P_DEFAULT,
              (double[]){0, 0, 1, 4, 3, 2});
}

static void add_masked(hid_t file) {
  const shape row = {1, {5}};
  const double stored[] = {7, 99, 30, 120, 12};
  const hid_t packed = add_dataset(file, "packed", H5T_STD_I16LE, row, H5P_DEFAULT, stored);
  add_attribute(packed, "scale_factor", H5T_NATIVE_DOUBLE, 0, &(double){0.5});
  add_attribute(packed, "add_offset", H5T_NATIVE_DOUBLE, 0, &(double){100});
  add_attribute(packed, "_FillValue", H5T_NATIVE_SHORT, 0, &(short){99});
  add_attribute(packed, "valid_range", H5T_NATIVE_SHORT, 2, (short[]){0, 110});

  /* netCDF's default fill, which 0.1.0 did not mask. */
  const hid_t filling = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_fill_value(filling, H5T_NATIVE_FLOAT, &(float){9.96921e36F}));
  add_dataset(file, "filled", H5T_IEEE_F32LE, row, filling, stored);
}

/* Too long to be hashed whole. */
static void add_sampled(hid_t file) {
  static double numbers[2 * LONG_ROW];
  for (int i = 0; i < COUNT_OF(numbers); i++)
    numbers[i] = i * 7919 % 80021;
  const shape rows = {2, {2, LONG_ROW}};
  add_dataset(file, "long", H5T_IEEE_F64BE, rows, H5P_DEFAULT, numbers);
  const hid_t chunking = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_chunk(chunking, 2, (hsize_t[]){1, 3000}));
  SURE(H5Pset_deflate(chunking, 1));
  add_dataset(file, "chunked", H5T_IEEE_F32LE, rows, chunking, numbers);
}

void write_input(const char *path) {
  const hid_t file = create_file(path);
  add_dataset(file, "logits", H5T_IEEE_F32LE, (shape){2, {2, 3}}, H5P_DEFAULT,
              (double[]){1, 3, 2, 0, -1, 0});
  add_dataset(file, "bytes", H5T_STD_U8LE, (shape){1, {3}}, H5P_DEFAULT,
              (double[]){0x38, 0x44, 0xc8});
  add_partials(file);
  add_masked(file);
  add_sampled(file);
  SURE(H5Fclose(file));
}
