#include <stdlib.h>

#include "job/clock.h"
#include "job/plan.h"
#include "source.h"

/* What is read at a time for a GPU. It stays in the CPU's cache until it is copied. */
enum { READ_BYTES = 4 << 20, ALIGNMENT = 256 };

enum { MAX_WORKERS_TO_MMAP = 4 };

/* The buffers on a context's device in which stored elements become x. */
typedef struct decoder {
  topk_context *context;
  char *stored; /* the others follow it */
  char *decoded;
  char *sum;
} decoder;

typedef struct target_place {
  int64_t chunk;
  int64_t selection;
} target_place;

typedef struct file_source {
  job_source base;
  topk_reader *logits;
  topk_reader *bias;
  decoder tile;
  decoder target; /* of one element, on the CPU, which gives the same bits as a GPU */
  topk_upload uploads[2];
  int next_upload;
  void *host; /* serves in turn for a tile's bias, its column ids and its targets' places */
} file_source;

static bool has_bias(const job_problem *problem) { return problem->datasets[DATASET_BIAS].handle; }

static int64_t stored_size(const job_problem *problem) {
  return problem->partitions * logits_of(problem)->encoding.size;
}

static int64_t decoded_size(const job_problem *problem) {
  const topk_description *about = logits_of(problem);
  return about->needs_decoding * problem->partitions * topk_type_size(about->encoding.decoded_type);
}

static int64_t sum_size(const job_problem *problem) {
  return problem->options.sums_partials * topk_type_size(problem->query.type);
}

/* Where the axis has several dimensions, a tile of whole chunks need not be consecutive columns. */
static int64_t host_size(const job_problem *problem) {
  const bool has_ids = problem->options.axis_dimensions > 1 && logits_of(problem)->is_chunked;
  return has_bias(problem) || has_ids ? 8 : 0;
}

static double element_bytes(const job_problem *problem) {
  return (double)(stored_size(problem) + decoded_size(problem) + sum_size(problem) +
                  host_size(problem));
}

static int64_t tile_elements(const job_plan *plan) {
  return plan->band_selections *
         (plan->shares_tiles ? plan->origin.cell[plan->problem->first_axis] : plan->tile_columns);
}

static int64_t place_bytes(const job_plan *plan) {
  return plan->looks_up * plan->band_selections * (int64_t)sizeof(target_place);
}

/* A read has all that a tile has of a chunk. */
static int64_t upload_bytes(const job_plan *plan) {
  const topk_description *about = logits_of(plan->problem);
  return topk_min(topk_max(topk_min(READ_BYTES, plan->tile_bytes / 2),
                           product(about->chunk, 0, about->dimensions) * about->encoding.size),
                  tile_elements(plan) * stored_size(plan->problem));
}

static double worker_bytes(const job_plan *plan) {
  return (double)tile_elements(plan) * element_bytes(plan->problem) + (double)place_bytes(plan) +
         plan->looks_up * element_bytes(plan->problem) +
         plan->resources.has_gpu * 2 * (double)upload_bytes(plan);
}

static bool open_decoder(decoder *it, const job_problem *problem, int64_t elements,
                         topk_message *error) {
  const int64_t stored = topk_ceil_div(elements * stored_size(problem), ALIGNMENT) * ALIGNMENT;
  const int64_t decoded = topk_ceil_div(elements * decoded_size(problem), ALIGNMENT) * ALIGNMENT;
  void *memory;
  if (!succeeded(topk_allocate(it->context, false, stored + decoded + elements * sum_size(problem),
                               &memory),
                 it->context, error))
    return false;
  *it = (decoder){it->context, memory, (char *)memory + stored, (char *)memory + stored + decoded};
  return true;
}

static bool open_file(job_source **made, const job_plan *plan, const job_weights *weights,
                      topk_context *context, topk_message *error) {
  (void)weights;
  const job_problem *problem = plan->problem;
  file_source *source = calloc(1, sizeof *source);
  if (!source)
    return OUT_OF_MEMORY(error);
  *source = (file_source){.base = {.plan = plan, .context = context}, .tile.context = context};
  *made = &source->base;
  source->host =
      malloc((size_t)topk_max(tile_elements(plan) * host_size(problem), place_bytes(plan)) + 1);
  if (!source->host)
    return OUT_OF_MEMORY(error);
  for (int i = 0; i < 2 && topk_device(context) != TOPK_DEVICE_CPU; i++)
    if (!succeeded(topk_upload_create(context, upload_bytes(plan), &source->uploads[i]), context,
                   error))
      return false;
  if (!topk_reader_open(&source->logits, problem->datasets[DATASET_LOGITS].handle, error))
    return false;
  if (plan->workers <= MAX_WORKERS_TO_MMAP)
    topk_reader_allow_mmap(source->logits);
  return (!has_bias(problem) ||
          topk_reader_open(&source->bias, problem->datasets[DATASET_BIAS].handle, error)) &&
         open_decoder(&source->tile, problem, tile_elements(plan), error) &&
         (!plan->looks_up ||
          (succeeded(topk_create(&source->target.context, TOPK_DEVICE_CPU), NULL, error) &&
           open_decoder(&source->target, problem, 1, error)));
}

static void close_file(job_source *base) {
  file_source *source = (file_source *)base;
  topk_release(source->target.context, false, source->target.stored);
  topk_destroy(source->target.context);
  topk_release(base->context, false, source->tile.stored);
  for (int i = 0; i < 2; i++)
    topk_upload_destroy(base->context, &source->uploads[i]);
  topk_reader_close(source->bias);
  topk_reader_close(source->logits);
  free(source->host);
  free(source);
}

static bool read_logits(file_source *source, const topk_box *box, void *to, topk_message *error) {
  const double start = clock_now();
  const bool ok = topk_read_stored(source->logits, box, to, NULL, error);
  source->base.read_seconds += clock_now() - start;
  return ok;
}

/* Reads into one pinned buffer while the other is copied to its place on the GPU. */
static bool upload_logits(file_source *source, const topk_overlap *overlap, char *to,
                          topk_message *error) {
  const topk_box *box = &overlap->box;
  const topk_description *about = logits_of(source->base.plan->problem);
  topk_context *context = source->base.context;
  const cell_grid chunks = grid_of(about->dimensions, box, about->chunk);
  const int64_t size = overlap->segment->encoding.size;
  const int64_t fitting =
      upload_bytes(source->base.plan) / size / grid_cell_size(&chunks, 0, about->dimensions);
  for (int64_t chunk = 0; chunk < chunks.cells;) {
    topk_box part;
    chunk += grid_take(&chunks, chunk, fitting, &part);
    const topk_upload *upload = &source->uploads[source->next_upload ^= 1];
    if (!succeeded(topk_upload_wait(context, upload), context, error) ||
        !read_logits(source, &part, upload->memory, error))
      return false;
    const box_runs runs = box_runs_of(about->dimensions, box, &part);
    const int64_t width = runs.length * size, height = runs.evenly_spaced;
    const int64_t pitch =
        height > 1 ? (box_run_offset(&runs, 1) - box_run_offset(&runs, 0)) * size : width;
    for (int64_t run = 0; run < runs.count; run += height)
      if (!succeeded(topk_upload_send(context, upload, run * width, width, height,
                                      to + box_run_offset(&runs, run) * size, pitch),
                     context, error))
        return false;
  }
  return true;
}

/* Sets the sum's C, and cuts the sum into rows if C is one row. */
static bool read_bias(file_source *source, const topk_box *box, char *bias, topk_splitk *sum,
                      topk_message *error) {
  const job_problem *problem = source->base.plan->problem;
  const topk_box stored = problem_dataset_box(problem, DATASET_BIAS, box);
  sum->c = bias;
  if (!topk_read_reals(source->bias, &stored, problem->query.type, bias, error))
    return false;
  if (problem->bias_is_row) {
    const int last = problem->end_axis - 1;
    const int64_t size = sum_size(problem), inner = problem_sides(problem, box).inner;
    sum->c_is_row = true;
    sum->rows = product(box->count, 0, last);
    sum->columns = box->count[last] * inner;
    for (int64_t at = sum->columns - 1; inner > 1 && at > 0; at--)
      memcpy(bias + at * size, bias + at / inner * size, (size_t)size);
  }
  return true;
}

/* Each input's part is decoded with its own packing. */
static bool read_and_decode(file_source *source, const decoder *with, const topk_box *box,
                            topk_message *error) {
  const topk_description *about = logits_of(source->base.plan->problem);
  topk_context *context = with->context;
  for (topk_overlap overlap = {0}; topk_next_overlap(about, box, &overlap);) {
    char *stored = with->stored + overlap.first * about->encoding.size;
    if (!(topk_device(context) == TOPK_DEVICE_CPU ? read_logits(source, &overlap.box, stored, error)
                                                  : upload_logits(source, &overlap, stored, error)))
      return false;
    if (about->needs_decoding &&
        !succeeded(topk_decode(context, &overlap.segment->encoding, overlap.count, stored,
                               with->decoded +
                                   overlap.first * topk_type_size(about->encoding.decoded_type)),
                   context, error))
      return false;
  }
  return true;
}

/* X is dense, in the query's type, and valid for work that is queued before the next load. */
static bool load(file_source *source, const decoder *with, const topk_box *box, void *bias,
                 const void **x, topk_message *error) {
  const job_problem *problem = source->base.plan->problem;
  const topk_description *about = logits_of(problem);
  const topk_box stored = problem_dataset_box(problem, DATASET_LOGITS, box);
  const int64_t elements = product(box->count, 0, problem->dimensions);
  topk_context *context = with->context;
  if (!read_and_decode(source, with, &stored, error))
    return false;
  *x = about->needs_decoding ? with->decoded : with->stored;
  if (!problem->options.sums_partials)
    return true;
  topk_splitk sum = {.partials = *x,
                     .type = about->encoding.decoded_type,
                     .partitions = problem->partitions,
                     .rows = 1,
                     .columns = elements,
                     .d = with->sum};
  *x = sum.d;
  return (!has_bias(problem) || read_bias(source, box, bias, &sum, error)) &&
         succeeded(topk_reduce_splitk(context, &sum, problem->options.alpha,
                                      has_bias(problem) ? problem->options.beta : 0),
                   context, error);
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
  topk_input piece = {.type = problem->query.type,
                      .rows = sides.rows,
                      .columns = sides.columns,
                      .inner = sides.inner};
  if (!load(source, &source->tile, tile, source->host, &piece.data, error))
    return false;
  place_tile(problem, tile, source->host, &piece);
  return succeeded(topk_partial_add(partial, &piece), base->context, error);
}

static bool fill(job_source *base, const topk_box *box, void *to, topk_message *error) {
  file_source *source = (file_source *)base;
  const job_problem *problem = base->plan->problem;
  const int64_t bytes =
      product(box->count, 0, problem->dimensions) * topk_type_size(problem->query.type);
  const void *x;
  return load(source, &source->tile, box, source->host, &x, error) &&
         succeeded(topk_copy_to_device(base->context, to, x, bytes), base->context, error);
}

/* Gives the element of x that is a selection's target, and returns whether the tile has it. */
static bool locate(const job_problem *problem, const topk_box *tile, int64_t selection,
                   int64_t target, topk_box *element) {
  target -= problem->options.first_column;
  for (int d = problem->dimensions - 1; d >= 0; d--) {
    int64_t *offset = is_axis(problem, d) ? &target : &selection;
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

static bool look_up(job_source *base, const topk_box *tile, const int64_t *targets, void *values,
                    topk_message *error) {
  file_source *source = (file_source *)base;
  const job_problem *problem = base->plan->problem;
  const cell_grid chunks = grid_of(problem->dimensions, tile, problem->chunk);
  const int64_t selections = problem_sides(problem, tile).selections;
  target_place *places = source->host;
  topk_box element = {0};
  int64_t count = 0;
  for (int64_t at = 0; at < selections; at++)
    if (targets[at] >= 0 && locate(problem, tile, at, targets[at], &element))
      places[count++] = (target_place){grid_cell_at(&chunks, element.start), at};
  /* In this order, each chunk is decoded once. */
  qsort(places, (size_t)count, sizeof *places, by_chunk);
  for (const target_place *place = places; place < places + count; place++) {
    const void *x;
    double bias;
    locate(problem, tile, place->selection, targets[place->selection], &element);
    if (!load(source, &source->target, &element, &bias, &x, error))
      return false;
    topk_put_real(&problem->query, values, place->selection, topk_load(x, problem->query.type, 0));
  }
  return true;
}

const source_kind FILE_SOURCE = {element_bytes, worker_bytes, NULL, open_file,
                                 close_file,    add,          fill, look_up};
