#include "plan.h"

#include "cut.h"
#include "sizes.h"

enum {
  /* Rather than make tiles smaller than this, use fewer workers. */
  SMALL_TILE_BYTES = 512 * KIB,
  RUN_SELECTIONS = 256,
  /* Merging k entries is then cheap beside selecting them. */
  COLUMNS_PER_K = 16,
  MIN_SCRATCH_BYTES = 64 * KIB,
  /* With less, the CPU's kernel cuts a long row into pieces, and takes up to five times as long. */
  CPU_SCRATCH_BYTES_A_COLUMN = 24,
  MAX_EXCHANGED_BYTES = 8 * MIB,
  WRITER_QUEUE_BYTES = 2 * MIB,
  /* Enough to keep a GPU fed when readers must take turns, or have little to read. */
  MAX_SERIAL_GPU_WORKERS = 3,
  MIN_CORES_TO_SPARE_ONE = 4,
  MOST_CELL_HALVINGS = 4,
  /* With --weights: the room for the library's own tiles. */
  GPU_PRODUCT_BYTES = 1024 * MIB,
  CPU_PRODUCT_BYTES = 32 * MIB
};

/* The memory that is left once the datasets have what so many readers need. */
static double room_beside_readers(const job_plan *plan, int readers) {
  double room = (double)(plan->resources.memory - plan->problem->axis_bytes);
  /* The weights are read before the workers start. */
  for (int id = 0; id < DATASET_WEIGHTS; id++) {
    const topk_description *about = plan->problem->datasets[id].about;
    room -= about ? (double)about->shared_bytes + readers * (double)about->reader_bytes : 0;
  }
  return room;
}

/* A filtered chunk is decoded again for each batch that has some of it, so it is cut only as the
 * memory demands: its results get a fraction of the room. Ranks and threads do not count here, so
 * that the cell still fits when a job is resumed with others. */
static void choose_cell(job_plan *plan, double fraction) {
  const job_problem *problem = plan->problem;
  const int first = problem->first_axis, axes = problem->end_axis - first;
  const double room = room_beside_readers(plan, 1);
  double selections =
      fraction * room / (record_bytes(plan) + 2 * result_bytes(plan) + input_bytes(plan));
  if (!is_filtered(plan))
    selections =
        has_weights(plan)
            ? 1
            : fmin(selections, fmin((double)MIN_RUN_BYTES / logits_of(problem)->encoding.size,
                                    CPU_TILE_BYTES / record_bytes(plan)));
  int64_t *cell = plan->origin.cell;
  for (int d = 0; d < problem->dimensions; d++)
    cell[d] = is_axis(problem, d) ? 1 : topk_min(problem->chunk[d], problem->shape[d]);
  shape_limit(problem->dimensions, cell, clamp(selections, 1, INT64_MAX));
  for (int d = 0; d < problem->dimensions; d++) {
    const int64_t side = topk_max(topk_min(problem->chunk[d], problem->shape[d]), 1);
    if (is_axis(problem, d))
      cell[d] = has_weights(plan) ? 1 : side;
    /* Equal parts, a little larger if need be: a sliver would cost another decoding. */
    if (!is_axis(problem, d) && is_filtered(plan) && cell[d] > 1)
      cell[d] = topk_ceil_div(side, (int64_t)ceil(0.9 * (double)side / (double)cell[d]));
  }
  const double bytes = fmin(room / MINOR_PART, is_filtered(plan) ? MAX_BAND_BYTES : CPU_TILE_BYTES);
  shape_limit(is_filtered(plan) ? axes : problem->dimensions,
              cell + (is_filtered(plan) ? first : 0),
              clamp(bytes / element_bytes(plan), 1, INT64_MAX));
}

/* A grid whose cells are whole along the axis, or else in every other dimension. */
static cell_grid cut_grid(const job_problem *problem, const int64_t *cell, bool cuts_axis) {
  int64_t sides[TOPK_MAX_DIMENSIONS];
  topk_box region = problem->region;
  for (int d = 0; d < problem->dimensions; d++) {
    sides[d] = is_axis(problem, d) == cuts_axis ? cell[d] : problem->shape[d];
    /* A job with no rows still has its columns. */
    region.count[d] = topk_max(region.count[d], cuts_axis);
  }
  return grid_of(problem->dimensions, &region, sides);
}

cell_grid plan_selection_grid(const job_problem *problem, const job_origin *origin) {
  return cut_grid(problem, origin->cell, false);
}

/* Doubles the cells that are written at a time until their results are long runs in the file. */
static void choose_collected(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const cell_grid *grid = &plan->selection_grid;
  const topk_box whole = problem_with_length(problem, &problem->region, problem->query.k);
  plan->collected_cells = plan->collected_bytes = 0;
  for (int64_t cells = plan->batch_cells; cells < grid->cells; cells *= 2) {
    topk_box box;
    grid_take_before(grid, 0, grid->cells, cells, &box);
    box = problem_with_length(problem, &box, problem->query.k);
    const box_runs runs = box_runs_of(problem->dimensions, &whole, &box);
    const int64_t doubled = topk_min(2 * cells, grid->cells);
    const int64_t selections = topk_min(doubled * cell_selections(plan), problem->selections);
    if (runs.count == 1 || runs.length * 4 >= MIN_RUN_BYTES ||
        (double)selections * result_bytes(plan) > (double)plan->resources.memory / MINOR_PART)
      return;
    plan->collected_cells = doubled;
    plan->collected_bytes = results_bytes(problem, selections);
  }
}

/* Enough is under way that no worker waits for another, unless the plan is to be frugal. */
static void choose_overlap(job_plan *plan, bool is_frugal) {
  const int64_t batches = topk_ceil_div(topk_max(plan->selection_grid.cells, 1), plan->batch_cells);
  const int64_t turns =
      plan->is_collective ? batches : topk_ceil_div(batches, plan->resources.ranks);
  const int64_t rounds =
      plan->is_collective ? topk_ceil_div(slab_cells(plan), plan->tile_cells) : 1;
  if (plan->shares_tiles) {
    plan->workers = (int)topk_min(plan->workers, plan->tile_cells);
    plan->slots = (int)topk_min(rounds, 2);
    plan->arrays = plan->batches = plan->writer_slots = 1;
    return;
  }
  const int64_t bands =
      plan->is_collective ? topk_ceil_div(plan->batch_selections, plan->band_selections) : 1;
  plan->workers = (int)clamp((double)turns * (double)rounds * (double)bands, 1, plan->workers);
  /* One more lets the workers go on while the ranks wait for each other and merge. */
  const int64_t slots = topk_ceil_div((int64_t)2 * plan->workers, bands) + plan->is_collective;
  plan->slots = is_frugal ? 1 : (int)clamp((double)turns * (double)rounds, 1, slots);
  plan->arrays = (int)topk_min(plan->slots, rounds);
  plan->batches = (int)topk_min(topk_ceil_div(plan->slots - 1, rounds) + 1, turns);
  /* Small batches queue up while the writer waits for a core, or for the disk. */
  const double queued = fmin(WRITER_QUEUE_BYTES, (double)plan->resources.memory / MINOR_PART) /
                        ((double)plan->batch_selections * result_bytes(plan));
  plan->writer_slots = is_frugal ? 1 : (int)clamp(queued, 2, topk_min(batches, MAX_WRITER_SLOTS));
}

int64_t plan_cache_bytes(const job_plan *plan, dataset_id dataset) {
  const topk_description *about = plan->problem->datasets[dataset].about;
  return !about || !about->chunk_bytes || dataset == DATASET_WEIGHTS ? 0
         : dataset == DATASET_LOGITS                                 ? plan->cache_bytes
                                     : plan->resources.memory / MINOR_PART;
}

static void count_memory(job_plan *plan, bool is_frugal) {
  const job_problem *problem = plan->problem;
  const job_resources *resources = &plan->resources;
  const double record = record_bytes(plan), selections = (double)plan->batch_selections;
  /* Room for some records, and on a CPU for the keys of a piece that a large k keeps long. */
  const int64_t piece = topk_min(plan->tile_columns, problem->query.k * 2 * COLUMNS_PER_K);
  const int64_t key_size =
      resources->has_gpu ? 0 : topk_type_size(topk_real_type(problem->query.type));
  plan->scratch_bytes =
      clamp(fmax((double)plan->tile_bytes / 4, 4 * record + 1.5 * (double)(piece * key_size)),
            plan->scratch_bytes, INT64_MAX);
  if (!resources->has_gpu && !is_frugal)
    plan->scratch_bytes =
        topk_max(plan->scratch_bytes, topk_min(plan->tile_columns * CPU_SCRATCH_BYTES_A_COLUMN,
                                               resources->memory / MINOR_PART / plan->workers));
  if (has_weights(plan))
    plan->scratch_bytes = topk_max(plan->scratch_bytes, plan->tile_bytes);
  /* The library exchanges a 16th of its limit at a time, or one record, and uses half the limit. */
  plan->exchange_bytes = clamp(fmin(16 * fmin(selections * record, MAX_EXCHANGED_BYTES),
                                    2 * (double)resources->memory / MINOR_PART),
                               MIN_SCRATCH_BYTES, INT64_MAX);
  const double exchange = fmax(fmin((double)plan->exchange_bytes / 2, 8 * selections * record),
                               (3 + (double)topk_min(resources->ranks, 15)) * record);
  const double batch = plan->arrays * selections * record + plan->looks_up * selections * 8 +
                       !plan->is_collective * selections * result_bytes(plan);
  const double worker = source_of(problem)->worker_bytes(plan) + (double)plan->scratch_bytes +
                        (problem->options.targets ? 8 * (double)plan->band_selections : 0);
  plan->memory_needed = (double)resources->memory - room_beside_readers(plan, plan->workers) +
                        plan->workers * worker + plan->batches * batch +
                        plan->is_collective * exchange + (double)plan->collected_bytes +
                        plan->writer_slots * selections * result_bytes(plan);
  /* To add a tile, the main thread's context uses the other half of its limit. */
  if (plan->shares_tiles)
    plan->memory_needed +=
        plan->slots * (double)plan_shared_tile_bytes(plan) + (double)plan->exchange_bytes / 2;
  for (int id = 0; id < DATASET_COUNT; id++)
    plan->memory_needed += (double)plan_cache_bytes(plan, (dataset_id)id);
}

/* Settles what follows from the cut, and returns whether the plan fits. */
static bool complete_plan(job_plan *plan, void cut(job_plan *), bool is_frugal) {
  const job_problem *problem = plan->problem;
  plan->scratch_bytes = MIN_SCRATCH_BYTES;
  cut(plan);
  if (plan->origin.position.column > 0)
    plan->batch_cells = plan->origin.batch_cells;
  plan->batch_selections =
      topk_min(plan->batch_cells * cell_selections(plan), topk_max(problem->selections, 1));
  plan->band_selections = topk_min(plan->band_selections, plan->batch_selections);
  plan->tile_columns = topk_min(plan->tile_cells * cell_columns(plan), problem->columns);
  const bool has_whole_rows =
      plan->tile_cells >= plan->column_grid.cells && plan->origin.position.column == 0;
  plan->looks_up = problem->options.targets && (has_weights(plan) || !has_whole_rows);
  choose_collected(plan);
  choose_overlap(plan, is_frugal || cut == cut_through_cells);
  count_memory(plan, is_frugal);
  return plan->memory_needed <= (double)plan->resources.memory;
}

static bool try_plan(job_plan *plan, int workers, double tile_bytes, bool is_frugal) {
  plan->workers = workers;
  plan->shares_tiles = false;
  plan->tile_bytes = (int64_t)tile_bytes;
  const bool cuts_cells =
      !has_weights(plan) && cell_selections(plan) > 1 &&
      (double)least_tile_cells(plan) * cell_bytes(plan) > TILES_PER_WORKER * tile_bytes &&
      (is_frugal || (is_filtered(plan) && least_tile_cells(plan) > 1));
  plan->cache_bytes = is_frugal || cuts_cells ? 0 : plan->resources.memory / MINOR_PART;
  const bool fits = complete_plan(plan,
                                  has_weights(plan) ? cut_rows_of_product
                                  : cuts_cells      ? cut_through_cells
                                                    : cut_between_cells,
                                  is_frugal);
  if (!fits || !cuts_cells || !is_filtered(plan))
    return fits;
  const job_plan lean = *plan;
  /* Two cells for each worker make up for a slow one, and long records want more for each merge. */
  for (int64_t cells = topk_max((int64_t)2 * lean.workers, least_tile_cells(plan) / 2);
       can_share_tiles(plan) && cells >= lean.workers; cells -= 1 + cells / 32) {
    plan->tile_cells = topk_min(cells, slab_cells(plan));
    if (complete_plan(plan, cut_shared_tiles, is_frugal))
      return true;
    *plan = lean;
  }
  /* What is left may hold decoded chunks, unless the longer tiles take it. */
  for (int64_t room = lean.resources.memory - (int64_t)lean.memory_needed; room > 0;
       room -= 1 + room / 16) {
    plan->cache_bytes = room;
    if (complete_plan(plan, cut_through_cells, is_frugal))
      return true;
    *plan = lean;
  }
  return true;
}

/* Looking up targets' values decodes chunks a second time. Tiles of whole rows need no look-up, and
 * so are worth up to half the workers. */
static bool fit_whole_rows(job_plan *plan, int workers, double tile_bytes) {
  const double rows_bytes = fmax(tile_bytes, cell_bytes(plan) * (double)plan->column_grid.cells);
  for (int tried = workers; 2 * tried >= workers && rows_bytes <= most_band_bytes(plan); tried--)
    if (try_plan(plan, tried, rows_bytes, false))
      return !plan->looks_up && 2 * plan->workers >= workers;
  return false;
}

static int most_workers(const job_plan *plan) {
  const job_resources *resources = &plan->resources;
  if (resources->has_gpu && !logits_of(plan->problem)->reads_in_parallel)
    return (int)topk_min(resources->threads, MAX_SERIAL_GPU_WORKERS);
  if (resources->has_gpu && has_weights(plan) && !is_filtered(plan) &&
      !logits_of(plan->problem)->needs_decoding)
    return (int)topk_min(resources->threads, MAX_SERIAL_GPU_WORKERS);
  /* At a GPU's pace, rounds fall behind if each message waits for a main thread to get a core. */
  const bool spares_core = resources->has_gpu && !is_filtered(plan) && resources->ranks > 1 &&
                           !plan->problem->options.threads &&
                           resources->threads >= MIN_CORES_TO_SPARE_ONE;
  return resources->threads - spares_core;
}

/* Every tile sorts and merges k entries, which a CPU must spread over many columns. Along an inner
 * axis it must also have selections enough to be read and written in runs. */
static double best_tile_bytes(const job_plan *plan, int workers) {
  const job_problem *problem = plan->problem;
  const double even = problem_bytes(problem) / plan->resources.ranks / workers / TILES_PER_WORKER;
  if (plan->resources.has_gpu)
    return (double)clamp(even, CPU_TILE_BYTES, GPU_TILE_BYTES);
  const double columns = (double)topk_min(COLUMNS_PER_K * problem->query.k, problem->columns);
  const double for_k =
      (double)topk_min(problem_sides(problem, &problem->region).inner, RUN_SELECTIONS) *
      fmax(columns * element_bytes(plan), 4 * record_bytes(plan));
  const double most = fmin(even * TILES_PER_WORKER / 2, most_band_bytes(plan));
  return fmax((double)clamp(even, MIB, CPU_TILE_BYTES), fmin(for_k, most));
}

/* Gives up the tiles' size, then workers, then the overlap of rounds and the rest of the size. */
static bool fit_to_cell(job_plan *plan) {
  plan->selection_grid = plan_selection_grid(plan->problem, &plan->origin);
  plan->column_grid = cut_grid(plan->problem, plan->origin.cell, true);
  int workers = most_workers(plan);
  double tile_bytes =
      !has_weights(plan) ? fmin(best_tile_bytes(plan, workers), chunks_bytes(plan, MAX_TILE_CHUNKS))
      : plan->resources.has_gpu ? GPU_PRODUCT_BYTES
                                : CPU_PRODUCT_BYTES;
  if (!has_weights(plan) && plan->problem->options.targets && is_filtered(plan) &&
      fit_whole_rows(plan, workers, tile_bytes))
    return true;
  while (!try_plan(plan, workers, tile_bytes, false)) {
    if (workers == 1 && try_plan(plan, 1, tile_bytes, true))
      return true;
    if (tile_bytes > SMALL_TILE_BYTES || (workers == 1 && tile_bytes > KIB))
      tile_bytes *= 0.75;
    else if (workers > 1)
      workers -= 1 + workers / 16;
    else
      return false;
  }
  return true;
}

static bool fit_plan(job_plan *plan, const job_origin *origin, int64_t memory) {
  plan->origin = *origin;
  plan->resources.memory = memory;
  if (origin->cell[0] > 0)
    return fit_to_cell(plan);
  for (int halvings = 0; halvings < MOST_CELL_HALVINGS; halvings++) {
    choose_cell(plan, ldexp(0.6, -halvings));
    if (fit_to_cell(plan))
      return true;
  }
  return false;
}

/* In MiB. Some buffers grow with the memory, so each size has to be tried. */
static int64_t least_memory(job_plan *plan, const job_origin *origin) {
  int64_t too_little = plan->resources.memory / MIB, enough = too_little + 1;
  while (enough < INT64_MAX / MIB / 2 && !fit_plan(plan, origin, enough * MIB))
    enough *= 2;
  while (enough - too_little > 1) {
    const int64_t middle = too_little + (enough - too_little) / 2;
    *(fit_plan(plan, origin, middle * MIB) ? &enough : &too_little) = middle;
  }
  return enough;
}

bool plan_make(job_plan *plan, const job_problem *problem, const job_resources *resources,
               const job_origin *origin, topk_message *error) {
  *plan = (job_plan){.problem = problem, .resources = *resources};
  if (has_weights(plan) && !weights_choose_split(problem, resources, &plan->split, error))
    return false;
  if (fit_plan(plan, origin, resources->memory)) {
    plan->origin.batch_cells = plan->batch_cells;
    return true;
  }
  const topk_description *logits = logits_of(problem);
  topk_message_set(error, "--memory of %" PRId64 " bytes cannot hold ", resources->memory);
  if (origin->position.column > 0)
    topk_message_add(error, "the rows that were left half done");
  else if (origin->cell[0] > 0)
    topk_message_add(error, "the batches in which the job was begun");
  else if (is_filtered(plan))
    topk_message_add(error, "one chunk of %s (%s) and the results of one row", logits->path,
                     topk_describe_shape(logits->dimensions, logits->chunk).text);
  else if (problem->partitions > 1)
    topk_message_add(error, "the %" PRId64 " partials and the results of one row of %s",
                     problem->partitions, logits->path);
  else
    topk_message_add(error, "the results of one row of %s", logits->path);
  topk_message_add(error, " at -k %" PRId64 "; give --memory %" PRId64 "M or more",
                   problem->query.k, least_memory(plan, origin));
  return false;
}
