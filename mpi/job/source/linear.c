#include <stdlib.h>

#include "job/clock.h"
#include "source.h"
#include "topk_linear.h"

typedef struct linear_source {
  job_source base;
  const job_weights *weights;
  topk_reader *reader;
  topk_upload upload; /* for a GPU */
  void *inputs;
  topk_box loaded; /* the tile whose inputs those are */
} linear_source;

static double element_bytes(const job_problem *problem) {
  return (double)topk_type_size(problem->query.type);
}

static int64_t input_bytes(const job_plan *plan) {
  return plan->band_selections * plan->problem->depth * topk_type_size(plan->problem->product_type);
}

static double worker_bytes(const job_plan *plan) {
  return (1 + plan->resources.has_gpu) * (double)input_bytes(plan);
}

/* The library loads its BLAS at the first product, which also checks the factors. */
static bool start_blas(const job_problem *problem, topk_context *context, topk_message *error) {
  const double zero = 0;
  int64_t argmax;
  const topk_linear least = {.inputs = &zero,
                             .weights = &zero,
                             .type = problem->product_type,
                             .rows = 1,
                             .columns = 1,
                             .depth = 1,
                             .alpha = problem->options.alpha,
                             .beta = problem->options.beta,
                             .softcap = problem->options.softcap};
  return topk_linear_select(context, &least, NULL, &(topk_output){.argmax = &argmax}) == TOPK_OK ||
         FAIL(error, "--weights: %s", topk_last_error(context));
}

static bool open_linear(job_source **made, const job_plan *plan, const job_weights *weights,
                        topk_context *context, topk_message *error) {
  linear_source *source = calloc(1, sizeof *source);
  if (!source)
    return OUT_OF_MEMORY(error);
  *source = (linear_source){.base = {.plan = plan, .context = context}, .weights = weights};
  *made = &source->base;
  return topk_reader_open(&source->reader, plan->problem->datasets[DATASET_LOGITS].handle, error) &&
         succeeded(topk_allocate(context, false, input_bytes(plan), &source->inputs), context,
                   error) &&
         (topk_device(context) == TOPK_DEVICE_CPU ||
          succeeded(topk_upload_create(context, input_bytes(plan), &source->upload), context,
                    error)) &&
         start_blas(plan->problem, context, error);
}

static void close_linear(job_source *base) {
  linear_source *source = (linear_source *)base;
  topk_upload_destroy(base->context, &source->upload);
  topk_release(base->context, false, source->inputs);
  topk_reader_close(source->reader);
  free(source);
}

/* A look-up of targets is often followed by the selection from the same tile. */
static bool load_inputs(linear_source *source, const topk_box *tile, topk_message *error) {
  const job_problem *problem = source->base.plan->problem;
  topk_context *context = source->base.context;
  const size_t sides = (size_t)problem->dimensions * sizeof *tile->start;
  if (memcmp(tile->start, source->loaded.start, sides) == 0 &&
      memcmp(tile->count, source->loaded.count, sides) == 0)
    return true;
  const topk_box box = problem_dataset_box(problem, DATASET_LOGITS, tile);
  const int64_t bytes =
      product(box.count, 0, problem->dimensions) * topk_type_size(problem->product_type);
  void *pinned = source->upload.memory;
  if (pinned && !succeeded(topk_upload_wait(context, &source->upload), context, error))
    return false;
  const double start = clock_now();
  bool ok = topk_read_reals(source->reader, &box, problem->product_type,
                            pinned ? pinned : source->inputs, error);
  source->base.read_seconds += clock_now() - start;
  if (ok && pinned)
    ok = succeeded(topk_upload_send(context, &source->upload, 0, bytes, 1, source->inputs, bytes),
                   context, error);
  source->loaded = ok ? *tile : (topk_box){0};
  return ok;
}

/* A tile has all the columns of the rank's weights. */
static topk_linear layer_of(const linear_source *source, const topk_box *tile) {
  const job_problem *problem = source->base.plan->problem;
  return (topk_linear){.inputs = source->inputs,
                       .weights = source->weights->matrix,
                       .type = problem->product_type,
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
  const topk_options options = {.targets = targets};
  return load_inputs(source, tile, error) &&
         succeeded(topk_linear_target_values(base->context, &layer, &options, values),
                   base->context, error);
}

const source_kind LINEAR_SOURCE = {element_bytes, worker_bytes, start_blas, open_linear,
                                   close_linear,  add,          NULL,       look_up};
