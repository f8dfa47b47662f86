#include "buffers.h"

#include "outputs.h"
#include "parcel.h"

enum { ALIGNMENT = 256 };

buffer_sizes buffers_for_box(const job_problem *problem, int64_t elements) {
  const topk_description *logits = problem->sources[SOURCE_LOGITS].about;
  const topk_description *bias = problem->sources[SOURCE_BIAS].about;
  const int64_t stored = elements * problem->partitions;
  const int64_t size = topk_type_size(problem->query.type);
  buffer_sizes sizes = {0};
  sizes.of[BUFFER_STORED] = stored * logits->encoding.size;
  if (logits->needs_decoding)
    sizes.of[BUFFER_DECODED] = stored * topk_type_size(logits->encoding.decoded_type);
  if (problem->options->sums_partials)
    sizes.of[BUFFER_SUM] = elements * size;
  if (bias) {
    sizes.of[BUFFER_BIAS] = elements * size;
    sizes.of[BUFFER_HOST_BIAS] = elements * topk_max(size, bias->encoding.size);
  }
  return sizes;
}

/* With --axis all, a tile of whole chunks need not be consecutive columns. */
static bool needs_column_ids(const job_plan *plan) {
  const cell_grid *grid = &plan->column_grid;
  return plan->problem->options->all_axes && plan->has_pieces &&
         grid_cell_size(grid, 0, grid->rank - 1) > 1 && product(grid->counts, 1, grid->rank) > 1;
}

buffer_sizes buffers_for_worker(const job_plan *plan, bool is_remote) {
  const job_problem *problem = plan->problem;
  const int64_t selections = plan->batch_selections;
  buffer_sizes sizes = buffers_for_box(problem, plan->tile_elements);
  int64_t *of = sizes.of;
  if (needs_column_ids(plan))
    of[BUFFER_COLUMN_IDS] = of[BUFFER_HOST_COLUMN_IDS] = plan->tile_elements * 8;
  if (problem->options->targets)
    of[BUFFER_TARGETS] = of[BUFFER_HOST_TARGETS] = selections * 8;
  if (plan->needs_target_values)
    of[BUFFER_TARGET_VALUES] = of[BUFFER_HOST_TARGET_VALUES] = selections * 8;
  if (plan->has_pieces)
    of[BUFFER_RECORDS] = buffers_record_bytes(plan);
  if (!plan->merges_shares)
    of[BUFFER_OUTPUT] = topk_output_lay_out(&problem->query, selections, NULL, NULL);
  if (is_remote) {
    of[BUFFER_BLOCK] = plan->block_bytes;
    of[BUFFER_OTHER_BLOCK] = plan->block_bytes < of[BUFFER_STORED] ? plan->block_bytes : 0;
    of[BUFFER_DOWNLOAD] = of[plan->merges_shares ? BUFFER_RECORDS : BUFFER_OUTPUT];
  } else {
    of[BUFFER_BIAS] = of[BUFFER_COLUMN_IDS] = of[BUFFER_TARGETS] = of[BUFFER_TARGET_VALUES] = 0;
  }
  return sizes;
}

buffer_sizes buffers_for_probe(const job_plan *plan) {
  const job_problem *problem = plan->problem;
  const cell_grid probes = grid_of(problem->rank, &problem->region, plan->probe);
  if (!plan->needs_target_values)
    return (buffer_sizes){0};
  buffer_sizes sizes = buffers_for_box(problem, grid_cell_size(&probes, 0, probes.rank));
  sizes.of[BUFFER_BIAS] = 0;
  sizes.of[BUFFER_VISITS] = plan->batch_selections * (int64_t)sizeof(buffer_visit);
  return sizes;
}

double buffers_total(const buffer_sizes *sizes) {
  double total = 0;
  for (int id = 0; id < BUFFER_COUNT; id++)
    total += (double)sizes->of[id];
  return total;
}

/* One allocation for many buffers, because each is slow on a GPU. */
static topk_status allocate_range(job_buffers *buffers, topk_context *context, topk_space space,
                                  const int64_t *sizes, int first, int end, void **memory) {
  int64_t offsets[BUFFER_COUNT];
  int64_t total = 0;
  for (int id = first; id < end; id++) {
    offsets[id] = total;
    total += topk_ceil_div(sizes[id], ALIGNMENT) * ALIGNMENT;
  }
  if (total > 0)
    TOPK_TRY(context->backend->allocate(context, space, total, memory));
  for (int id = first; id < end; id++)
    buffers->of[id] = sizes[id] ? (char *)*memory + offsets[id] : NULL;
  return TOPK_OK;
}

topk_status buffers_allocate(job_buffers *buffers, topk_context *context,
                             const buffer_sizes *sizes) {
  *buffers = (job_buffers){0};
  TOPK_TRY(allocate_range(buffers, context, TOPK_SPACE_DEVICE, sizes->of, 0, BUFFER_BLOCK,
                          &buffers->device));
  return allocate_range(buffers, context, TOPK_SPACE_PINNED, sizes->of, BUFFER_BLOCK, BUFFER_COUNT,
                        &buffers->pinned);
}

void buffers_release(job_buffers *buffers, topk_context *context) {
  if (buffers->device)
    context->backend->release(context, TOPK_SPACE_DEVICE, buffers->device);
  if (buffers->pinned)
    context->backend->release(context, TOPK_SPACE_PINNED, buffers->pinned);
}

int64_t buffers_record_bytes(const job_plan *plan) {
  return plan->batch_selections * topk_record_size(&plan->problem->query);
}

int64_t buffers_slot_bytes(const job_plan *plan) {
  return plan->merges_shares ? buffers_record_bytes(plan)
                             : parcel_size(plan->problem, plan->batch_selections);
}

int64_t buffers_window_bytes(const job_plan *plan) {
  return plan->window * plan->batch_selections * 8;
}

int64_t buffers_cache_bytes(const job_problem *problem, source_id source, int64_t memory) {
  const topk_description *about = problem->sources[source].about;
  return about && about->chunk_bytes ? memory / 16 : 0;
}

double buffers_rank_bytes(const job_plan *plan) {
  const job_problem *problem = plan->problem;
  const buffer_sizes tile = buffers_for_worker(plan, plan->means.has_gpu);
  const buffer_sizes probe = buffers_for_probe(plan);
  double worker = buffers_total(&tile) + buffers_total(&probe) + (double)plan->scratch_bytes;
  double once = (double)buffers_window_bytes(plan);
  for (int id = 0; id < SOURCE_COUNT; id++) {
    const topk_description *about = problem->sources[id].about;
    worker += about ? (double)about->reader_bytes : 0;
    once += about ? (double)about->shared_bytes : 0;
    once += (double)buffers_cache_bytes(problem, (source_id)id, plan->means.memory);
  }
  /* Rank 0's gathering: a parcel, and to merge, three sets of records and the outputs. */
  once += (double)parcel_size(problem, plan->batch_selections);
  if (plan->merges_shares)
    once += 3 * (double)buffers_record_bytes(plan) +
            (double)topk_output_lay_out(&problem->query, plan->batch_selections, NULL, NULL);
  return once + plan->workers * worker + plan->slots * (double)buffers_slot_bytes(plan);
}
