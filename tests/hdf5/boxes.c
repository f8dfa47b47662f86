/* Reading random boxes on several threads, and holding them against the bytes that are expected. */
#include <pthread.h>

#include "fixture.h"

enum { THREADS = 3, BOXES = 6, UNTOUCHED = 0xa5 };

typedef struct trial {
  int number;
  uint64_t seed;
  input in;
  const uint8_t *data;
} trial;

static void check_box(const trial *test, topk_reader *reader, const topk_box *box,
                      const int64_t *extent) {
  const topk_description *about = test->in.about;
  const int64_t size = about->stored_size;
  int64_t room = 1;
  for (int d = 0; d < about->dimensions; d++)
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
    for (int d = about->dimensions - 1; d >= 0; rest /= extent[d], step *= about->shape[d--]) {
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
    for (int d = 0; d < about->dimensions; d++) {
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

void check_random_boxes(const input *in, const void *data, int number, uint64_t seed) {
  trial tests[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    tests[i] = (trial){number, random_bits(&seed), *in, data};
    CHECK(pthread_create(&threads[i], NULL, check_boxes, &tests[i]) == 0, "no thread");
  }
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  check_box(&tests[0], in->reader, &in->whole, in->whole.count);
}
