/* Whatever the layout, filters and file format, a box read on any thread has the bytes written. */
#include <stdatomic.h>

#include "fixture.h"

enum { FILES = 500, COUNTING_FILTER = 300 };

/* Returns whether one of the filters needs HDF5 to undo it. */
static bool draw_filters(uint64_t *seed, hid_t creation) {
  const bool is_checked = one_in(seed, 3), is_checked_first = one_in(seed, 2);
  const bool is_foreign = one_in(seed, 5);
  if (is_foreign)
    SURE(H5Pset_filter(creation, COUNTING_FILTER, H5Z_FLAG_MANDATORY, 0, NULL));
  if (is_checked && is_checked_first)
    SURE(H5Pset_fletcher32(creation));
  if (one_in(seed, 2))
    SURE(H5Pset_shuffle(creation));
  if (!one_in(seed, 3))
    SURE(H5Pset_deflate(creation, (unsigned)random_below(seed, 2)));
  if (is_checked && !is_checked_first)
    SURE(H5Pset_fletcher32(creation));
  if (one_in(seed, 4))
    SURE(H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS));
  return is_foreign;
}

/* Returns whether readers can work at once. */
static bool draw_layout(uint64_t *seed, recipe *how, hsize_t *largest, size_t bytes) {
  how->creation = H5Pcreate(H5P_DATASET_CREATE);
  if (bytes < 60000 && one_in(seed, 12)) {
    SURE(H5Pset_layout(how->creation, H5D_COMPACT));
    return false;
  }
  if (one_in(seed, 4))
    return true;
  hsize_t chunk[MOST_DIMENSIONS];
  for (int d = 0; d < how->rank; d++) {
    chunk[d] = how->shape[d] / (1 + (hsize_t)random_below(seed, 5)) + one_in(seed, 2);
    chunk[d] = chunk[d] < 1 || chunk[d] > how->shape[d] ? 1 : chunk[d];
    largest[d] = one_in(seed, 5) ? H5S_UNLIMITED : how->shape[d] * (1 + one_in(seed, 8));
  }
  how->largest = largest;
  SURE(H5Pset_chunk(how->creation, how->rank, chunk));
  if (one_in(seed, 5))
    SURE(H5Pset_alloc_time(how->creation, H5D_ALLOC_TIME_EARLY));
  return one_in(seed, 3) || !draw_filters(seed, how->creation);
}

static void random_file(int number) {
  uint64_t seed = (uint64_t)number;
  const hid_t types[] = {float_type(4, 3), float_type(8, 7), H5T_IEEE_F32BE, H5T_IEEE_F64LE};
  recipe how = {.type = types[random_below(&seed, COUNT_OF(types))],
                .rank = 1 + (int)random_below(&seed, MOST_DIMENSIONS)};
  size_t bytes = H5Tget_size(how.type);
  int64_t room = one_in(&seed, 25) ? 300000 : 5000;
  for (int d = 0; d < how.rank; d++) {
    const int64_t most = d == how.rank - 1 ? room : topk_min(room, 4 + 60 / how.rank / how.rank);
    how.shape[d] = 1 + (hsize_t)random_below(&seed, most);
    room /= (int64_t)how.shape[d];
    bytes *= how.shape[d];
  }
  uint8_t *data = malloc(bytes);
  CHECK(data, "out of memory");
  const uint8_t kept_bits = one_in(&seed, 2) ? 0xff : 0x03;
  for (size_t i = 0; i < bytes; i++)
    data[i] = (uint8_t)random_bits(&seed) & kept_bits;
  how.data = data;
  hsize_t largest[MOST_DIMENSIONS];
  const bool is_parallel = draw_layout(&seed, &how, largest, bytes);
  const hsize_t user_block = one_in(&seed, 4) ? 1024 : 0;
  const hid_t file = new_file_as(INPUT, (file_recipe){user_block, one_in(&seed, 2)});
  put(file, how);
  SURE(H5Fclose(file));

  input in = open_input(INPUT, DEFAULT);
  /* Parts of a large chunk are left to HDF5 where it cannot give the address. */
  const bool is_large = in.about->is_chunked && bytes > 1 << 20;
  CHECK((strcmp(in.about->method_name, "H5Dread") != 0) == is_parallel || is_large,
        "file %d is read by %s", number, in.about->method_name);
  topk_dataset_set_cache(in.dataset, random_below(&seed, 2 * (int64_t)bytes));
  check_random_boxes(&in, data, number, random_bits(&seed));
  close_input(&in);
  free(data);
}

static atomic_int decodings;

static size_t invert_and_count(unsigned flags, size_t count, const unsigned *parameters,
                               size_t bytes, size_t *room, void **data) {
  (void)count, (void)parameters, (void)room;
  decodings += (flags & H5Z_FLAG_REVERSE) != 0;
  for (size_t i = 0; i < bytes; i++)
    ((uint8_t *)*data)[i] ^= 0xff;
  return bytes;
}

/* The dataset shows the rows of a source in blocks of 5, which begin `stride` rows apart. */
static void expect_decoded_once(const char *path, int stride, int chunks) {
  input in = open_input(INPUT, ASK(.path = path, .unwritten = TOPK_UNWRITTEN_FILL));
  topk_dataset_set_cache(in.dataset, 10 * in.about->chunk_bytes);
  decodings = 0;
  for (topk_box row = {.count = {1, 100}}; row.start[0] < in.about->shape[0]; row.start[0]++) {
    float values[100];
    topk_message error;
    CHECK(topk_read_stored(in.reader, &row, values, &error), "%s", error.text);
    const int64_t in_block = row.start[0] % stride, own = row.start[0] / stride * 5 + in_block;
    for (int i = 0; i < 100; i++)
      CHECK(values[i] == (in_block < 5 ? ramp()[own % 35 * 100 + i] : 0), "%s has %g", path,
            values[i]);
  }
  CHECK(decodings == chunks, "%d decodings of %s", decodings, path);
  close_input(&in);
}

/* With room for a band of chunks, even reading row by row decodes each once. */
static void chunks_are_decoded_once(void) {
  const hid_t file = new_file(INPUT), creation = in_chunks(10, 16),
              gapped = H5Pcreate(H5P_DATASET_CREATE);
  const hid_t mapped = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_filter(creation, COUNTING_FILTER, H5Z_FLAG_MANDATORY, 0, NULL));
  for (hsize_t i = 0; i < 2; i++) {
    PUT(file, i ? "b" : "a", SHAPE(35, 100), .creation = creation, .data = ramp());
    SURE(H5Pset_virtual(mapped, rows_of((hsize_t[]){70, 100}, 35 * i, 35), ".", i ? "b" : "a",
                        rows_of((hsize_t[]){35, 100}, 0, 35)));
  }
  const hid_t blocks = rows_of((hsize_t[]){70, 100}, 0, 35);
  SURE(H5Sselect_hyperslab(blocks, H5S_SELECT_SET, (hsize_t[]){0, 0}, (hsize_t[]){10, 1},
                           (hsize_t[]){7, 1}, (hsize_t[]){5, 100}));
  SURE(H5Pset_virtual(gapped, blocks, ".", "a", rows_of((hsize_t[]){35, 100}, 0, 35)));
  PUT(file, "strided", SHAPE(70, 100), .creation = gapped);
  PUT(file, "both", SHAPE(70, 100), .creation = mapped);
  SURE(H5Fclose(file));
  expect_decoded_once("a", 5, 4 * 7);
  expect_decoded_once("both", 5, 2 * 4 * 7);
  expect_decoded_once("strided", 10, 4 * 7);
}

/* Whether or not HDF5 can tell where the chunk lies. */
static void large_chunks_are_read_in_part(hsize_t user_block) {
  enum { ROWS = 300, COLUMNS = 1000 };
  static float data[ROWS * COLUMNS];
  for (int i = 0; i < COUNT_OF(data); i++)
    data[i] = (float)i;
  const hid_t file = new_file_as(INPUT, (file_recipe){.user_block = user_block});
  PUT(file, SHAPE(ROWS, COLUMNS), .creation = in_chunks(ROWS, COLUMNS - 1), .data = data);
  SURE(H5Fclose(file));
  input in = open_input(INPUT, DEFAULT);
  CHECK(in.about->chunk_bytes == 0 && in.about->reader_bytes < (int64_t)ROWS * COLUMNS,
        "%lld bytes", (long long)in.about->reader_bytes);
  check_random_boxes(&in, data, 0, user_block);
  close_input(&in);
}

static void expect_sampling(hsize_t user_block, hid_t creation, bool is_by_chunks) {
  const hid_t file = new_file_as(INPUT, (file_recipe){.user_block = user_block});
  PUT(file, SHAPE(4, 1024), .creation = creation, .data = ramp());
  SURE(H5Fclose(file));
  input in = open_input(INPUT, DEFAULT);
  CHECK(in.about->is_sampled_by_chunks == is_by_chunks, "the result format has changed");
  close_input(&in);
}

void test_layouts(void) {
  const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, COUNTING_FILTER, 1, 1, "counting", NULL, NULL,
                               invert_and_count};
  SURE(H5Zregister(&filter));
  for (int number = 0; number < FILES; number++)
    random_file(number);
  chunks_are_decoded_once();
  large_chunks_are_read_in_part(0);
  large_chunks_are_read_in_part(512);
  const hid_t creation = in_chunks(1, 1024);
  expect_sampling(0, creation, false);
  expect_sampling(512, creation, true);
  SURE(H5Pset_deflate(creation, 1));
  expect_sampling(0, creation, true);
}
