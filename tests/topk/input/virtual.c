/* The reader follows a virtual dataset's mappings itself, and must find what HDF5 does. */
#include <sys/resource.h>

#include "fixture.h"

enum { FILES = 250, DIMENSIONS = 3, MOST_ELEMENTS = 1 << 16, FEW_DESCRIPTORS = 100 };

typedef struct hyperslab {
  int dimensions;
  hsize_t start[MOST_DIMENSIONS], stride[MOST_DIMENSIONS], count[MOST_DIMENSIONS],
      block[MOST_DIMENSIONS];
} hyperslab;

static hsize_t below(uint64_t *seed, hsize_t end) {
  return (hsize_t)random_below(seed, (int64_t)end);
}

static hid_t select_slab(const hsize_t *shape, const hyperslab *slab) {
  const hid_t space = H5Screate_simple(slab->dimensions, shape, NULL);
  SURE(H5Sselect_hyperslab(space, H5S_SELECT_SET, slab->start, slab->stride, slab->count,
                           slab->block));
  return space;
}

static hyperslab draw_slab(uint64_t *seed, const hsize_t *shape) {
  hyperslab slab = {.dimensions = DIMENSIONS};
  for (int d = 0; d < DIMENSIONS; d++) {
    const bool is_whole = one_in(seed, 2);
    slab.start[d] = is_whole ? 0 : below(seed, shape[d]);
    const hsize_t room = shape[d] - slab.start[d];
    slab.block[d] = is_whole ? room : 1 + below(seed, one_in(seed, 2) ? room : (room + 2) / 3);
    slab.stride[d] = slab.block[d] + below(seed, 3);
    slab.count[d] = 1 + below(seed, (room - slab.block[d]) / slab.stride[d] + 1);
  }
  return slab;
}

/* Appends a dimension in which so many indices are selected. */
static void add_dimension(uint64_t *seed, hsize_t length, hyperslab *slab, hsize_t *shape) {
  const int d = slab->dimensions++;
  slab->start[d] = below(seed, 2);
  slab->count[d] = length % 2 == 0 && one_in(seed, 4) ? 2 : 1;
  slab->block[d] = length / slab->count[d];
  slab->stride[d] = slab->block[d] + 1;
  shape[d] = slab->start[d] + slab->count[d] * slab->stride[d] - 1;
}

/* Stores a source of any layout, and returns a selection in it that is as large as `like`. */
static hid_t draw_source(uint64_t *seed, const char *name, const hyperslab *like,
                         hsize_t elements) {
  static float data[MOST_ELEMENTS];
  recipe how = {.path = "x",
                .type = one_in(seed, 6) ? H5T_IEEE_F64BE : H5T_NATIVE_FLOAT,
                .creation = H5Pcreate(H5P_DATASET_CREATE)};
  hyperslab slab = {0};
  const bool is_flat = !like || one_in(seed, 8);
  for (int d = 0; d < DIMENSIONS && !is_flat; d++)
    if (like->count[d] * like->block[d] > 1 || one_in(seed, 2))
      add_dimension(seed, like->count[d] * like->block[d], &slab, how.shape);
  if (is_flat || slab.dimensions == 0 || one_in(seed, 6))
    add_dimension(seed, is_flat ? elements : 1, &slab, how.shape);
  how.rank = slab.dimensions;
  hsize_t chunk[MOST_DIMENSIONS], count = 1;
  for (int d = 0; d < how.rank; d++) {
    chunk[d] = how.shape[d] - below(seed, how.shape[d] / 2 + 1);
    count *= how.shape[d];
  }
  CHECK(count <= MOST_ELEMENTS, "the source is too large");
  for (hsize_t i = 0; i < count; i++)
    data[i] = (float)below(seed, 1 << 20);
  if (one_in(seed, 2)) {
    SURE(H5Pset_chunk(how.creation, how.rank, chunk));
    if (one_in(seed, 2))
      SURE(H5Pset_shuffle(how.creation));
  }
  const hid_t file = new_file(name);
  SURE(H5Dwrite(put(file, how), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
  SURE(H5Fclose(file));
  return select_slab(how.shape, &slab);
}

static void expect_as_hdf5_reads(const char *path, int number) {
  static float data[MOST_ELEMENTS];
  const hid_t file = SURE(H5Fopen(INPUT, H5F_ACC_RDONLY, H5P_DEFAULT));
  const hid_t dataset = SURE(H5Dopen2(file, path, H5P_DEFAULT)), space = H5Dget_space(dataset);
  CHECK(H5Sget_simple_extent_npoints(space) > 0, "file %d is empty", number);
  SURE(H5Dread(dataset, H5T_NATIVE_FLOAT, space, space, H5P_DEFAULT, data));
  SURE(H5Dclose(dataset));
  SURE(H5Fclose(file));
  input in = open_input(INPUT, ASK(.path = path, .unwritten = TOPK_UNWRITTEN_FILL));
  check_random_boxes(&in, data, number, (uint64_t)number);
  close_input(&in);
}

/* The mappings leave gaps, and have strides, other shapes and other types. */
static void random_file(int number) {
  uint64_t seed = (uint64_t)number;
  const hsize_t shape[] = {1 + below(&seed, 6), 1 + below(&seed, 5),
                           one_in(&seed, 2) ? 300 : 1 + below(&seed, 7)};
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE), outer = H5Pcreate(H5P_DATASET_CREATE);
  const hid_t whole = H5Screate_simple(DIMENSIONS, shape, NULL), taken = H5Scopy(whole);
  SURE(H5Pset_fill_value(creation, H5T_NATIVE_FLOAT, &(float){-1}));
  SURE(H5Sselect_none(taken));
  for (char name[] = "a.h5"; name[0] < 'g'; name[0]++) {
    const hyperslab slab = draw_slab(&seed, shape);
    const hid_t space = select_slab(shape, &slab);
    const hssize_t regular = H5Sget_select_npoints(space);
    if (name[0] > 'a')
      SURE(H5Smodify_select(space, H5S_SELECT_NOTB, taken));
    const hssize_t elements = H5Sget_select_npoints(space);
    if (elements == 0 || (elements < regular && !one_in(&seed, 4)))
      continue;
    SURE(H5Pset_virtual(
        creation, space, name, "x",
        draw_source(&seed, name, elements == regular ? &slab : NULL, (hsize_t)elements)));
    SURE(name[0] > 'a' ? H5Smodify_select(taken, H5S_SELECT_OR, space)
                       : H5Sselect_copy(taken, space));
  }
  const hid_t file = new_file(INPUT);
  PUT(file, SHAPE(shape[0], shape[1], shape[2]), .creation = creation);
  SURE(H5Pset_virtual(outer, whole, ".", "logits", whole));
  PUT(file, "outer", SHAPE(shape[0], shape[1], shape[2]), .creation = outer);
  SURE(H5Fclose(file));
  expect_as_hdf5_reads(one_in(&seed, 4) ? "outer" : "logits", number);
}

/* Two writers take turns with blocks of frames, as detectors do, and one is behind the other. */
static void growing_sources(hsize_t block, hsize_t columns) {
  const hsize_t shape[] = {0, columns}, largest[] = {H5S_UNLIMITED, columns};
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE), file = new_file(INPUT);
  for (hsize_t i = 0; i < 2; i++) {
    const hid_t mapped = H5Screate_simple(2, shape, largest), source = H5Scopy(mapped);
    SURE(H5Sselect_hyperslab(mapped, H5S_SELECT_SET, (hsize_t[]){i * block, 0},
                             (hsize_t[]){2 * block, 1}, (hsize_t[]){H5S_UNLIMITED, 1},
                             (hsize_t[]){block, columns}));
    SURE(H5Sselect_hyperslab(source, H5S_SELECT_SET, (hsize_t[]){0, 0}, NULL, (hsize_t[]){1, 1},
                             largest));
    PUT(file, i ? "b" : "a", SHAPE(i ? 4 : 9, columns), .largest = largest,
        .creation = in_chunks(2, columns), .data = ramp() + 100 * i);
    SURE(H5Pset_virtual(creation, mapped, ".", i ? "b" : "a", source));
  }
  PUT(file, SHAPE(0, columns), .largest = largest, .creation = creation);
  SURE(H5Fclose(file));
  expect_as_hdf5_reads("logits", (int)(block * columns));
}

static void store_step(int step) {
  char name[32];
  snprintf(name, sizeof name, "%d.h5", step);
  const hid_t file = new_file(name), creation = step % 3 ? in_chunks(1, 16) : H5P_DEFAULT;
  if (step % 3 == 2)
    SURE(H5Pset_deflate(creation, 1));
  PUT(file, "x", SHAPE(1, 16), .creation = creation, .data = ramp() + 16 * (int64_t)step);
  SURE(H5Fclose(file));
}

static void more_sources_than_descriptors(void) {
  enum { STEPS = RAMP_LENGTH / 16 };
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  for (int step = 0; step < STEPS; step++) {
    char name[32];
    snprintf(name, sizeof name, "%d.h5", step);
    store_step(step);
    SURE(H5Pset_virtual(creation, rows_of((hsize_t[]){STEPS, 16}, (hsize_t)step, 1), name, "x",
                        rows_of((hsize_t[]){1, 16}, 0, 1)));
  }
  STORE(SHAPE(STEPS, 16), .creation = creation);
  struct rlimit usual;
  CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0 &&
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, usual.rlim_max}) == 0,
        "setting the limit");
  input in = open_input(INPUT, DEFAULT);
  CHECK(strcmp(in.about->method_name, "H5Dread") != 0, "it is read by %s", in.about->method_name);
  check_random_boxes(&in, ramp(), 0, 0);
  CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0, "restoring the limit");

  /* A source that is not open may change behind the reader's back. Opening again empties the cache
   * of whichever chunks the threads read last. */
  close_input(&in);
  in = open_input(INPUT, DEFAULT);
  for (int step = 200; step < 203; step++) {
    char name[32];
    snprintf(name, sizeof name, "%d.h5", step);
    float values[RAMP_LENGTH];
    topk_message error;
    CHECK(topk_read_stored(in.reader, &(topk_box){{0}, {100, 16}}, values, &error), "%s",
          error.text);
    write_bytes("other", "other", 5);
    CHECK(rename("other", name) == 0, "replacing it");
    CHECK(!topk_read_stored(in.reader, &(topk_box){{step}, {1, 16}}, values, &error),
          "it was read");
    expect_words(error.text, name);
    expect_words(error.text, "replaced");
  }
  close_input(&in);
}

void test_virtual(void) {
  for (int number = 0; number < FILES; number++)
    random_file(number);
  for (hsize_t block = 1; block <= 2; block++) {
    growing_sources(block, 5);
    growing_sources(block, 300);
  }
  more_sources_than_descriptors();
}
