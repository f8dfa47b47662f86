/* The yardsticks of the job's benchmark. Each prints the seconds of just what it does.
 *
 *   feed_bench bare FILE THREADS PASSES  reads the file, and copies it to the GPU if there is one
 *   feed_bench h5dread FILE              reads the chunked /logits with one thread of H5Dread
 *   feed_bench linear INPUTS WEIGHTS ROWS K PASSES
 *                                        calls topk_linear_select on bf16 that is on the device
 *   feed_bench start                     makes a context, on the GPU if there is one */
#include <fcntl.h>
#include <hdf5.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "check.h"
#include "core/context.h"
#include "core/internal.h"
#include "topk_linear.h"

enum { BLOCK_BYTES = 4 << 20, MOST_THREADS = 256 };

typedef struct feed {
  int descriptor;
  int passes;
  atomic_llong next_offset;
  pthread_barrier_t barrier; /* at each end of a pass */
} feed;

#define MUST(call) CHECK((call) == TOPK_OK, "%s", topk_last_error(context))

/* Reads into one pinned buffer while the other is being copied. */
static void *read_and_copy(void *shared) {
  feed *work = shared;
  topk_context *context = NULL;
  MUST(topk_create(&context, TOPK_DEVICE_AUTO));
  const topk_backend *backend = context->backend;
  void *on_device, *pinned[2], *copied[2];
  MUST(backend->use_own_stream(context));
  MUST(backend->allocate(context, TOPK_SPACE_DEVICE, BLOCK_BYTES, &on_device));
  for (int i = 0; i < 2; i++) {
    MUST(backend->allocate(context, TOPK_SPACE_PINNED, BLOCK_BYTES, &pinned[i]));
    MUST(backend->create_event(context, &copied[i]));
    MUST(backend->record(context, copied[i]));
    memset(pinned[i], 0, BLOCK_BYTES);
  }
  for (int pass = 0; pass < work->passes; pass++) {
    pthread_barrier_wait(&work->barrier);
    for (int i = 0;; i = !i) {
      MUST(backend->wait(context, copied[i]));
      const ssize_t bytes = pread(work->descriptor, pinned[i], BLOCK_BYTES,
                                  atomic_fetch_add(&work->next_offset, BLOCK_BYTES));
      CHECK(bytes >= 0, "the file cannot be read");
      if (bytes == 0)
        break;
      if (backend->is_remote)
        MUST(topk_copy_bytes(context, on_device, pinned[i], bytes));
      MUST(backend->record(context, copied[i]));
    }
    MUST(topk_synchronize(context));
    pthread_barrier_wait(&work->barrier);
  }
  for (int i = 0; i < 2; i++) {
    backend->destroy_event(context, copied[i]);
    backend->release(context, TOPK_SPACE_PINNED, pinned[i]);
  }
  backend->release(context, TOPK_SPACE_DEVICE, on_device);
  topk_destroy(context);
  return NULL;
}

static double time_bare(const char *path, int threads, int passes) {
  feed work = {.descriptor = open(path, O_RDONLY), .passes = passes};
  CHECK(work.descriptor >= 0 && threads > 0 && threads <= MOST_THREADS, "%s, %d", path, threads);
  pthread_t readers[MOST_THREADS];
  pthread_barrier_init(&work.barrier, NULL, (unsigned)threads + 1);
  for (int i = 0; i < threads; i++)
    CHECK(pthread_create(&readers[i], NULL, read_and_copy, &work) == 0, "thread %d", i);
  double best = INFINITY;
  for (int pass = 0; pass < passes; pass++) {
    work.next_offset = 0;
    pthread_barrier_wait(&work.barrier);
    const double start = clock_now();
    pthread_barrier_wait(&work.barrier);
    best = fmin(best, clock_now() - start);
  }
  for (int i = 0; i < threads; i++)
    pthread_join(readers[i], NULL);
  return best;
}

/* At its best: a whole band of chunks a call, with no conversion. */
static double time_h5dread(const char *path) {
  const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  const hid_t dataset = H5Dopen2(file, "logits", H5P_DEFAULT);
  const hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
  hsize_t shape[H5S_MAX_RANK], band[2];
  CHECK(H5Sget_simple_extent_dims(space, shape, NULL) == 2 &&
            H5Pget_chunk(H5Dget_create_plist(dataset), 2, band) == 2,
        "%s has no chunked matrix", path);
  band[1] = shape[1];
  void *buffer = malloc(band[0] * band[1] * H5Tget_size(type));
  const double start = clock_now();
  for (hsize_t first[2] = {0}; first[0] < shape[0]; first[0] += band[0]) {
    band[0] = (hsize_t)topk_min((int64_t)band[0], (int64_t)(shape[0] - first[0]));
    const hid_t in_memory = H5Screate_simple(2, band, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, first, NULL, band, NULL);
    CHECK(H5Dread(dataset, type, in_memory, space, H5P_DEFAULT, buffer) >= 0, "%s", path);
    H5Sclose(in_memory);
  }
  free(buffer);
  return clock_now() - start;
}

/* Puts up to so many rows of a file's /logits on the device. */
static void *load_matrix(topk_context *context, const char *path, hsize_t most, hsize_t shape[2]) {
  const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  const hid_t dataset = H5Dopen2(file, "logits", H5P_DEFAULT);
  const hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
  CHECK(H5Sget_simple_extent_ndims(space) == 2 && H5Tget_size(type) == 2, "%s has no bf16 matrix",
        path);
  H5Sget_simple_extent_dims(space, shape, NULL);
  shape[0] = shape[0] < most ? shape[0] : most;
  H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 0}, NULL, shape, NULL);
  const int64_t bytes = (int64_t)(2 * shape[0] * shape[1]);
  void *on_host = malloc((size_t)bytes), *on_device;
  CHECK(H5Dread(dataset, type, H5Screate_simple(2, shape, NULL), space, H5P_DEFAULT, on_host) >= 0,
        "%s", path);
  MUST(topk_allocate(context, false, bytes, &on_device));
  MUST(topk_copy_to_device(context, on_device, on_host, bytes));
  free(on_host);
  return on_device;
}

/* Gives the mean of the passes after a first, since a GPU slows down under a long load. */
static double time_linear(const char *inputs, const char *weights, int rows, int k, int passes) {
  topk_context *context = NULL;
  MUST(topk_create(&context, TOPK_DEVICE_AUTO));
  MUST(topk_set_threads(context, 0));
  hsize_t shape[2];
  topk_linear layer = {.type = TOPK_BF16, .rows = rows};
  layer.inputs = load_matrix(context, inputs, (hsize_t)rows, shape);
  layer.depth = (int64_t)shape[1];
  CHECK(shape[0] == (hsize_t)rows, "%s has too few rows", inputs);
  layer.weights = load_matrix(context, weights, INT64_MAX, shape);
  layer.columns = (int64_t)shape[0];
  CHECK(shape[1] == (hsize_t)layer.depth, "the depths differ");
  void *lists;
  MUST(topk_allocate(context, false, (int64_t)rows * k * 12, &lists));
  const topk_output output = {.indices = lists,
                              .probabilities = (int64_t *)lists + (int64_t)rows * k};
  /* It brings the product of two samples back to their own spread. */
  const topk_options options = {.k = k, .temperature = 3 * sqrt((double)layer.depth)};
  MUST(topk_linear_select(context, &layer, &options, &output));
  MUST(topk_synchronize(context));
  const double start = clock_now();
  for (int pass = 0; pass < passes; pass++)
    MUST(topk_linear_select(context, &layer, &options, &output));
  MUST(topk_synchronize(context));
  return (clock_now() - start) / passes;
}

static double time_start(void) {
  topk_context *context = NULL;
  const double start = clock_now();
  MUST(topk_create(&context, TOPK_DEVICE_AUTO));
  const double seconds = clock_now() - start;
  topk_destroy(context);
  return seconds;
}

int main(int count, char **arguments) {
  const bool is_start = count == 2 && strcmp(arguments[1], "start") == 0;
  const bool is_bare = count == 5 && strcmp(arguments[1], "bare") == 0;
  const bool is_linear = count == 7 && strcmp(arguments[1], "linear") == 0;
  CHECK(
      is_start || is_bare || is_linear || (count == 3 && strcmp(arguments[1], "h5dread") == 0),
      "give bare FILE THREADS PASSES, h5dread FILE, linear INPUTS WEIGHTS ROWS K PASSES, or start");
  printf("%.6f\n", is_start    ? time_start()
                   : is_bare   ? time_bare(arguments[2], atoi(arguments[3]), atoi(arguments[4]))
                   : is_linear ? time_linear(arguments[2], arguments[3], atoi(arguments[4]),
                                             atoi(arguments[5]), atoi(arguments[6]))
                               : time_h5dread(arguments[2]));
  return EXIT_SUCCESS;
}
