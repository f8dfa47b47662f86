#include "pool.h"

#include "core/carve.h"
#include "core/run.h"
#include "core/tile.h"
#include "cpu/operations.h"

enum {
  HOST_HALF,
  DEVICE_HALF,
  MIN_STEP = 8,
  /* So many candidates come back with a device's histogram. The host sifts them faster than it
   * could start a kernel. */
  FEW_CANDIDATES = 1024,
  /* The window from a sample holds up to 3 candidates for each sampled cell, and bins widen it. */
  CANDIDATES_PER_SAMPLE = 6
};

int64_t topk_sample_step(int64_t cells) {
  int64_t step = MIN_STEP;
  while (2 * step * step * step <= cells)
    step += step / MIN_STEP;
  return step > MIN_STEP ? step : 1;
}

static topk_findings carve_findings(const topk_pool *pool, int64_t capacity, void *memory,
                                    int64_t *used) {
  topk_findings findings = {.capacity = capacity};
  findings.histogram = topk_carve(memory, used, sizeof *findings.histogram);
  findings.ahead = topk_carve(memory, used, pool->pieces->count * 8);
  findings.kept = topk_carve(memory, used, capacity * (int64_t)sizeof *findings.kept);
  return findings;
}

static int64_t capacity_for(const topk_pool *pool, int64_t cells) {
  const int64_t sampled = cells / topk_sample_step(topk_cells_of(pool->pieces));
  /* Two halves have two lists each. */
  const int64_t fitting = pool->context->memory_limit / 4 / (int64_t)sizeof(topk_candidate);
  return topk_min(topk_min(CANDIDATES_PER_SAMPLE * sampled + FEW_CANDIDATES, cells), fitting);
}

static int64_t list_bytes(const topk_pool *pool) {
  const topk_piece_list *list = &pool->pieces->on_device;
  return list->count * (int64_t)sizeof *list->items + list->map_count * (int64_t)sizeof *list->maps;
}

static int64_t lay_out_host(topk_pool *pool, void *memory) {
  int64_t used = 0;
  pool->outgoing_list = topk_carve(memory, &used, list_bytes(pool));
  pool->spare_counts = topk_carve(memory, &used, 2 * pool->pieces->count * 8);
  for (topk_pool_half *half = pool->begin; half < pool->end; half++) {
    const int64_t most = half == &pool->halves[HOST_HALF] ? INT64_MAX : FEW_CANDIDATES;
    const int64_t capacity = topk_min(capacity_for(pool, half->cells), most);
    half->dropped = topk_carve(memory, &used, pool->pieces->count * 8);
    for (int turn = 0; turn < 2; turn++)
      half->on_host[turn] = carve_findings(pool, capacity, memory, &used);
  }
  return used;
}

static int64_t lay_out_device(topk_pool *pool, void *memory) {
  topk_pool_half *half = &pool->halves[DEVICE_HALF];
  int64_t used = 0;
  pool->device_list = topk_carve(memory, &used, list_bytes(pool));
  for (int turn = 0; turn < 2; turn++)
    half->on_device[turn] = carve_findings(pool, capacity_for(pool, half->cells), memory, &used);
  return used;
}

/* Sends the device its pieces and their maps in one copy, from memory that outlasts the call. */
static topk_status upload_list(const topk_pool *pool) {
  const topk_piece_list *list = &pool->pieces->on_device;
  if (list->count == 0)
    return TOPK_OK;
  const topk_grid_map *maps = (const topk_grid_map *)(pool->device_list + list->count);
  for (int64_t i = 0; i < list->count; i++) {
    topk_piece piece = list->items[i];
    piece.offsets = piece.offsets ? maps + (piece.offsets - list->maps) : NULL;
    piece.indices = piece.indices ? maps + (piece.indices - list->maps) : NULL;
    pool->outgoing_list[i] = piece;
  }
  memcpy(pool->outgoing_list + list->count, list->maps, (size_t)list->map_count * sizeof *maps);
  return topk_copy_bytes(pool->context, pool->device_list, pool->outgoing_list, list_bytes(pool));
}

topk_status topk_open_pool(topk_context *context, const topk_pieces *pieces,
                           const topk_query *query, int rank, topk_pool *pool) {
  *pool = (topk_pool){context, pieces, .task = {.query = *query, .seed = (uint64_t)rank}};
  pool->task.query.type = pieces->type;
  pool->halves[HOST_HALF].cells = pieces->on_host.cells;
  pool->halves[DEVICE_HALF].cells = pieces->on_device.cells + pieces->with_host_ids.cells;
  pool->begin = pool->halves + (pool->halves[HOST_HALF].cells == 0);
  pool->end = pool->halves + 1 + (pool->halves[DEVICE_HALF].cells > 0);
  void *memory;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_MESSAGES, lay_out_host(pool, NULL), &memory));
  lay_out_host(pool, memory);
  /* Queued work may still be writing pieces that the host is about to read. */
  if (pieces->on_host.cells)
    TOPK_TRY(topk_synchronize(context));
  if (!pool->halves[DEVICE_HALF].cells)
    return TOPK_OK;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_EXCHANGE, lay_out_device(pool, NULL), &memory));
  lay_out_device(pool, memory);
  return upload_list(pool);
}

void topk_fill_pool(topk_pool *pool, int64_t step) {
  pool->task.step = step;
  for (topk_pool_half *half = pool->begin; half < pool->end; half++) {
    half->is_on_device = half == &pool->halves[DEVICE_HALF];
    half->candidates = NULL;
    memset(half->dropped, 0, (size_t)pool->pieces->count * 8);
  }
}

int topk_bin_shift(topk_window window) {
  int shift = 1;
  for (topk_item last = (window.ceiling - window.floor) >> 1; last >= TOPK_BINS; last >>= 1)
    shift++;
  return shift;
}

static topk_sift_task task_for(const topk_pool *pool, const topk_pool_half *half,
                               const topk_findings *findings, const topk_piece_list *list) {
  topk_sift_task task = pool->task;
  task.candidates = half->candidates;
  task.pieces = list->items;
  task.piece_count = list->count;
  task.count = half->candidates ? half->candidate_count : list->cells;
  task.histogram = findings->histogram;
  task.ahead = findings->ahead;
  task.kept = findings->kept;
  task.capacity = findings->capacity;
  return task;
}

/* Returns the bytes from the start of the findings to the end of so many candidates. */
static int64_t bytes_up_to(const topk_findings *findings, int64_t candidates) {
  return (const char *)(findings->kept + candidates) - (const char *)findings->histogram;
}

/* The device's half comes here only with candidates, and then reads no pieces. */
static topk_status sift_on_host(const topk_pool *pool, const topk_pool_half *half) {
  const topk_findings *findings = &half->on_host[half->turn];
  memset(findings->histogram, 0, (size_t)bytes_up_to(findings, 0));
  const topk_sift_task task = task_for(pool, half, findings, &pool->pieces->on_host);
  return task.count ? topk_cpu_sift(pool->context, &task) : TOPK_OK;
}

/* Stages a piece's ids in parts, and sifts each as a piece of its own. */
static topk_status sift_with_host_ids(topk_context *context, topk_sift_task task,
                                      const topk_piece *whole) {
  const int64_t most = topk_staging_bytes(context) / 8;
  for (int64_t first = 0; first < whole->columns; first += most) {
    topk_piece part = {.data = (const char *)whole->data + first * topk_type_size(task.query.type),
                       .columns = topk_min(most, whole->columns - first),
                       .number = whole->number};
    const void *ids, *list;
    TOPK_TRY(topk_stage_array(context, TOPK_SLOT_COLUMN_IDS, true, whole->column_ids, 8, first,
                              part.columns, &ids));
    part.column_ids = ids;
    /* The copy must be done before the part leaves the stack. */
    TOPK_TRY(topk_run_end(
        context, true,
        topk_stage_array(context, TOPK_SLOT_DATA, true, &part, sizeof part, 0, 1, &list)));
    task.pieces = list;
    task.piece_count = 1;
    task.count = part.columns;
    TOPK_TRY(context->backend->sift(context, &task));
  }
  return TOPK_OK;
}

static topk_status queue_sifting(const topk_pool *pool, const topk_pool_half *half) {
  topk_context *context = pool->context;
  const topk_findings *findings = &half->on_device[half->turn], *copy = &half->on_host[half->turn];
  TOPK_TRY(context->backend->clear(context, findings->histogram, bytes_up_to(findings, 0)));
  topk_sift_task task = task_for(pool, half, findings, &pool->pieces->on_device);
  task.pieces = pool->device_list;
  if (task.count)
    TOPK_TRY(context->backend->sift(context, &task));
  const topk_piece_list *staged = &pool->pieces->with_host_ids;
  for (int64_t i = 0; i < staged->count && !half->candidates; i++)
    TOPK_TRY(sift_with_host_ids(context, task, &staged->items[i]));
  return topk_copy_bytes(context, copy->histogram, findings->histogram,
                         bytes_up_to(copy, copy->capacity));
}

static int64_t ahead_in_half(const topk_pool *pool, const topk_pool_half *half) {
  const int64_t *dropped = half->dropped, *ahead = half->on_host[half->turn].ahead;
  int64_t sum = 0;
  for (int64_t piece = 0; piece < pool->pieces->count; piece++)
    sum += dropped[piece] + ahead[piece];
  return sum;
}

topk_status topk_sift_pool(topk_pool *pool, topk_window window, topk_histogram *histogram,
                           int64_t *ahead) {
  pool->task.window = window;
  pool->task.shift = topk_bin_shift(window);
  *histogram = (topk_histogram){0};
  *ahead = 0;
  for (const topk_pool_half *half = pool->begin; half < pool->end; half++) {
    TOPK_TRY(half->is_on_device ? topk_run_end(pool->context, true, queue_sifting(pool, half))
                                : sift_on_host(pool, half));
    const topk_histogram *found = half->on_host[half->turn].histogram;
    histogram->inside += found->inside;
    topk_add_histogram(histogram, found);
    *ahead += ahead_in_half(pool, half);
  }
  return TOPK_OK;
}

int64_t topk_ahead_in_piece(const topk_pool *pool, int64_t piece) {
  int64_t ahead = 0;
  for (const topk_pool_half *half = pool->begin; half < pool->end; half++)
    ahead += half->dropped[piece] + half->on_host[half->turn].ahead[piece];
  return ahead;
}

void topk_shrink_pool(topk_pool *pool) {
  for (topk_pool_half *half = pool->begin; half < pool->end; half++) {
    const topk_findings *found = &half->on_host[half->turn];
    const int64_t inside = found->histogram->inside;
    half->is_on_device &= inside > found->capacity;
    const topk_findings *holder = half->is_on_device ? &half->on_device[half->turn] : found;
    if (inside > holder->capacity)
      continue;
    half->candidates = holder->kept;
    half->candidate_count = inside;
    for (int64_t piece = 0, count = pool->pieces->count; piece < count; piece++)
      half->dropped[piece] += found->ahead[piece];
    half->turn ^= 1;
  }
}
