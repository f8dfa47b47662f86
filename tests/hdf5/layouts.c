/* Whatever the layout, filters and file format, a box read on any thread has the bytes written. */
#include <pthread.h>
#include <stdatomic.h>

#include "fixture.h"

enum { FILES = 500, THREADS = 3, BOXES = 6, UNTOUCHED = 0xa5, COUNTING_FILTER = 300 };

typedef struct trial {
  int number;
  uint64_t seed;
  input in;
  const uint8_t *data;
} trial;

static void check_box(const trial *test, topk_reader *reader, const topk_box *box,
                      const int64_t *extent) {
  const topk_description *about = test->in.about;
  const int64_t size = about->encoding.size;
  int64_t room = 1;
  for (int d = 0; d < about->rank; d++)
    room *= extent[d];
  uint8_t *got = malloc((size_t)(room * size) + 1), untouched[8];
  CHECK(got, "out of memory");
  memset(got, UNTOUCHED, (size_t)(room * size));
  memset(untouched, UNTOUCHED, sizeof untouched);
  topk_message error;
  CHECK(topk_read_stored(reader, box, got, extent, &error), "file %d: %s", test->number,
        error.text);
  for (int64_t at = 0; at < room; at++) {
    int64_t from = 0, step = 1, rest = at;
    bool is_inside = true;
    for (int d = about->rank - 1; d >= 0; rest /= extent[d], step *= about->shape[d--]) {
      is_inside &= rest % extent[d] < box->count[d];
      from += (box->start[d] + rest % extent[d]) * step;
    }
    CHECK(!memcmp(got + at * size, is_inside ? test->data + from * size : untouched, (size_t)size),
          "file %d, by %s: element %lld of the buffer", test->number, about->method_name,
          (long long)at);
  }
  free(got);
}

static void *check_boxes(void *own) {
  trial *test = own;
  const topk_description *about = test->in.about;
  topk_reader *reader;
  topk_message error;
  CHECK(topk_reader_open(&reader, test->in.dataset, &error), "%s", error.text);
  for (int i = 0; i < BOXES; i++) {
    topk_box box = test->in.whole;
    int64_t extent[MOST_DIMENSIONS] = {0};
    for (int d = 0; d < about->rank; d++) {
      if (!one_in(&test->seed, 3)) {
        box.start[d] = random_below(&test->seed, about->shape[d]);
        box.count[d] = 1 + random_below(&test->seed, about->shape[d] - box.start[d]);
      }
      extent[d] = box.count[d] + one_in(&test->seed, 4);
    }
    check_box(test, reader, &box, extent);
  }
  topk_reader_close(reader);
  return NULL;
}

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
  CHECK(in.about->reads_in_parallel == is_parallel && !in.about->warning.text[0],
        "file %d is read by %s. %s", number, in.about->method_name, in.about->warning.text);
  topk_dataset_set_cache(in.dataset, random_below(&seed, 2 * (int64_t)bytes));
  trial tests[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    tests[i] = (trial){number, random_bits(&seed), in, data};
    CHECK(pthread_create(&threads[i], NULL, check_boxes, &tests[i]) == 0, "no thread");
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  check_box(&tests[0], in.reader, &in.whole, in.whole.count);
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

/* With room for a band of chunks, even reading row by row decodes each once. */
static void chunks_are_decoded_once(void) {
  const hid_t creation = in_chunks(10, 16);
  SURE(H5Pset_filter(creation, COUNTING_FILTER, H5Z_FLAG_MANDATORY, 0, NULL));
  STORE(SHAPE(35, 100), .creation = creation, .data = ramp());
  trial test = {.in = open_input(INPUT, DEFAULT), .data = (const uint8_t *)ramp()};
  topk_dataset_set_cache(test.in.dataset, 10 * test.in.about->chunk_bytes);
  decodings = 0;
  for (topk_box row = {.count = {1, 100}}; row.start[0] < 35; row.start[0]++)
    check_box(&test, test.in.reader, &row, row.count);
  CHECK(decodings == 4 * 7, "%d decodings", decodings);
  close_input(&test.in);
}

void test_layouts(void) {
  const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, COUNTING_FILTER, 1, 1, "counting", NULL, NULL,
                               invert_and_count};
  SURE(H5Zregister(&filter));
  for (int number = 0; number < FILES; number++)
    random_file(number);
  chunks_are_decoded_once();
}
