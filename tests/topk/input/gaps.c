/* Unwritten chunks, and the parts of a virtual dataset that have no source. */
#include "fixture.h"

#define MASKED (-INFINITY)
#define MASKING(...) ASK(.unwritten = TOPK_UNWRITTEN_MASK, __VA_ARGS__)

static const hsize_t SHAPE_OF_ALL[] = {3, 2};

/* Only the middle row is written. */
static hid_t put_sparse(hid_t file, const char *path, hid_t type, hid_t creation) {
  const hid_t dataset = PUT(file, path, type, SHAPE(3, 2), .creation = creation);
  SURE(H5Dwrite(dataset, H5T_NATIVE_INT, H5Screate_simple(1, (hsize_t[]){2}, NULL),
                rows_of(SHAPE_OF_ALL, 1, 1), H5P_DEFAULT, (int[]){0, -3}));
  return dataset;
}

/* A written 0 stays, although the gaps read as 0 too. Integers have no value that could mark them.
 */
static void unwritten_chunks(file_recipe how, bool is_filtered, hid_t type, topk_type decoded) {
  const hid_t file = new_file_as(INPUT, how), creation = in_chunks(1, 2);
  if (is_filtered)
    SURE(H5Pset_deflate(creation, 1));
  put_sparse(file, "logits", type, creation);
  put_numbers(put_sparse(file, "declared", type, creation), "_FillValue", H5T_NATIVE_INT, 1,
              (int[]){-999});
  SURE(H5Pset_fill_value(creation, H5T_NATIVE_INT, (int[]){77}));
  put_numbers(put_sparse(file, "missing", type, creation), "missing_value", H5T_NATIVE_INT, 1,
              (int[]){77});
  SURE(H5Fclose(file));
  expect_refusal(INPUT, DEFAULT, "/logits|unwritten chunks|read as 0|--unwritten mask");
  EXPECT_VALUES(ASK(.unwritten = TOPK_UNWRITTEN_FILL), decoded, 0, 0, 0, -3, 0, 0);
  EXPECT_VALUES(MASKING(.smallest = true), decoded, INFINITY, INFINITY, 0, -3, INFINITY, INFINITY);
  EXPECT_VALUES(ASK(.path = "declared"), decoded, MASKED, MASKED, 0, -3, MASKED, MASKED);
  EXPECT_VALUES(ASK(.path = "missing"), decoded, MASKED, MASKED, 0, -3, MASKED, MASKED);

  input in = open_input(INPUT, ASK(.path = "declared", .role = TOPK_ROLE_TARGETS));
  int64_t targets[6];
  topk_message error;
  CHECK(topk_read_integers(in.reader, &in.whole, -1, targets, &error) && targets[1] == -1 &&
            targets[2] == 0 && targets[4] == -1,
        "unwritten targets are not ignored");
  close_input(&in);
}

static void map_rows(hid_t creation, hsize_t first, hsize_t rows, const char *source) {
  SURE(H5Pset_virtual(creation, rows_of(SHAPE_OF_ALL, first, rows), ".", source,
                      rows_of(SHAPE_OF_ALL, 0, rows)));
}

static void virtual_datasets(void) {
  const hid_t file = new_file(INPUT);
  hid_t mapped[5];
  for (int i = 0; i < COUNT_OF(mapped); i++)
    mapped[i] = H5Pcreate(H5P_DATASET_CREATE);
  PUT(file, "full", SHAPE(3, 2), .data = ramp());
  put_sparse(file, "sparse", H5T_NATIVE_FLOAT, in_chunks(1, 2));
  map_rows(mapped[0], 0, 2, "full");
  PUT(file, "short", SHAPE(3, 2), .creation = mapped[0]);
  map_rows(mapped[1], 0, 3, "sparse");
  PUT(file, "of sparse", SHAPE(3, 2), .creation = mapped[1]);
  map_rows(mapped[2], 0, 2, "full");
  map_rows(mapped[2], 1, 1, "full");
  PUT(file, "overlapping", SHAPE(3, 2), .creation = mapped[2]);
  for (int i = 3; i < 5; i++) {
    SURE(H5Pset_virtual(mapped[i], rows_of((hsize_t[]){3, 3}, 0, 2), ".",
                        i == 3 ? "full" : "sparse", rows_of(SHAPE_OF_ALL, 0, 3)));
    PUT(file, i == 3 ? "reshaped" : "hidden", SHAPE(3, 3), .creation = mapped[i]);
  }
  SURE(H5Fclose(file));
  expect_refusal(INPUT, ASK(.path = "short"), "/short|no source|--unwritten");
  EXPECT_VALUES(MASKING(.path = "short"), TOPK_F32, 0, 1, 2, 3, MASKED, MASKED);
  expect_refusal(INPUT, ASK(.path = "of sparse"), "/sparse|unwritten chunks");
  EXPECT_VALUES(MASKING(.path = "of sparse"), TOPK_F32, MASKED, MASKED, 0, -3, MASKED, MASKED);
  EXPECT_VALUES(MASKING(.path = "overlapping"), TOPK_F32, 0, 1, 0, 1, MASKED, MASKED);
  EXPECT_VALUES(MASKING(.path = "reshaped"), TOPK_F32, 0, 1, 2, 3, 4, 5, MASKED, MASKED, MASKED);
  expect_refusal(INPUT, MASKING(.path = "hidden"), "/hidden|hides where|--unwritten fill");

  /* The mappings' sizes add up to the whole, so only reading finds the gap. */
  input in = open_input(INPUT, ASK(.path = "overlapping"));
  float values[6];
  topk_message error;
  CHECK(!topk_read_reals(in.reader, &in.whole, TOPK_F32, values, &error), "the gap was read");
  expect_words(error.text, "/overlapping[2,0]|no source|--unwritten");
  close_input(&in);
}

void test_gaps(void) {
  for (int i = 0; i < 8; i++)
    unwritten_chunks((file_recipe){.user_block = i & 1 ? 512 : 0}, i & 2,
                     i & 4 ? H5T_NATIVE_INT : H5T_NATIVE_FLOAT, i & 4 ? TOPK_F64 : TOPK_F32);
  virtual_datasets();
}
