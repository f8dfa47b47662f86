/* Making HDF5 files, and checking what the reader makes of them. */
#ifndef TOPK_TESTS_INPUT_FIXTURE_H
#define TOPK_TESTS_INPUT_FIXTURE_H

#include <hdf5.h>

#include "check.h"
#include "input/input.h"

void test_array_types(void);
void test_bad_data(void);
void test_bad_files(void);
void test_calendar(void);
void test_gaps(void);
void test_joining(void);
void test_layouts(void);
void test_lzf(void);
void test_names(void);
void test_netcdf(void);
void test_other_files(void);
void test_packing(void);
void test_sample(const char *path);
void test_types(void);
void test_virtual(void);

/* The file of most tests. */
#define INPUT "in.h5"

/* Yields the result of an HDF5 call that must succeed. */
#define SURE(call) sure(call, #call)
hid_t sure(hid_t result, const char *call);

typedef struct file_recipe {
  hsize_t user_block;
  bool is_latest;
} file_recipe;

/* Closing the file closes what is open in it. */
hid_t new_file_as(const char *name, file_recipe how);
hid_t new_file(const char *name);

enum { MOST_DIMENSIONS = 4 };

typedef struct recipe {
  const char *path; /* "logits" */
  hid_t type;       /* float */
  int rank;
  hsize_t shape[MOST_DIMENSIONS];
  const hsize_t *largest;
  hid_t creation;
  const void *data; /* of that type; without it, nothing is written */
} recipe;

hid_t put(hid_t file, recipe how);
#define PUT(file, ...) put(file, (recipe){__VA_ARGS__})
#define SHAPE(...) .rank = COUNT_OF(((hsize_t[]){__VA_ARGS__})), .shape = {__VA_ARGS__}

/* Makes INPUT with one dataset. */
#define STORE(...) store((recipe){__VA_ARGS__})
void store(recipe how);

hid_t in_chunks(hsize_t rows, hsize_t columns);
hid_t float_type(size_t exponent_bits, size_t mantissa_bits);
void put_numbers(hid_t object, const char *name, hid_t type, hsize_t count, const void *data);
void put_text(hid_t object, const char *name, const char *text);

/* Makes a dataset a dimension scale, and attaches the scales of these paths, as netCDF does. */
hid_t as_scale(hid_t dataset);
hid_t attach_scales(hid_t dataset, int count, const char *const *paths);
#define ATTACH(dataset, ...)                                                                       \
  attach_scales(dataset, COUNT_OF(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__})

/* Selects the rows from `first` on, of a space with 2 dimensions. */
hid_t rows_of(const hsize_t *shape, hsize_t first, hsize_t rows);

/* 0, 1, 2, ... */
enum { RAMP_LENGTH = 4096 };
const float *ramp(void);

void write_bytes(const char *name, const void *data, size_t size);
/* The caller frees them. */
char *read_bytes(const char *name, size_t *size);
/* Changes the byte of INPUT that lies `offset` after the first `mark`. The earliest format has no
 * checksums to give that away. */
void alter(const char *mark, size_t length, int offset, char value);

typedef struct input {
  topk_file *file;
  topk_dataset *dataset;
  topk_reader *reader;
  const topk_description *about;
  topk_box whole;
  int64_t count;
} input;

#define ASK(...) ((topk_request){__VA_ARGS__})
#define DEFAULT ASK(0)

input open_input(const char *name, topk_request request);
void close_input(input *in);

/* The caller frees them. Decoding to their own type and to float64 must agree. */
double *read_values(const input *in);

/* `data` has the stored elements of the whole. `number` names the case in a failure. */
void check_random_boxes(const input *in, const void *data, int number, uint64_t seed);

/* In what follows, `words` lists what a message must hold, with | between. */
void expect_words(const char *text, const char *words);
void expect_refusal(const char *name, topk_request request, const char *words);
void expect_read_failure(const char *name, const char *words);
/* Unless `refusal` is NULL, zeros follow the ramp, and are read only with --unwritten fill. */
void expect_ramp(const char *name, topk_request request, int64_t count, const char *refusal);
void expect_values(topk_request request, topk_type type, int count, const double *expected);
#define EXPECT_VALUES(request, type, ...)                                                          \
  expect_values(request, type, COUNT_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

#endif
