#include <stdlib.h>

#include "base/clock.h"
#include "source.h"
#include "staging.h"
#include "sum.h"

enum {
  /* A tile stays in the CPU's cache from its reading until it is used. A GPU's must also outweigh
   * a copy's and a kernel's launch. */
  CPU_TILE_BYTES = 768 << 10,
  GPU_TILE_BYTES = 4 << 20,
  /* A worker notices a signal between tiles, so one must not take longer than reading this. */
  MAX_TILE_COST = 32 << 20,
  /* Shorter reads waste their time in the system call, and finding a chunk costs as much. */
  MIN_READ_BYTES = 16 << 10
};

typedef struct target_place {
  int64_t chunk;
  int64_t row;
} target_place;

typedef struct file_source {
  job_source base;
  topk_reader *logits;
  topk_reader *bias;
  job_staging staging;
  void *sum_room;
  int64_t *column_ids;
  target_place *places;
} file_source;

static int64_t sum_size(const job_problem *problem) {
  return problem->options.sums_partials ? sum_bytes_per_element(problem) : 0;
}

/* Where the axis has several dimensions, a tile of whole chunks need not be consecutive columns. */
static bool has_column_ids(const job_problem *problem) {
  return problem->options.axis_dimensions > 1 && logits_of(problem)->is_chunked;
}

/* A filtered chunk is read whole. Of plain bytes, a grain has just enough for long reads. */
static void choose_grain(const job_problem *problem, source_cuts *cuts) {
  const topk_description *about = logits_of(problem);
  for (int d = 0; d < problem->dimensions; d++)
    cuts->grain[d] = about->is_chunked        ? topk_min(problem->chunk[d], problem->shape[d])
                     : d >= problem->end_axis ? problem->shape[d]
                                              : 1;
  if (!cuts->is_filtered)
    shape_limit(problem->dimensions, cuts->grain, MIN_READ_BYTES / about->stored_size);
}

static bool describe(const job_problem *problem, const job_resources *resources, source_cuts *cuts,
                     topk_message *error) {
  (void)error;
  const topk_description *about = logits_of(problem);
  const int64_t size = topk_type_size(problem->type);
  const int64_t group = problem->options.sums_partials ? sum_group(problem) : 1;
  const int64_t chunk = product(about->chunk, 0, about->dimensions);
  *cuts = (source_cuts){
      .is_filtered = about->chunk_bytes > 0,
      /* A sum would need every partial's chunk decoded at once. */
      .shares_chunks = about->chunk_bytes > 0 && group == problem->partitions,
      .most_workers = resources->threads,
      .element_bytes = (double)(staging_buffers(resources->has_gpu) * size + sum_size(problem) +
                                (has_column_ids(problem) ? 8 : 0) +
                                about->marks_gaps * group * about->stored_size),
      .row_bytes = problem->options.targets ? sizeof(target_place) : 0,
      .element_cost = (double)problem->partitions *
                      (about->stored_size + about->is_chunked * MIN_READ_BYTES / (double)chunk)};
  const double best = resources->has_gpu ? GPU_TILE_BYTES : CPU_TILE_BYTES;
  cuts->tile_bytes =
      fmin(best / (double)size, MAX_TILE_COST / cuts->element_cost) * cuts->element_bytes;
  choose_grain(problem, cuts);
  return true;
}

static bool open_file(job_source **made, const job_plan *plan, const job_weights *weights,
                      topk_context *context, topk_message *error) {
  (void)weights;
  const job_problem *problem = plan->problem;
  const int64_t elements = plan->band_rows * plan->tile_columns;
  topk_dataset *bias = problem->datasets[DATASET_BIAS].handle;
  file_source *source = malloc(sizeof *source);
  if (!source)
    return OUT_OF_MEMORY(error);
  *source = (file_source){
      .base = {.plan = plan, .context = context},
      .sum_room = malloc((size_t)(elements * sum_size(problem)) + 1),
      .column_ids = calloc((size_t)(has_column_ids(problem) * plan->tile_columns) + 1, 8),
      .places = calloc((size_t)(plan->looks_up * plan->band_rows) + 1, sizeof(target_place))};
  *made = &source->base;
  return ((source->sum_room && source->column_ids && source->places) || OUT_OF_MEMORY(error)) &&
         topk_reader_open(&source->logits, problem->datasets[DATASET_LOGITS].handle, error) &&
         (!bias || topk_reader_open(&source->bias, bias, error)) &&
         staging_open(&source->staging, context, elements * topk_type_size(problem->type), error);
}

static void close_file(job_source *base) {
  file_source *source = (file_source *)base;
  staging_close(&source->staging);
  topk_reader_close(source->bias);
  topk_reader_close(source->logits);
  free(source->places);
  free(source->column_ids);
  free(source->sum_room);
  free(source);
}

/* Makes a dense box of x in host memory. */
static bool read_x(file_source *source, const topk_box *box, void *x, topk_message *error) {
  const job_problem *problem = source->base.plan->problem;
  const double start = clock_now();
  const bool ok =
      problem->options.sums_partials
          ? sum_read(problem, source->logits, source->bias, box, source->sum_room, x, error)
          : topk_read_reals(source->logits, box, problem->type, x, error);
  source->base.read_seconds += clock_now() - start;
  return ok;
}

/* Tells the library which columns a tile has. */
static void place_tile(const job_problem *problem, const topk_box *tile, int64_t *ids,
                       topk_input *piece) {
  const int first = problem->first_axis, axes = problem->end_axis - first;
  const size_t bytes = (size_t)axes * sizeof *tile->count;
  topk_box axis = {0}, part = {0};
  memcpy(axis.count, problem->shape + first, bytes);
  memcpy(part.start, tile->start + first, bytes);
  memcpy(part.count, tile->count + first, bytes);
  const box_runs runs = box_runs_of(axes, &axis, &part);
  if (runs.count == 1) {
    piece->first_column = box_run_offset(&runs, 0);
    return;
  }
  piece->column_ids = ids;
  for (int64_t run = 0; run < runs.count; run++)
    for (int64_t column = box_run_offset(&runs, run), end = column + runs.length; column < end;)
      *ids++ = column++;
}

static bool add(job_source *base, const topk_box *tile, topk_partial *partial,
                topk_message *error) {
  file_source *source = (file_source *)base;
  const job_problem *problem = base->plan->problem;
  const box_sides sides = problem_sides(problem, tile);
  topk_input piece = {.data = source->staging.on_device,
                      .type = problem->type,
                      .rows = sides.outer,
                      .columns = sides.columns,
                      .inner = sides.inner};
  /* The NaNs that a look-up has met will come again in their tiles. */
  topk_take_masked_nans(source->logits);
  void *x;
  if (!staging_take(&source->staging, &x, error) || !read_x(source, tile, x, error) ||
      !staging_send(&source->staging, sides.rows * sides.columns * topk_type_size(problem->type),
                    error))
    return false;
  base->masked_nans += topk_take_masked_nans(source->logits);
  place_tile(problem, tile, source->column_ids, &piece);
  return succeeded(topk_partial_add(partial, &piece), base->context, error);
}

/* Gives the element of x that is a row's target, and returns whether the tile has it. */
static bool locate(const job_problem *problem, const topk_box *tile, int64_t row, int64_t target,
                   topk_box *element) {
  target -= problem->options.first_column;
  for (int d = problem->dimensions - 1; d >= 0; d--) {
    int64_t *offset = is_axis(problem, d) ? &target : &row;
    const topk_box *box = is_axis(problem, d) ? &problem->region : tile;
    element->start[d] = box->start[d] + *offset % box->count[d];
    element->count[d] = 1;
    *offset /= box->count[d];
    if (element->start[d] < tile->start[d] || element->start[d] >= tile->start[d] + tile->count[d])
      return false;
  }
  return true;
}

static int by_chunk(const void *a, const void *b) {
  const int64_t left = ((const target_place *)a)->chunk, right = ((const target_place *)b)->chunk;
  return (left > right) - (left < right);
}

/* In the order of their chunks, single elements decode each chunk once. That fails for a sum, whose
 * every element is in many chunks, so there the whole tile is made. */
static bool look_up(job_source *base, const topk_box *tile, const int64_t *targets, void *values,
                    topk_message *error) {
  file_source *source = (file_source *)base;
  const job_problem *problem = base->plan->problem;
  const box_grid chunks = grid_of(problem->dimensions, tile, problem->chunk);
  target_place *places = source->places;
  topk_box element = {0};
  int64_t count = 0;
  for (int64_t row = 0, rows = problem_sides(problem, tile).rows; row < rows; row++)
    if (targets[row] >= 0 && locate(problem, tile, row, targets[row], &element))
      places[count++] = (target_place){grid_box_at(&chunks, element.start), row};
  qsort(places, (size_t)count, sizeof *places, by_chunk);
  const bool reads_tile = base->plan->cuts.is_filtered && !base->plan->cuts.shares_chunks;
  void *x = NULL;
  if (count > 0 && (!staging_take(&source->staging, &x, error) ||
                    (reads_tile && !read_x(source, tile, x, error))))
    return false;
  for (const target_place *place = places; place < places + count; place++) {
    locate(problem, tile, place->row, targets[place->row], &element);
    if (!reads_tile && !read_x(source, &element, x, error))
      return false;
    const int64_t at = reads_tile ? box_offset(problem->dimensions, tile, element.start) : 0;
    topk_store(values, topk_real_type(problem->type), place->row, topk_load(x, problem->type, at));
  }
  return true;
}

const source_kind FILE_SOURCE = {NULL, describe, open_file, close_file, add, look_up};
