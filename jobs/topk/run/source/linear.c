#include <stdlib.h>

#include "base/clock.h"
#include "source.h"
#include "staging.h"
#include "topk_linear.h"

enum {
  /* Each band reads all the weights. With so many rows, the GEMM takes far longer than that. */
  GPU_BAND_ROWS = 4096,
  CPU_BAND_ROWS = 512,
  /* A band may have this part of them, so that more workers have one. */
  GRAINS_PER_BAND = 4,
  /* The workers take turns on a GPU, and these few keep it fed with plain bytes. */
  GPU_WORKERS = 3
};

typedef struct linear_source {
  job_source base;
  const job_weights *weights;
  topk_reader *reader;
  job_staging inputs;
  topk_box loaded; /* the tile whose inputs are on the device */
} linear_source;

static int64_t input_bytes(const job_problem *problem, int64_t rows) {
  return rows * problem->depth * topk_type_size(problem->gemm_type);
}

/* The library loads its BLAS at the first GEMM, which also checks the factors. */
static bool start_blas(const job_problem *problem, topk_context *context, topk_message *error) {
  const double zero = 0;
  int64_t argmax;
  const topk_linear least = {.inputs = &zero,
                             .weights = &zero,
                             .type = problem->gemm_type,
                             .rows = 1,
                             .columns = 1,
                             .depth = 1,
                             .alpha = problem->options.alpha,
                             .beta = problem->options.beta,
                             .softcap = problem->options.softcap};
  return topk_linear_select(context, &least, NULL, &(topk_output){.argmax = &argmax}) == TOPK_OK ||
         FAIL(error, "--weights: %s", topk_last_error(context));
}

/* Elements of x take no memory here, so a tile has all the columns of the rank's weights. */
static bool describe(const job_problem *problem, const job_resources *resources, source_cuts *cuts,
                     topk_message *error) {
  const topk_description *about = logits_of(problem);
  const bool is_filtered = about->chunk_bytes > 0;
  const int64_t rows = resources->has_gpu ? GPU_BAND_ROWS : CPU_BAND_ROWS;
  *cuts = (source_cuts){.is_filtered = is_filtered,
                        .most_workers = resources->has_gpu && !is_filtered
                                            ? (int)topk_min(resources->threads, GPU_WORKERS)
                                            : resources->threads,
                        .row_bytes =
                            (double)(input_bytes(problem, staging_buffers(resources->has_gpu)) +
                                     about->marks_gaps * problem->depth * about->stored_size),
                        .element_cost = (double)topk_type_size(problem->type)};
  cuts->tile_bytes = (double)rows * (cuts->row_bytes + (double)problem->record_bytes);
  for (int d = 0; d < problem->dimensions; d++)
    cuts->grain[d] = is_axis(problem, d) ? 1 : is_filtered ? problem->chunk[d] : problem->shape[d];
  if (!is_filtered)
    shape_limit(problem->dimensions, cuts->grain, rows / GRAINS_PER_BAND);
  return weights_choose_split(problem, resources, &cuts->split, error);
}

static bool open_linear(job_source **made, const job_plan *plan, const job_weights *weights,
                        topk_context *context, topk_message *error) {
  const job_problem *problem = plan->problem;
  linear_source *source = malloc(sizeof *source);
  if (!source)
    return OUT_OF_MEMORY(error);
  *source = (linear_source){.base = {.plan = plan, .context = context}, .weights = weights};
  *made = &source->base;
  return topk_reader_open(&source->reader, problem->datasets[DATASET_LOGITS].handle, error) &&
         staging_open(&source->inputs, context, input_bytes(problem, plan->band_rows), error) &&
         start_blas(problem, context, error);
}

static void close_linear(job_source *base) {
  linear_source *source = (linear_source *)base;
  staging_close(&source->inputs);
  topk_reader_close(source->reader);
  free(source);
}

/* A look-up of targets is often followed by the selection from the same tile. */
static bool load_inputs(linear_source *source, const topk_box *tile, topk_message *error) {
  const job_problem *problem = source->base.plan->problem;
  const size_t sides = (size_t)problem->dimensions * sizeof *tile->start;
  if (memcmp(tile->start, source->loaded.start, sides) == 0 &&
      memcmp(tile->count, source->loaded.count, sides) == 0)
    return true;
  const topk_box box = problem_dataset_box(problem, DATASET_LOGITS, tile);
  void *inputs;
  if (!staging_take(&source->inputs, &inputs, error))
    return false;
  const double start = clock_now();
  bool ok = topk_read_reals(source->reader, &box, problem->gemm_type, inputs, error);
  source->base.read_seconds += clock_now() - start;
  ok = ok && staging_send(&source->inputs, input_bytes(problem, problem_sides(problem, tile).rows),
                          error);
  source->loaded = ok ? *tile : (topk_box){0};
  return ok;
}

static topk_linear layer_of(const linear_source *source, const topk_box *tile) {
  const job_problem *problem = source->base.plan->problem;
  return (topk_linear){.inputs = source->inputs.on_device,
                       .weights = source->weights->matrix,
                       .type = problem->gemm_type,
                       .rows = problem_sides(problem, tile).rows,
                       .columns = tile->count[problem->first_axis],
                       .depth = problem->depth,
                       .first_column = tile->start[problem->first_axis],
                       .bias = source->weights->bias,
                       .alpha = problem->options.alpha,
                       .beta = problem->options.beta,
                       .softcap = problem->options.softcap};
}

static bool add(job_source *base, const topk_box *tile, topk_partial *partial,
                topk_message *error) {
  linear_source *source = (linear_source *)base;
  const topk_linear layer = layer_of(source, tile);
  return load_inputs(source, tile, error) &&
         succeeded(topk_linear_add(partial, &layer), base->context, error);
}

/* The library writes 0 for the targets of other ranks, which is what those values already are. */
static bool look_up(job_source *base, const topk_box *tile, const int64_t *targets, void *values,
                    topk_message *error) {
  linear_source *source = (linear_source *)base;
  const topk_linear layer = layer_of(source, tile);
  topk_options options = problem_selection(base->plan->problem);
  options.targets = targets;
  return load_inputs(source, tile, error) &&
         succeeded(topk_linear_target_values(base->context, &layer, &options, values),
                   base->context, error);
}

const source_kind LINEAR_SOURCE = {start_blas, describe, open_linear, close_linear, add, look_up};
