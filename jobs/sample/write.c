#include "write.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/runs.h"
#include "core/context.h"
#include "hdf5/filters.h"
#include "values.h"

enum { BLOCK_BYTES = 1 << 20, MOST_THREADS = 32, BUFFER_BUDGET = 256 << 20 };

typedef struct work {
  const topk_sample_layout *layout;
  topk_sample_file *file;
  sample_values values;
  int64_t block; /* It counts elements. */
  int64_t blocks;
  int64_t buffer_bytes;
  atomic_llong next;
  atomic_bool has_failed;
  topk_message error; /* This is the first error. */
} work;

static bool put_block(const work *job, int64_t number, void *data, topk_message *error) {
  const int64_t first = number * job->block;
  const int64_t count =
      topk_min(job->block, topk_product(job->layout->dimensions, job->layout->shape) - first);
  sample_fill(&job->values, first, count, data);
  return topk_sample_put_logits(job->file, first, count, data, error);
}

static void fill_runs(const work *job, const topk_runs *runs, int levels, int64_t from, char *to) {
  const int size = job->layout->format->size;
  if (levels == 0) {
    sample_fill(&job->values, from / size, runs->bytes / size, to);
    return;
  }
  const struct topk_level top = runs->level[levels - 1];
  for (int64_t i = 0; i < top.count; i++)
    fill_runs(job, runs, levels - 1, from + i * top.from_step, to + i * top.to_step);
}

static bool put_chunk(const work *job, int64_t number, char *data, topk_message *error) {
  const topk_sample_layout *layout = job->layout;
  const int size = layout->format->size;
  topk_box box;
  for (int d = layout->dimensions - 1; d >= 0; d--) {
    const int64_t across = topk_ceil_div(layout->shape[d], layout->chunk[d]);
    box.start[d] = number % across * layout->chunk[d];
    box.count[d] = topk_min(layout->chunk[d], layout->shape[d] - box.start[d]);
    number /= across;
  }
  const topk_runs runs =
      topk_plan_runs(layout->dimensions, size, box.count, layout->shape, layout->chunk);
  memset(data, 0, (size_t)(job->block * size));
  fill_runs(job, &runs, runs.levels,
            topk_flat_index(layout->dimensions, layout->shape, box.start) * size, data);
  return topk_sample_put_chunk(job->file, box.start, data, data + job->buffer_bytes, error);
}

static void *put_blocks(void *shared) {
  work *job = shared;
  topk_message error = {"out of memory"};
  char *data = malloc(2 * (size_t)job->buffer_bytes);
  bool is_sound = data != NULL;
  for (int64_t number; is_sound && !job->has_failed && (number = job->next++) < job->blocks;)
    is_sound = job->layout->is_chunked ? put_chunk(job, number, data, &error)
                                       : put_block(job, number, data, &error);
  if (!is_sound && !atomic_exchange(&job->has_failed, true))
    job->error = error;
  free(data);
  return NULL;
}

static bool put_logits(work *job) {
  const topk_sample_layout *layout = job->layout;
  job->block = BLOCK_BYTES / layout->format->size;
  job->blocks = topk_ceil_div(topk_product(layout->dimensions, layout->shape), job->block);
  if (layout->is_chunked) {
    job->block = topk_product(layout->dimensions, layout->chunk);
    job->blocks = topk_chunk_count(layout->dimensions, layout->shape, layout->chunk);
  }
  job->buffer_bytes = topk_filter_buffer_bytes(job->block * layout->format->size);
  const topk_cores cores = topk_usable_cores();
  const int64_t threads = topk_min(topk_min(topk_max(topk_count_cores(&cores), 1), MOST_THREADS),
                                   BUFFER_BUDGET / (2 * job->buffer_bytes));
  pthread_t helpers[MOST_THREADS];
  int started = 0;
  while (started + 1 < threads && pthread_create(&helpers[started], NULL, put_blocks, job) == 0)
    started++;
  put_blocks(job);
  while (started > 0)
    pthread_join(helpers[--started], NULL);
  return !job->has_failed;
}

static bool put_labels(work *job) {
  enum { BATCH = 4096 };
  int64_t labels[BATCH];
  const int64_t rows = topk_product(job->layout->dimensions - 1, job->layout->shape);
  for (int64_t first = 0; first < rows; first += BATCH) {
    const int64_t count = topk_min(BATCH, rows - first);
    for (int64_t i = 0; i < count; i++)
      labels[i] = sample_label(&job->values, first + i);
    if (!topk_sample_put_labels(job->file, first, count, labels, &job->error))
      return false;
  }
  return true;
}

bool sample_write(const char *path, const topk_sample_layout *layout, uint64_t seed,
                  topk_message *error) {
  work *job = calloc(1, sizeof *job);
  if (!job)
    return TOPK_COMPLAIN(error, "out of memory");
  job->layout = layout;
  sample_prepare(&job->values, layout->format, seed, layout->shape[layout->dimensions - 1],
                 layout->has_labels);
  const bool is_written = topk_sample_create(&job->file, path, layout, &job->error) &&
                          put_logits(job) && (!layout->has_labels || put_labels(job));
  const bool is_closed = topk_sample_close(job->file, error);
  if (!is_written)
    *error = job->error;
  free(job);
  return is_written && is_closed;
}
