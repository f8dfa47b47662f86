#include "cut.h"

#include "sizes.h"

enum {
  /* Where bands cut through cells, the memory does more good holding chunks. */
  CUT_CELL_TILE_BYTES = 2 * MIB,
  /* A tile that needs no merge is best kept in the second-level cache. */
  CACHED_TILE_BYTES = 768 * KIB,
  /* The other ranks may be waiting for a main thread to end its tile. */
  MAIN_TILE_BYTES = 384 * KIB,
  /* With --weights: the rows that make the product rather than the weights' reading the cost. */
  GPU_PRODUCT_ROWS = 4096,
  CPU_PRODUCT_ROWS = 512
};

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

void cut_between_cells(job_plan *plan) {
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

void cut_through_cells(job_plan *plan) {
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

bool can_share_tiles(const job_plan *plan) {
  const job_problem *problem = plan->problem;
  return plan->resources.has_gpu && !problem->options.targets &&
         problem->end_axis == problem->first_axis + 1 &&
         grid_cell_size(&plan->selection_grid, 0, problem->first_axis) == 1 &&
         (plan->origin.position.column == 0 || plan->origin.batch_cells == 1);
}

void cut_shared_tiles(job_plan *plan) {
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

void cut_rows_of_product(job_plan *plan) {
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
