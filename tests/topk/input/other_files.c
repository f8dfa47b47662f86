/* Data in other files: external links, external storage and virtual datasets. The files lie in a
 * folder that is not the current one. */
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

#define MAIN "far/main.h5"

enum { COLUMNS = 10, ROWS_A_SHARD = 4, SHARD = ROWS_A_SHARD * COLUMNS };

static void store_main(recipe how) {
  const hid_t file = new_file(MAIN);
  put(file, how);
  SURE(H5Fclose(file));
}

static void store_shard(int64_t number, hsize_t rows, hid_t creation, bool is_written) {
  char name[64];
  snprintf(name, sizeof name, "far/%d.h5", (int)number);
  const hid_t file = new_file_as(name, (file_recipe){.user_block = 512});
  PUT(file, .path = "x", SHAPE(rows, COLUMNS), .creation = creation,
      .data = is_written ? ramp() + number * SHARD : NULL);
  SURE(H5Fclose(file));
}

static void external_links(void) {
  store_shard(0, ROWS_A_SHARD, H5P_DEFAULT, true);
  const hid_t file = new_file(MAIN);
  SURE(H5Lcreate_external("0.h5", "x", file, "logits", H5P_DEFAULT, H5P_DEFAULT));
  SURE(H5Lcreate_external("0.h5", "/", file, "group", H5P_DEFAULT, H5P_DEFAULT));
  SURE(H5Lcreate_external("0.h5", "y", file, "wrong", H5P_DEFAULT, H5P_DEFAULT));
  SURE(H5Fclose(file));
  expect_ramp(MAIN, DEFAULT, SHARD, NULL);
  expect_ramp(MAIN, ASK(.path = "group/x"), SHARD, NULL);
  expect_refusal(MAIN, ASK(.path = "wrong"), "links to y in 0.h5");
  CHECK(truncate("far/0.h5", 1000) == 0, "cutting it");
  expect_refusal(MAIN, DEFAULT, "0.h5 is truncated");
  remove("far/0.h5");
  expect_refusal(MAIN, DEFAULT, "0.h5 is missing|HDF5_EXT_PREFIX");
  expect_refusal(MAIN, ASK(.path = "group/x"), "0.h5 is missing");
}

static void external_storage(int files) {
  const size_t bytes = SHARD * sizeof(float);
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_external(creation, "a.bin", sizeof(float), bytes));
  if (files == 2)
    SURE(H5Pset_external(creation, "b.bin", 0, H5F_UNLIMITED));
  store_main((recipe){SHAPE((hsize_t)files, SHARD), .creation = creation});
  float padded[1 + SHARD] = {-1};
  memcpy(padded + 1, ramp(), bytes);
  write_bytes("far/a.bin", padded, sizeof padded);
  write_bytes("far/b.bin", ramp() + SHARD, bytes);
  expect_ramp(MAIN, DEFAULT, (int64_t)files * SHARD, NULL);
  const char *last = files == 2 ? "far/b.bin" : "far/a.bin";
  write_bytes(last, padded, bytes - 1);
  expect_refusal(MAIN, DEFAULT, ".bin, which is truncated");
  remove(last);
  expect_refusal(MAIN, DEFAULT, ".bin|No such file|HDF5_EXTFILE_PREFIX");
}

/* Has room for `room` shards, and maps the first `shards`. */
static void store_virtual(int room, int shards) {
  const hsize_t shape[] = {(hsize_t)room * ROWS_A_SHARD, COLUMNS};
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_layout(creation, H5D_VIRTUAL));
  for (int i = 0; i < shards; i++) {
    char name[64];
    snprintf(name, sizeof name, "%d.h5", i);
    SURE(H5Pset_virtual(creation, rows_of(shape, (hsize_t)i * ROWS_A_SHARD, ROWS_A_SHARD), name,
                        "x", rows_of((hsize_t[]){ROWS_A_SHARD, COLUMNS}, 0, ROWS_A_SHARD)));
  }
  store_main((recipe){SHAPE(shape[0], shape[1]), .creation = creation});
}

static void virtual_datasets(void) {
  enum { MANY = 70 };
  const hid_t gzip = in_chunks(3, 4);
  SURE(H5Pset_deflate(gzip, 1));
  for (int i = 0; i < MANY; i++)
    store_shard(i, ROWS_A_SHARD, i % 2 ? gzip : H5P_DEFAULT, true);
  store_virtual(MANY, MANY);
  expect_ramp(MAIN, DEFAULT, (int64_t)MANY * SHARD, NULL);
  store_virtual(3, 2);
  expect_ramp(MAIN, DEFAULT, (int64_t)2 * SHARD, "no source");
  store_virtual(2, 0);
  expect_refusal(MAIN, DEFAULT, "never written");

  store_virtual(2, 2);
  store_shard(1, ROWS_A_SHARD, H5P_DEFAULT, false);
  expect_refusal(MAIN, DEFAULT, "1.h5|never written");
  store_shard(1, ROWS_A_SHARD - 1, H5P_DEFAULT, true);
  expect_refusal(MAIN, DEFAULT, "1.h5|shape");
  SURE(H5Fclose(new_file("far/1.h5")));
  expect_refusal(MAIN, DEFAULT, "1.h5 has no dataset /x");
  remove("far/1.h5");
  expect_refusal(MAIN, DEFAULT, "1.h5 is missing|HDF5_VDS_PREFIX");
}

/* The dataset is as long as the numbered files that exist. */
static void numbered_sources(void) {
  const hsize_t shape[] = {0, COLUMNS}, largest[] = {H5S_UNLIMITED, COLUMNS};
  const hsize_t shard[] = {ROWS_A_SHARD, COLUMNS};
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE), all = H5Screate_simple(2, shape, largest);
  SURE(H5Sselect_hyperslab(all, H5S_SELECT_SET, (hsize_t[]){0, 0}, shard,
                           (hsize_t[]){H5S_UNLIMITED, 1}, shard));
  SURE(H5Pset_virtual(creation, all, "%b.h5", "x", H5Screate_simple(2, shard, NULL)));
  store_main((recipe){SHAPE(0, COLUMNS), .largest = largest, .creation = creation});
  for (int i = 0; i < 3; i++)
    store_shard(i, ROWS_A_SHARD, H5P_DEFAULT, true);
  expect_ramp(MAIN, DEFAULT, (int64_t)3 * SHARD, NULL);
  remove("far/1.h5");
  expect_refusal(MAIN, DEFAULT, "1.h5 is missing");
  remove("far/0.h5");
  expect_refusal(MAIN, DEFAULT, "0.h5 is missing");
}

static void sources_in_the_same_file(void) {
  const hid_t file = new_file(MAIN), space = H5Screate_simple(1, (hsize_t[]){SHARD}, NULL);
  PUT(file, .path = "x", SHAPE(SHARD), .data = ramp());
  static const char *const views[][2] = {{"inner", "x"}, {"outer", "inner"}, {"loop", "loop"}};
  for (int i = 0; i < COUNT_OF(views); i++) {
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    SURE(H5Pset_virtual(creation, space, ".", views[i][1], space));
    PUT(file, .path = views[i][0], SHAPE(SHARD), .creation = creation);
  }
  SURE(H5Fclose(file));
  expect_ramp(MAIN, ASK(.path = "outer"), SHARD, NULL);
  expect_refusal(MAIN, ASK(.path = "loop"), "its own source");
}

void test_other_files(void) {
  CHECK(mkdir("far", 0700) == 0, "making the folder");
  external_links();
  external_storage(1);
  external_storage(2);
  numbered_sources();
  virtual_datasets();
  sources_in_the_same_file();
}
