/* Reading random boxes on several threads, and holding them against the bytes that are expected. */
#include <pthread.h>

#include "fixture.h"

enum { THREADS = 3, BOXES = 6 };

typedef struct trial {
  int number;
  uint64_t seed;
  input in;
  const uint8_t *data;
} trial;

static void check_box(const trial *test, topk_reader *reader, const topk_box *box) {
  const topk_description *about = test->in.about;
  const int64_t size = about->stored_size, count = topk_product(about->dimensions, box->count);
  uint8_t *got = malloc((size_t)(count * size) + 1);
  topk_message error = {"out of memory"};
  CHECK(got && topk_read_stored(reader, box, got, &error), "file %d: %s", test->number, error.text);
  for (int64_t at = 0; at < count; at++) {
    int64_t point[MOST_DIMENSIONS] = {0};
    topk_point_in(about->dimensions, box, at, point);
    const int64_t from = topk_flat_index(about->dimensions, about->shape, point);
    CHECK(!memcmp(got + at * size, test->data + from * size, (size_t)size),
          "file %d, by %s: element %lld of the box", test->number, about->method_name,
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
    for (int d = 0; d < about->dimensions; d++)
      if (!one_in(&test->seed, 3)) {
        box.start[d] = random_below(&test->seed, about->shape[d]);
        box.count[d] = 1 + random_below(&test->seed, about->shape[d] - box.start[d]);
      }
    check_box(test, reader, &box);
  }
  topk_reader_close(reader);
  return NULL;
}

void check_random_boxes(const input *in, const void *data, int number, uint64_t seed) {
  trial tests[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    tests[i] = (trial){number, random_bits(&seed), *in, data};
    CHECK(pthread_create(&threads[i], NULL, check_boxes, &tests[i]) == 0, "no thread");
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  check_box(&tests[0], in->reader, &in->whole);
}
