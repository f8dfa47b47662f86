/* Elements of an array type read as further dimensions, in every layout. */
#include "fixture.h"

enum { ROWS = 300, OUTER = 4, INNER = 70, COUNT = ROWS * OUTER * INNER };

typedef enum storage { CONTIGUOUS, CHUNKS, GZIP, BEHIND_USER_BLOCK, SCALAR, STORAGES } storage;

/* A base type that HDF5 has to convert makes every layout go through H5Dread. */
static void try_layout(storage how, bool is_nested, bool is_converted, const int64_t *values) {
  const hid_t base = H5Tcopy(H5T_NATIVE_INT64), creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Tset_precision(base, is_converted ? 40 : 64));
  hid_t type = is_nested ? H5Tarray_create2(H5Tarray_create2(base, 1, (hsize_t[]){INNER}), 1,
                                            (hsize_t[]){OUTER})
                         : H5Tarray_create2(base, 2, (hsize_t[]){OUTER, INNER});
  if (how == SCALAR)
    type = H5Tarray_create2(type, 1, (hsize_t[]){ROWS});
  else if (how != CONTIGUOUS)
    SURE(H5Pset_chunk(creation, 1, (hsize_t[]){130}));
  if (how == GZIP) {
    SURE(H5Pset_shuffle(creation));
    SURE(H5Pset_deflate(creation, 1));
  }
  const hid_t file =
      new_file_as(INPUT, (file_recipe){.user_block = how == BEHIND_USER_BLOCK ? 512 : 0});
  PUT(file, "x", type, .rank = how != SCALAR, .shape = {ROWS}, .creation = creation,
      .data = values);
  SURE(H5Fclose(file));
  input in = open_input(INPUT, DEFAULT);
  CHECK(in.about->dimensions == 3 && in.about->shape[1] == OUTER && in.count == COUNT, "its shape");
  check_random_boxes(&in, values, (int)how, 7 + (uint64_t)how);
  close_input(&in);
}

void test_array_types(void) {
  static int64_t values[COUNT];
  for (int i = 0; i < COUNT; i++)
    values[i] = i;
  for (int how = 0; how < STORAGES; how++)
    for (int is_converted = 0; is_converted < 2; is_converted++)
      try_layout((storage)how, how % 2 == is_converted, is_converted, values);

  const hid_t file = new_file(INPUT), mapped = H5Pcreate(H5P_DATASET_CREATE);
  const hid_t pair = H5Tarray_create2(H5T_NATIVE_FLOAT, 1, (hsize_t[]){2});
  const hid_t rows = rows_of((hsize_t[]){2, 1}, 0, 1);
  SURE(H5Dwrite(PUT(file, "half", pair, SHAPE(2, 1), .creation = in_chunks(1, 1)), pair, rows, rows,
                H5P_DEFAULT, ramp()));
  SURE(H5Pset_virtual(mapped, rows, ".", "half", rows));
  PUT(file, "mapped", pair, SHAPE(2, 1), .creation = mapped);
  SURE(H5Fclose(file));
  expect_ramp(INPUT, ASK(.path = "half"), 2, "unwritten");
  expect_refusal(INPUT, ASK(.path = "mapped"), "virtual|array type");
}
