#include "weights.h"

enum {
  /* With fewer rows for each rank, reading all the weights costs more than merging lists does. */
  FEW_ROWS = 256,
  READ_ELEMENTS = 1 << 19,
  WIDEST_ELEMENT = 8
};

static int64_t bias_size(const job_problem *problem) {
  return problem->datasets[DATASET_BIAS].handle ? topk_type_size(problem->type) : 0;
}

static int64_t column_bytes(const job_problem *problem) {
  return problem->depth * topk_type_size(problem->gemm_type) + bias_size(problem);
}

bool weights_choose_split(const job_problem *problem, const job_resources *resources,
                          job_split *split, topk_message *error) {
  const int64_t room =
      resources->free_bytes - topk_min(resources->memory, resources->free_bytes / 4);
  const int64_t fitting = room / column_bytes(problem), columns = problem->columns;
  *split = problem->options.split;
  if (*split == SPLIT_AUTO)
    *split = columns > fitting / resources->ranks_per_device ||
                     problem->rows < (int64_t)FEW_ROWS * resources->ranks
                 ? SPLIT_COLUMNS
                 : SPLIT_ROWS;
  const int64_t slab = *split == SPLIT_ROWS ? columns : topk_ceil_div(columns, resources->ranks);
  /* Ranks that seem to share a GPU may each have been shown another. */
  if (slab <= fitting / (resources->has_gpu ? 1 : resources->ranks_per_device))
    return true;
  const char *device = resources->has_gpu ? "GPU" : "host";
  topk_message_set(error, "--weights %s takes %.3g GB as %s, but a %s has room for %.3g GB; ",
                   problem->options.weights, (double)columns * (double)column_bytes(problem) / 1e9,
                   topk_type_name(problem->gemm_type), device, (double)room / 1e9);
  if (fitting == 0)
    topk_message_add(error, "free some of its memory");
  else if (columns <= fitting)
    topk_message_add(error, "run 1 rank on each %s%s", device,
                     *split == SPLIT_ROWS ? ", or give --split columns" : "");
  else
    topk_message_add(error, "run %" PRId64 " ranks or more, each on a %s of its own%s",
                     topk_ceil_div(columns, fitting), device,
                     *split == SPLIT_ROWS ? ", with --split columns" : "");
  return false;
}

/* Copies a box of one or two dimensions to the device, densely. It goes a chunk at a time, so that
 * each is decoded once. */
static bool copy_box(topk_context *context, const job_dataset *dataset, const topk_box *whole,
                     topk_type type, const topk_upload *upload, char *to, topk_message *error) {
  const int dimensions = dataset->about->dimensions, last = dimensions - 1;
  const int64_t size = topk_type_size(type);
  const box_grid chunks = grid_of(dimensions, whole, dataset->about->chunk);
  const int64_t fitting = topk_max(READ_ELEMENTS / grid_box_size(&chunks, 0, dimensions), 1);
  topk_reader *reader = NULL;
  bool ok = topk_reader_open(&reader, dataset->handle, error);
  for (int64_t chunk = 0; ok && chunk < chunks.boxes;) {
    topk_box box;
    chunk += grid_take(&chunks, chunk, fitting, &box);
    const box_grid elements = grid_of(dimensions, &box, NULL);
    for (int64_t element = 0; ok && element < elements.boxes;) {
      element += grid_take(&elements, element, READ_ELEMENTS, &box);
      ok = topk_read_reals(reader, &box, type, upload->memory, error) &&
           succeeded(topk_upload_send(context, upload, box.count[last] * size,
                                      product(box.count, 0, last),
                                      to + box_offset(dimensions, whole, box.start) * size,
                                      whole->count[last] * size),
                     context, error) &&
           succeeded(topk_upload_wait(context, upload), context, error);
    }
  }
  topk_reader_close(reader);
  return ok;
}

static bool load_dataset(const job_problem *problem, dataset_id id, const topk_box *slab,
                         topk_context *context, void **memory, topk_message *error) {
  const job_dataset *dataset = &problem->datasets[id];
  if (!dataset->handle)
    return true;
  const topk_type type = id == DATASET_BIAS ? problem->type : problem->gemm_type;
  const topk_box box = problem_dataset_box(problem, id, slab);
  const int64_t elements = product(box.count, 0, dataset->about->dimensions);
  if (topk_allocate(context, false, elements * topk_type_size(type), memory) != TOPK_OK)
    return FAIL(error, "cannot hold %s: %s; divide it among more devices with --split columns",
                dataset->about->path, topk_last_error(context));
  topk_upload upload;
  const bool ok =
      succeeded(
          topk_upload_create(context, topk_min(elements, READ_ELEMENTS) * WIDEST_ELEMENT, &upload),
          context, error) &&
      copy_box(context, dataset, &box, type, &upload, *memory, error);
  topk_upload_destroy(context, &upload);
  return ok;
}

bool weights_load(job_weights *weights, const job_plan *plan, int rank, topk_context *context,
                  topk_message *error) {
  const job_problem *problem = plan->problem;
  *weights = (job_weights){.context = context};
  if (!problem->options.weights)
    return true;
  /* Every round gives a rank the same columns, and a grain has one. */
  const job_assignment own = plan_assignment(plan, (job_position){0}, rank);
  topk_box slab = problem->region;
  slab.start[problem->first_axis] += own.first_grain;
  slab.count[problem->first_axis] = own.end_grain - own.first_grain;
  return own.first_grain == own.end_grain ||
         (load_dataset(problem, DATASET_WEIGHTS, &slab, context, &weights->matrix, error) &&
          load_dataset(problem, DATASET_BIAS, &slab, context, &weights->bias, error));
}

void weights_release(job_weights *weights) {
  topk_release(weights->context, false, weights->matrix);
  topk_release(weights->context, false, weights->bias);
}
