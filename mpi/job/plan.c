#include "plan.h"

#include <inttypes.h>

#include "buffers.h"
#include "cpu/plan.h"

enum {
  KIB = 1 << 10,
  MIB = 1 << 20,
  /* A GPU's tile makes a launch and a wait cheap beside its reading; a CPU's stays in cache. */
  GPU_TILE_BYTES = 32 * MIB,
  CPU_TILE_BYTES = 4 * MIB,
  BLOCK_BYTES = 4 * MIB,
  /* Rather than make tiles smaller than this, use fewer workers. */
  SMALL_TILE_BYTES = 512 * KIB,
  /* Progress is saved between shares, so one must not take long. */
  MAX_SHARE_BYTES = 128 * MIB,
  /* Shorter reads waste their time in the system call. */
  MIN_RUN_BYTES = 16 * KIB,
  RUN_SELECTIONS = 256,
  PROBE_BYTES = 4 * KIB,
  MIN_SCRATCH_BYTES = 64 * KIB,
  /* Merging k entries is then cheap beside selecting them. */
  SHARE_COLUMNS_PER_K = 32,
  SHARES_PER_WORKER = 8,
  /* Enough to keep a GPU fed when readers must take turns. */
  MAX_SERIAL_GPU_WORKERS = 3,
  MIN_CORES_TO_SPARE_ONE = 4
};

static int64_t clamp(double value, int64_t least, int64_t most) {
  return value >= (double)most    ? most
         : value <= (double)least ? topk_min(least, most)
                                  : (int64_t)value;
}

/* A grid whose cells are whole along the axis, or else in every other dimension. */
static cell_grid cut_grid(const job_problem *problem, const int64_t *cell, bool cuts_axis) {
  int64_t sides[TOPK_MAX_DIMENSIONS];
  for (int d = 0; d < problem->rank; d++) {
    const bool is_axis = d >= problem->first_axis && d < problem->end_axis;
    sides[d] = is_axis == cuts_axis ? cell[d] : problem->shape[d];
  }
  return grid_of(problem->rank, &problem->region, sides);
}

cell_grid plan_selection_grid(const job_problem *problem, const job_origin *origin) {
  return cut_grid(problem, origin->cell, false);
}

static void make_grids(job_plan *plan) {
  const job_problem *problem = plan->problem;
  int64_t *cell = plan->origin.cell;
  if (cell[0] == 0)
    memcpy(cell, problem->chunk, (size_t)problem->rank * sizeof *cell);
  plan->selection_grid = plan_selection_grid(problem, &plan->origin);
  plan->column_grid = cut_grid(problem, cell, true);
}

static int64_t cell_selections(const job_plan *plan) {
  const cell_grid *grid = &plan->selection_grid;
  return grid_cell_size(grid, 0, plan->problem->first_axis) *
         grid_cell_size(grid, plan->problem->end_axis, grid->rank);
}

static int64_t cell_columns(const job_plan *plan) {
  return grid_cell_size(&plan->column_grid, plan->problem->first_axis, plan->problem->end_axis);
}

/* What one cell takes in a tile's buffers. */
static double cell_bytes(const job_plan *plan) {
  const buffer_sizes sizes = buffers_for_box(plan->problem, 1);
  return buffers_total(&sizes) * (double)(cell_selections(plan) * cell_columns(plan));
}

static double longest_share_bytes(const job_plan *plan) {
  return (double)topk_min(plan->means.memory, MAX_SHARE_BYTES);
}

static job_split choose_split(const job_plan *plan, int64_t least_batch) {
  const int64_t ranks = plan->means.ranks;
  const int64_t batches = topk_ceil_div(plan->selection_grid.cells, least_batch);
  const int64_t columns = plan->column_grid.cells;
  const bool is_long =
      columns > 1 && (double)(least_batch * columns) * cell_bytes(plan) > longest_share_bytes(plan);
  /* Only a batch that all ranks share can be saved half done. */
  if (is_long || plan->origin.position.column > 0)
    return SPLIT_COLUMNS;
  if (plan->means.split != SPLIT_AUTO)
    return plan->means.split;
  if (batches >= 4 * ranks * plan->workers)
    return SPLIT_ROWS;
  /* Whole rows need no merging, unless columns keep more ranks and workers busy. */
  const bool is_spread = batches % ranks == 0 || batches >= 4 * ranks;
  const bool is_one_tile = (double)(least_batch * columns) * cell_bytes(plan) <= CPU_TILE_BYTES;
  return columns <= batches || (is_spread && is_one_tile) ? SPLIT_ROWS : SPLIT_COLUMNS;
}

static void shape_tiles(job_plan *plan, double tile_bytes) {
  const job_problem *problem = plan->problem;
  const cell_grid *grid = &plan->selection_grid;
  const int64_t selections = cell_selections(plan);
  const int64_t columns = plan->column_grid.cells;
  const int ranks = plan->means.ranks;
  const double fitting_cells = tile_bytes / cell_bytes(plan);
  const double stored_size = problem->sources[SOURCE_LOGITS].about->encoding.size;

  int64_t most_batch =
      clamp(tile_bytes / 4 / (double)(selections * topk_record_size(&problem->query)), 1,
            topk_max(grid->cells, 1));
  int64_t least_batch = clamp(fmin(MIN_RUN_BYTES / stored_size / (double)selections,
                                   (double)product(grid->counts, problem->end_axis, grid->rank)),
                              1, most_batch);
  if (plan->origin.position.column > 0)
    least_batch = most_batch = plan->origin.batch_cells;
  plan->split = choose_split(plan, least_batch);
  const bool by_rows = plan->split == SPLIT_ROWS;
  if (by_rows)
    most_batch = clamp((double)topk_ceil_div(grid->cells, ranks), 1, most_batch);

  const int64_t slab = topk_max(topk_ceil_div(columns, by_rows ? 1 : ranks), 1);
  const double k_cells = ceil((double)problem->query.k / (double)cell_columns(plan));
  plan->batch_cells = clamp(fitting_cells / (double)slab, least_batch, most_batch);
  plan->tile_cells = clamp(fmax(fitting_cells / (double)plan->batch_cells, k_cells), 1, slab);
  const double longest = longest_share_bytes(plan) / cell_bytes(plan) / (double)plan->batch_cells;
  const double worthwhile =
      SHARE_COLUMNS_PER_K * (double)problem->query.k / (double)cell_columns(plan);
  plan->share_cells = by_rows ? slab : clamp(fmin(worthwhile, longest), plan->tile_cells, slab);

  plan->merges_shares =
      !by_rows && (ranks > 1 || plan->share_cells < columns || plan->origin.position.column > 0);
  plan->has_pieces = plan->merges_shares || plan->tile_cells < columns;
  plan->batch_selections =
      topk_min(plan->batch_cells * selections, topk_max(problem->selections, 1));
  plan->tile_elements =
      plan->batch_selections * topk_min(plan->tile_cells * cell_columns(plan), problem->columns);
}

static void shape_reads(job_plan *plan, double tile_bytes) {
  const job_problem *problem = plan->problem;
  const topk_description *logits = problem->sources[SOURCE_LOGITS].about;
  const int64_t size = logits->encoding.size;
  const topk_box region = problem_source_box(problem, SOURCE_LOGITS, &problem->region);
  const cell_grid chunks = grid_of(logits->dimensions, &region, logits->chunk);
  const int64_t chunk_bytes = grid_cell_size(&chunks, 0, chunks.rank) * size;
  plan->block_chunks = clamp(fmin(BLOCK_BYTES, tile_bytes / 2) / (double)chunk_bytes, 1, INT32_MAX);
  plan->block_bytes =
      topk_min(plan->block_chunks * chunk_bytes, plan->tile_elements * problem->partitions * size);

  int64_t room = logits->is_chunked ? 1 : topk_max(PROBE_BYTES / size / problem->partitions, 1);
  for (int d = problem->rank - 1; d >= 0; d--) {
    plan->probe[d] = topk_max(topk_min(problem->shape[d], room), problem->chunk[d]);
    room = topk_max(room / plan->probe[d], 1);
  }
}

/* Room for some records, and on a CPU for the keys of a piece that a large k keeps long. */
static int64_t scratch_bytes(const job_plan *plan, double tile_bytes) {
  const topk_query *query = &plan->problem->query;
  const int64_t piece = topk_min(plan->tile_elements / plan->batch_selections,
                                 query->k * 2 * TOPK_PIECE_COLUMNS_PER_K);
  const double key_bytes =
      plan->means.has_gpu ? 0 : 1.5 * (double)topk_type_size(topk_real_type(query->type));
  const double for_k = 4 * (double)topk_record_size(query) + (double)piece * key_bytes;
  return clamp(fmax(tile_bytes / 4, for_k), MIN_SCRATCH_BYTES, INT64_MAX);
}

static bool try_plan(job_plan *plan, int workers, double tile_bytes) {
  const job_problem *problem = plan->problem;
  plan->workers = workers;
  shape_tiles(plan, tile_bytes);
  shape_reads(plan, tile_bytes);

  const int64_t ranks = plan->means.ranks;
  const int64_t batches = topk_ceil_div(plan->selection_grid.cells, plan->batch_cells);
  const int64_t spans =
      plan->merges_shares ? topk_ceil_div(plan->column_grid.cells, plan->share_cells * ranks) : 1;
  const int64_t rounds = plan->merges_shares ? batches * spans : topk_ceil_div(batches, ranks);
  plan->workers = (int)clamp((double)rounds, 1, workers);
  plan->slots = (int)clamp((double)rounds, 1, (int64_t)2 * plan->workers);
  plan->window = 0;
  plan->needs_target_values = problem->options->targets && plan->has_pieces;
  if (problem->options->targets && plan->merges_shares)
    plan->window = topk_ceil_div((int64_t)SHARES_PER_WORKER * plan->workers, topk_max(spans, 1));
  plan->scratch_bytes = scratch_bytes(plan, tile_bytes);
  plan->memory_needed = buffers_rank_bytes(plan);
  return plan->memory_needed <= (double)plan->means.memory;
}

/* Looking up targets' values decodes chunks a second time. Tiles of whole rows need no look-up, and
 * so are worth up to half the workers. */
static bool fit_whole_rows(job_plan *plan, int workers, double tile_bytes) {
  const double rows_bytes = fmax(tile_bytes, cell_bytes(plan) * (double)plan->column_grid.cells);
  for (int tried = workers; 2 * tried >= workers && rows_bytes <= longest_share_bytes(plan);
       tried--)
    if (try_plan(plan, tried, rows_bytes))
      return !plan->has_pieces && 2 * plan->workers >= workers;
  return false;
}

static int most_workers(const job_plan *plan) {
  const topk_description *logits = plan->problem->sources[SOURCE_LOGITS].about;
  const job_means *means = &plan->means;
  if (means->has_gpu && !logits->reads_in_parallel)
    return (int)topk_min(means->threads, MAX_SERIAL_GPU_WORKERS);
  /* At a GPU's pace, rounds fall behind if each message waits for a main thread to get a core. */
  const bool is_fast = means->has_gpu && logits->chunk_bytes == 0;
  const bool spares_core = is_fast && means->ranks > 1 && !plan->problem->options->threads &&
                           means->threads >= MIN_CORES_TO_SPARE_ONE;
  return means->threads - spares_core;
}

/* Every tile sorts and merges k entries, which a CPU must spread over many columns. Along an inner
 * axis it must also have selections enough to be read and written in runs. */
static double cpu_tile_bytes(const job_plan *plan, double even) {
  const job_problem *problem = plan->problem;
  const buffer_sizes piece = buffers_for_box(
      problem, topk_min(TOPK_PIECE_COLUMNS_PER_K * problem->query.k, problem->columns));
  const int64_t selections =
      topk_min(problem_sides(problem, &problem->region).inner, RUN_SELECTIONS);
  const double for_k = (double)selections *
                       fmax(buffers_total(&piece), 4 * (double)topk_record_size(&problem->query));
  const double most = fmin(even * SHARES_PER_WORKER / 2, longest_share_bytes(plan));
  return fmax((double)clamp(even, MIB, CPU_TILE_BYTES), fmin(for_k, most));
}

/* Gives up the tiles' size, then workers, then the rest of the size. */
static bool fit_plan(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const job_means *means = &plan->means;
  int workers = most_workers(plan);
  const double even = problem_bytes(problem) / means->ranks / workers / SHARES_PER_WORKER;
  double tile_bytes = means->has_gpu ? (double)clamp(even, BLOCK_BYTES, GPU_TILE_BYTES)
                                     : cpu_tile_bytes(plan, even);
  if (problem->options->targets && problem->sources[SOURCE_LOGITS].about->chunk_bytes &&
      fit_whole_rows(plan, workers, tile_bytes))
    return true;
  while (!try_plan(plan, workers, tile_bytes)) {
    if (tile_bytes > SMALL_TILE_BYTES || (workers == 1 && tile_bytes > KIB))
      tile_bytes *= 0.75;
    else if (workers > 1)
      workers -= 1 + workers / 16;
    else
      return false;
  }
  return true;
}

static bool refuse_memory(job_plan *plan, job_fault *fault) {
  const job_problem *problem = plan->problem;
  const int64_t memory = plan->means.memory;
  /* Some buffers grow with the memory, so the size that would do has to be tried. */
  do
    plan->means.memory = clamp(ceil(plan->memory_needed / MIB), 1, INT64_MAX / MIB) * MIB;
  while (plan->memory_needed < 0x1p60 && !fit_plan(plan));
  const topk_description *logits = problem->sources[SOURCE_LOGITS].about;
  topk_message_set(&fault->message, "--memory of %" PRId64 " bytes cannot hold ", memory);
  if (plan->origin.position.column > 0)
    topk_message_add(&fault->message, "the rows that were left half done");
  else if (logits->is_chunked)
    topk_message_add(&fault->message, "one chunk of %s (%s) with its results", logits->path,
                     describe_shape(logits->dimensions, logits->chunk).text);
  else if (problem->partitions > 1)
    topk_message_add(&fault->message, "the %" PRId64 " partials and the results of one row of %s",
                     problem->partitions, logits->path);
  else
    topk_message_add(&fault->message, "the results of one row of %s", logits->path);
  topk_message_add(&fault->message, " at -k %" PRId64 "; give --memory %" PRId64 "M or more",
                   problem->query.k, plan->means.memory / MIB);
  return as_refusal(fault);
}

bool plan_make(job_plan *plan, const job_problem *problem, const job_means *means,
               const job_origin *origin, job_fault *fault) {
  *plan = (job_plan){.problem = problem, .means = *means, .origin = *origin};
  make_grids(plan);
  if (!fit_plan(plan))
    return refuse_memory(plan, fault);
  plan->origin.batch_cells = plan->batch_cells;
  return true;
}
