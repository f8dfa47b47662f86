#include "loader.h"

#include "clock.h"

bool loader_open(job_loader *loader, const job_plan *plan, const job_device *device,
                 topk_reader *const *readers, const buffer_sizes *sizes, job_fault *fault) {
  *loader = (job_loader){.plan = plan, .readers = readers, .next_block = BUFFER_BLOCK};
  if (!device_open_context(device, &loader->context, fault))
    return false;
  topk_context *context = loader->context;
  topk_status status = buffers_allocate(&loader->buffers, context, sizes);
  for (int id = BUFFER_BLOCK; id < BUFFER_COUNT && status == TOPK_OK; id++)
    if (sizes->of[id])
      status = context->backend->create_event(context, &loader->copied[id]);
  return succeeded(status, context, fault);
}

void loader_close(job_loader *loader) {
  topk_context *context = loader->context;
  if (!context)
    return;
  context->backend->synchronize(context);
  for (int id = BUFFER_BLOCK; id < BUFFER_COUNT; id++)
    context->backend->destroy_event(context, loader->copied[id]);
  buffers_release(&loader->buffers, context);
  topk_destroy(context);
}

bool loader_reclaim(job_loader *loader, buffer_id pinned, job_fault *fault) {
  topk_context *context = loader->context;
  return succeeded(context->backend->wait(context, loader->copied[pinned]), context, fault);
}

bool loader_upload(job_loader *loader, buffer_id pinned, buffer_id twin, int64_t bytes,
                   const void **uploaded, job_fault *fault) {
  topk_context *context = loader->context;
  void *const *buffers = loader->buffers.of;
  *uploaded = buffers[context->backend->is_remote ? twin : pinned];
  return !context->backend->is_remote ||
         (succeeded(topk_copy_bytes(context, buffers[twin], buffers[pinned], bytes), context,
                    fault) &&
          succeeded(context->backend->record(context, loader->copied[pinned]), context, fault));
}

static bool read_logits(job_loader *loader, const topk_box *box, buffer_id to, job_fault *fault) {
  const double start = clock_now();
  const bool ok = topk_read_stored(loader->readers[SOURCE_LOGITS], box, loader->buffers.of[to],
                                   NULL, &fault->message);
  loader->read_seconds += clock_now() - start;
  return ok;
}

/* Queues the copy of a dense block to its place in the stored box. */
static topk_status place_block(job_loader *loader, const box_runs *runs, int64_t size,
                               buffer_id block) {
  topk_context *context = loader->context;
  const int64_t width = runs->length * size;
  const int64_t height = runs->evenly_spaced;
  const int64_t pitch =
      height > 1 ? (box_run_offset(runs, 1) - box_run_offset(runs, 0)) * size : width;
  for (int64_t run = 0; run < runs->count; run += height) {
    const topk_copy copy = {.to = (char *)loader->buffers.of[BUFFER_STORED] +
                                  box_run_offset(runs, run) * size,
                            .to_pitch = pitch,
                            .from = (char *)loader->buffers.of[block] + run * width,
                            .from_pitch = width,
                            .width = width,
                            .height = height};
    TOPK_TRY(context->backend->copy(context, &copy));
  }
  return context->backend->record(context, loader->copied[block]);
}

/* One block is read while the other is copied. */
static bool stream_logits(job_loader *loader, const topk_box *box, job_fault *fault) {
  const topk_description *about = loader->plan->problem->sources[SOURCE_LOGITS].about;
  const cell_grid chunks = grid_of(about->dimensions, box, about->chunk);
  for (int64_t chunk = 0; chunk < chunks.cells;) {
    topk_box part;
    chunk += grid_take(&chunks, chunk, loader->plan->block_chunks, &part);
    const box_runs runs = box_runs_of(about->dimensions, box, &part);
    const buffer_id block = loader->next_block;
    if (!loader_reclaim(loader, block, fault) || !read_logits(loader, &part, block, fault) ||
        !succeeded(place_block(loader, &runs, about->encoding.size, block), loader->context, fault))
      return false;
    if (loader->buffers.of[BUFFER_OTHER_BLOCK])
      loader->next_block = block == BUFFER_BLOCK ? BUFFER_OTHER_BLOCK : BUFFER_BLOCK;
  }
  return true;
}

/* Repeats each of a row's elements `inner` times, in place. */
static void stretch(char *row, int64_t length, int64_t inner, int64_t size) {
  for (int64_t at = length * inner - 1; inner > 1 && at > 0; at--)
    memcpy(row + at * size, row + at / inner * size, (size_t)size);
}

/* Sets the sum's C, and cuts the sum into rows if C is one row. */
static bool load_bias(job_loader *loader, const topk_box *box, topk_splitk *sum, job_fault *fault) {
  const job_problem *problem = loader->plan->problem;
  const topk_box source = problem_source_box(problem, SOURCE_BIAS, box);
  const int64_t size = topk_type_size(problem->query.type);
  void *bias = loader->buffers.of[BUFFER_HOST_BIAS];
  if (!loader_reclaim(loader, BUFFER_HOST_BIAS, fault))
    return false;
  const double start = clock_now();
  if (!topk_read_reals(loader->readers[SOURCE_BIAS], &source, problem->query.type, bias,
                       &fault->message))
    return false;
  loader->read_seconds += clock_now() - start;
  if (problem->bias_is_row) {
    const int along = problem->end_axis - 1;
    sum->c_is_row = true;
    sum->rows = product(box->count, 0, along);
    sum->columns = product(box->count, along, problem->rank);
    stretch(bias, box->count[along], sum->columns / box->count[along], size);
  }
  return loader_upload(loader, BUFFER_HOST_BIAS, BUFFER_BIAS, sum->columns * size, &sum->c, fault);
}

static bool sum_partials(job_loader *loader, const topk_box *box, const void **x,
                         job_fault *fault) {
  const job_problem *problem = loader->plan->problem;
  const job_options *options = problem->options;
  const bool has_bias = problem->sources[SOURCE_BIAS].dataset != NULL;
  topk_splitk sum = {.partials = *x,
                     .type = problem->sources[SOURCE_LOGITS].about->encoding.decoded_type,
                     .partitions = problem->partitions,
                     .rows = 1,
                     .columns = product(box->count, 0, problem->rank),
                     .d = loader->buffers.of[BUFFER_SUM]};
  *x = sum.d;
  return (!has_bias || load_bias(loader, box, &sum, fault)) &&
         succeeded(topk_reduce_splitk(loader->context, &sum, options->alpha,
                                      has_bias ? options->beta : 0),
                   loader->context, fault);
}

bool loader_load(job_loader *loader, const topk_box *box, const void **x, job_fault *fault) {
  const job_problem *problem = loader->plan->problem;
  const topk_description *about = problem->sources[SOURCE_LOGITS].about;
  const topk_box source = problem_source_box(problem, SOURCE_LOGITS, box);
  topk_context *context = loader->context;
  void *const *buffers = loader->buffers.of;
  if (!(context->backend->is_remote ? stream_logits(loader, &source, fault)
                                    : read_logits(loader, &source, BUFFER_STORED, fault)))
    return false;
  *x = buffers[about->needs_decoding ? BUFFER_DECODED : BUFFER_STORED];
  if (about->needs_decoding &&
      !succeeded(context->backend->decode(context, &about->encoding,
                                          product(source.count, 0, about->dimensions),
                                          buffers[BUFFER_STORED], buffers[BUFFER_DECODED]),
                 context, fault))
    return false;
  return !problem->options->sums_partials || sum_partials(loader, box, x, fault);
}
