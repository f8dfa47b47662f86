#include "plan.h"

#include "output/results.h"
#include "source/source.h"

enum {
  KIB = 1 << 10,
  MIB = 1 << 20,
  /* A GPU's tile makes a launch and a wait cheap beside its reading, and a CPU's a merge. */
  GPU_TILE_BYTES = 32 * MIB,
  CPU_TILE_BYTES = 4 * MIB,
  /* Where bands cut through cells, the memory does more good holding chunks. */
  CUT_CELL_TILE_BYTES = 2 * MIB,
  /* A tile that needs no merge is best kept in the second-level cache. */
  CACHED_TILE_BYTES = 768 * KIB,
  /* The other ranks may be waiting for a main thread to end its tile. */
  MAIN_TILE_BYTES = 384 * KIB,
  /* Rather than make tiles smaller than this, use fewer workers. */
  SMALL_TILE_BYTES = 512 * KIB,
  /* Progress is saved between rounds, so a worker's part of one must not take long. */
  MAX_BAND_BYTES = 128 * MIB,
  MAX_TILE_CHUNKS = 4096,
  /* Shorter reads and writes waste their time in the system call. */
  MIN_RUN_BYTES = 16 * KIB,
  RUN_SELECTIONS = 256,
  /* Merging k entries is then cheap beside selecting them. */
  COLUMNS_PER_K = 16,
  TILES_PER_WORKER = 8,
  MIN_SCRATCH_BYTES = 64 * KIB,
  /* With less, the CPU's kernel cuts a long row into pieces, and takes up to five times as long. */
  CPU_SCRATCH_BYTES_A_COLUMN = 24,
  MAX_EXCHANGED_BYTES = 8 * MIB,
  WRITER_QUEUE_BYTES = 2 * MIB,
  /* Enough to keep a GPU fed when readers must take turns, or have little to read. */
  MAX_SERIAL_GPU_WORKERS = 3,
  MIN_CORES_TO_SPARE_ONE = 4,
  MOST_CELL_HALVINGS = 4,
  /* With --weights: the room for the library's own tiles, and the rows that make the product rather
   * than the reading of the weights the cost. */
  GPU_PRODUCT_BYTES = 1024 * MIB,
  CPU_PRODUCT_BYTES = 32 * MIB,
  GPU_PRODUCT_ROWS = 4096,
  CPU_PRODUCT_ROWS = 512,
  /* A buffer that only saves time takes this part of the memory. */
  MINOR_PART = 16
};

static int64_t clamp(double value, int64_t least, int64_t most) {
  return value >= (double)most    ? most
         : value <= (double)least ? topk_min(least, most)
                                  : (int64_t)value;
}

static double record_bytes(const job_plan *plan) {
  return (double)topk_record_size(&plan->problem->query);
}

static double result_bytes(const job_plan *plan) {
  return (double)results_bytes(plan->problem, 16) / 16;
}

static double element_bytes(const job_plan *plan) {
  return source_of(plan->problem)->element_bytes(plan->problem);
}

static bool has_weights(const job_plan *plan) { return plan->problem->options.weights; }

/* What a linear layer's inputs take for each row. */
static double input_bytes(const job_plan *plan) {
  return (double)((1 + plan->resources.has_gpu) * plan->problem->depth *
                  topk_type_size(plan->problem->product_type));
}

/* Whether reading any of a chunk decodes all of it. */
static bool is_filtered(const job_plan *plan) { return logits_of(plan->problem)->chunk_bytes > 0; }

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

static int64_t cell_selections(const job_plan *plan) {
  const cell_grid *grid = &plan->selection_grid;
  return grid_cell_size(grid, 0, plan->problem->first_axis) *
         grid_cell_size(grid, plan->problem->end_axis, grid->dimensions);
}

static int64_t cell_columns(const job_plan *plan) {
  return grid_cell_size(&plan->column_grid, plan->problem->first_axis, plan->problem->end_axis);
}

/* What one cell takes in a tile's buffers. */
static double cell_bytes(const job_plan *plan) {
  return element_bytes(plan) * (double)(cell_selections(plan) * cell_columns(plan));
}

/* What so many chunks take in a tile's buffers. */
static double chunks_bytes(const job_plan *plan, double chunks) {
  const topk_description *logits = logits_of(plan->problem);
  return logits->is_chunked ? chunks * (double)product(logits->chunk, 0, logits->dimensions) /
                                  (double)plan->problem->partitions * element_bytes(plan)
                            : (double)INFINITY;
}

static double most_band_bytes(const job_plan *plan) {
  return fmin((double)topk_min(plan->resources.memory, MAX_BAND_BYTES),
              chunks_bytes(plan, TILES_PER_WORKER * MAX_TILE_CHUNKS));
}

/* The column cells of a batch that one rank has. */
static int64_t slab_cells(const job_plan *plan) {
  return topk_ceil_div(plan->column_grid.cells,
                       plan->split == SPLIT_ROWS ? 1 : plan->resources.ranks);
}

/* A tile has k columns. A filtered chunk's many selections could leave it no more, so there it must
 * also outweigh its records. */
static int64_t least_tile_cells(const job_plan *plan) {
  const double columns = fmax((double)plan->problem->query.k,
                              is_filtered(plan) * 2 * record_bytes(plan) / element_bytes(plan));
  return clamp(ceil(columns / (double)cell_columns(plan)), 1, plan->column_grid.cells);
}

static job_split choose_split(const job_plan *plan, int64_t least_batch) {
  const int64_t ranks = plan->resources.ranks;
  const int64_t batches = topk_ceil_div(plan->selection_grid.cells, least_batch);
  const int64_t columns = plan->column_grid.cells;
  const double batch_bytes = (double)(least_batch * columns) * cell_bytes(plan);
  /* Only a batch that all ranks share can be saved half done. */
  if ((columns > 1 && batch_bytes > most_band_bytes(plan)) || plan->origin.position.column > 0)
    return SPLIT_COLUMNS;
  if (plan->problem->options.split != SPLIT_AUTO)
    return plan->problem->options.split;
  /* Whole rows need no merging, unless columns keep more ranks and workers busy. */
  const bool is_spread = batches % ranks == 0 || batches >= 4 * ranks;
  return batches >= 4 * ranks * plan->workers || columns <= batches ||
                 (is_spread && batch_bytes <= CPU_TILE_BYTES)
             ? SPLIT_ROWS
             : SPLIT_COLUMNS;
}

/* Whether a band of consecutive selections can be made of whole cells. */
static bool has_consecutive_cells(const job_plan *plan) {
  const job_problem *problem = plan->problem;
  const bool has_inner = problem->end_axis < problem->dimensions || problem->first_axis == 0;
  const int last = (has_inner ? problem->dimensions : problem->first_axis) - 1;
  return cell_selections(plan) <= grid_cell_size(&plan->selection_grid, last, last + 1);
}

/* An exchange costs a few waits for every rank, so a batch gets tiles enough to outweigh them. A
 * GPU's tiles are large, and few of them keep the pipeline short. */
static int64_t bands_per_exchange(const job_plan *plan, int64_t band_cells) {
  /* The workers share each batch, or else have one each. */
  const int64_t sharing = plan->is_collective ? plan->workers : 1;
  const double at_once = plan->is_collective ? 1 : (double)plan->workers * plan->resources.ranks;
  const int64_t tiles = sharing * (plan->resources.has_gpu ? 2 : TILES_PER_WORKER);
  const double band_bytes = (double)(band_cells * cell_selections(plan)) * record_bytes(plan);
  return clamp(fmin((double)plan->selection_grid.cells / (double)band_cells / TILES_PER_WORKER,
                    (double)plan->resources.memory / MINOR_PART / band_bytes) /
                   at_once,
               1, topk_ceil_div(tiles, topk_ceil_div(slab_cells(plan), plan->tile_cells)));
}

/* Whether a CPU's tile takes only milliseconds, on one of several ranks. Their waits for each other
 * then count. */
static bool has_brief_tiles(const job_plan *plan) {
  return plan->resources.ranks > 1 && !plan->resources.has_gpu && !has_weights(plan) &&
         !is_filtered(plan) && plan->tile_bytes <= CPU_TILE_BYTES &&
         (plan->is_collective || plan->tile_cells == slab_cells(plan));
}

/* Two threads on a rank's one core would keep all ranks waiting at each message. But the main
 * thread must soon notice signals. */
bool plan_works_on_main(const job_plan *plan) {
  return plan->resources.threads == 1 && has_brief_tiles(plan);
}

/* The usual cut, in which a band is made of whole cells. */
static void cut_between_cells(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const cell_grid *grid = &plan->selection_grid;
  const double selections = (double)cell_selections(plan);
  const double fitting_cells = (double)plan->tile_bytes / cell_bytes(plan);
  int64_t most = clamp((double)plan->tile_bytes / 4 / (selections * record_bytes(plan)), 1,
                       topk_max(grid->cells, 1));
  const int64_t least =
      clamp(fmin(MIN_RUN_BYTES / selections / logits_of(problem)->encoding.size,
                 (double)product(grid->counts, problem->end_axis, grid->dimensions)),
            1, most);
  plan->split = choose_split(plan, least);
  if (plan->split == SPLIT_ROWS)
    most = clamp((double)topk_ceil_div(grid->cells, plan->resources.ranks), 1, most);
  int64_t band_cells = clamp(fitting_cells / (double)slab_cells(plan), least, most);
  plan->tile_cells =
      clamp(fitting_cells / (double)band_cells, least_tile_cells(plan), slab_cells(plan));
  plan->is_collective = plan->split == SPLIT_COLUMNS &&
                        (plan->resources.ranks > 1 || plan->tile_cells < slab_cells(plan) ||
                         plan->origin.position.column > 0);
  plan->batch_cells = band_cells;
  if (has_consecutive_cells(plan) && (plan->is_collective || has_brief_tiles(plan)))
    plan->batch_cells *= bands_per_exchange(plan, band_cells);
  if (has_consecutive_cells(plan) && !plan->resources.has_gpu &&
      plan->tile_cells == slab_cells(plan))
    band_cells = clamp((plan_works_on_main(plan) ? MAIN_TILE_BYTES : CACHED_TILE_BYTES) /
                           cell_bytes(plan) / (double)plan->tile_cells,
                       least, band_cells);
  plan->band_selections = band_cells * cell_selections(plan);
}

/* For cells of very many selections, as when a chunk is a time step. A round has as many chunks as
 * the readers and cache_bytes can keep decoded, and the workers take bands across all of them. */
static void cut_through_cells(job_plan *plan) {
  const topk_description *logits = logits_of(plan->problem);
  const bool has_gpu = plan->resources.has_gpu;
  const double selections = (double)cell_selections(plan);
  plan->tile_bytes = topk_min(plan->tile_bytes, CUT_CELL_TILE_BYTES);
  /* A band has many records, which a GPU must merge in few launches. */
  plan->scratch_bytes = topk_max(plan->scratch_bytes, has_gpu ? 4 * plan->tile_bytes : 0);
  const double tile_bytes = (double)plan->tile_bytes;
  const double cell_row_bytes = cell_bytes(plan) / selections;
  plan->split = SPLIT_COLUMNS;
  plan->is_collective = true;
  plan->batch_cells = 1;
  const double fitting_cells = tile_bytes / cell_row_bytes;
  double cells = fmin(fitting_cells, 4 * fmax((double)least_tile_cells(plan), plan->workers));
  if (is_filtered(plan)) {
    /* More chunks would cost more in page faults than they save in merges, which are dearer on a
     * CPU. */
    cells =
        fmin(cells, fmax((double)least_tile_cells(plan) * (has_gpu ? 1 : 2), 4 * plan->workers));
    const int64_t chunks_in_cell = plan->problem->options.sums_partials
                                       ? topk_ceil_div(plan->problem->partitions, logits->chunk[0])
                                       : 1;
    const double chunk_bytes = 1.01 * (double)logits->chunk_bytes + KIB;
    /* Each worker decodes as many as the others, since all wait for the last. */
    const double each = fmin(1 + floor((double)plan->cache_bytes / chunk_bytes / plan->workers),
                             ceil(cells * (double)chunks_in_cell / plan->workers));
    const double chunks = fmin(each * plan->workers, (double)(slab_cells(plan) * chunks_in_cell));
    plan->cache_bytes = clamp((chunks - plan->workers) * chunk_bytes, 0, INT64_MAX);
    cells = chunks / (double)chunks_in_cell;
  }
  plan->tile_cells = clamp(fmin(cells, fitting_cells), 1, slab_cells(plan));
  plan->band_selections =
      clamp(fmin(fitting_cells / (double)plan->tile_cells, selections / (2 * plan->workers)), 1,
            cell_selections(plan));
}

/* A GPU can instead collect such cells as they are decoded, and add them while the workers decode
 * the next. Each must be one run of the tile, and no targets be needed beside it. */
static bool can_share_tiles(const job_plan *plan) {
  const job_problem *problem = plan->problem;
  return plan->resources.has_gpu && !problem->options.targets &&
         problem->end_axis == problem->first_axis + 1 &&
         grid_cell_size(&plan->selection_grid, 0, problem->first_axis) == 1 &&
         (plan->origin.position.column == 0 || plan->origin.batch_cells == 1);
}

/* Its caller chooses tile_cells. */
static void cut_shared_tiles(job_plan *plan) {
  plan->split = SPLIT_COLUMNS;
  plan->is_collective = plan->shares_tiles = true;
  plan->batch_cells = 1;
  plan->band_selections = cell_selections(plan);
}

int64_t plan_shared_tile_bytes(const job_plan *plan) {
  return plan->shares_tiles ? plan->batch_selections * plan->tile_columns *
                                  topk_type_size(plan->problem->query.type)
                            : 0;
}

/* A rank's weights stay on its device, so only the rows are cut. A band has more than the product
 * needs only while it stays a fraction of a second's work. */
static void cut_rows_of_product(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const bool has_gpu = plan->resources.has_gpu;
  plan->is_collective = plan->split == SPLIT_COLUMNS && plan->resources.ranks > 1;
  plan->tile_cells = slab_cells(plan);
  const double enough = has_gpu ? GPU_PRODUCT_ROWS : CPU_PRODUCT_ROWS;
  const double quick = (has_gpu ? 0x1p41 : 0x1p33) / (double)(plan->tile_cells * problem->depth);
  const double fitting = (double)topk_min(plan->tile_bytes / 2, MAX_BAND_BYTES) /
                         (input_bytes(plan) + record_bytes(plan));
  const double most = fmax(floor(fmin(fmax(enough, quick), fitting)), 1);
  const double own = fmax(
      ceil((double)problem->selections / (plan->is_collective ? 1 : plan->resources.ranks)), 1);
  const double each = fmin(fmax(own / plan->workers, enough / 4), own);
  /* A GPU's workers take turns on it, but a CPU's should all end together. */
  const double rows = has_gpu ? fmin(each, most) : each / ceil(each / most);
  const int64_t band_cells = clamp(ceil(rows / (double)cell_selections(plan)), 1, INT64_MAX);
  plan->band_selections = band_cells * cell_selections(plan);
  plan->batch_cells = band_cells * (plan->is_collective ? plan->workers : 1);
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
  plan->looks_up =
      problem->options.targets && (has_weights(plan) || plan->tile_cells < plan->column_grid.cells);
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
