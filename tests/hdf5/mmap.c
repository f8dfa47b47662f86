/* Short runs come from a mapping of the file, even while it leaves the cache or is cut. */
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fixture.h"

enum { ROWS = 3000, COLUMNS = 1000, FIRST = 3, WIDTH = 250, ROW_BYTES = 4 * COLUMNS };

static int mappings, cached_mappings;
static off_t cut_size;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset);
void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset);
ssize_t __wrap_preadv2(int file, const struct iovec *parts, int count, off_t offset, int flags);

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
  mappings++;
  if (cut_size > offset && cut_size < offset + (off_t)bytes)
    CHECK(truncate(INPUT, cut_size) == 0, "cannot cut the file");
  return __real_mmap(address, bytes, protection, flags, file, offset);
}

/* Not every file system tells what it has cached. */
ssize_t __wrap_preadv2(int file, const struct iovec *parts, int count, off_t offset, int flags) {
  (void)flags;
  return mappings > cached_mappings ? -1 : preadv(file, parts, count, offset);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Cuts so many bytes off the file as soon as they are mapped. */
static void read_slab(const float *data, int cached, off_t cut, int expected_mappings) {
  static float got[ROWS][WIDTH];
  STORE(SHAPE(ROWS, COLUMNS), .data = data);
  size_t size;
  free(read_bytes(INPUT, &size));
  input in = open_input(INPUT, DEFAULT);
  topk_reader_allow_mmap(in.reader);
  memset(got, 0, sizeof got);
  mappings = 0;
  cached_mappings = cached;
  cut_size = cut ? (off_t)size - cut : 0;
  topk_message error;
  const bool ok =
      topk_read_stored(in.reader, &(topk_box){{0, FIRST}, {ROWS, WIDTH}}, got, NULL, &error);
  CHECK(ok == !cut, "with %ld bytes cut: %s", (long)cut, ok ? "no error" : error.text);
  CHECK(mappings == expected_mappings, "%d mappings, not %d", mappings, expected_mappings);
  if (cut)
    expect_words(error.text, "truncated");
  for (int at = 0; !cut && at < ROWS * WIDTH; at++)
    CHECK(got[at / WIDTH][at % WIDTH] == data[at / WIDTH * COLUMNS + FIRST + at % WIDTH],
          "element %d is wrong", at);
  close_input(&in);
}

void test_mmap(void) {
  static float data[ROWS * COLUMNS];
  for (int at = 0; at < ROWS * COLUMNS; at++)
    data[at] = (float)at;
  read_slab(data, 3, 0, 3);
  read_slab(data, 1, 0, 2);
  read_slab(data, -1, 0, 0);
  read_slab(data, 3, 100L * ROW_BYTES, 3);
  read_slab(data, 3, ROW_BYTES - 4 * (FIRST + WIDTH) + 1, 3);
}
