#include "plan.h"

#include "fields.h"

enum {
  KIB = 1 << 10,
  MIB = 1 << 20,
  /* Every tile sorts and merges k entries, which is cheap only beside many more columns. */
  COLUMNS_PER_K = 16,
  /* A tile may outgrow its source's best size by that much, to have those columns. */
  MAX_TILE_BYTES = 32 * MIB,
  /* The ranks wait for each other after each batch, which is cheap beside reading so much. */
  BATCH_COST = 32 * MIB,
  /* Progress is saved between rounds, so a worker's part of one must not take long. */
  MAX_ROUND_COST = 128 * MIB,
  /* With so many pieces of work each, the workers all end at about the same time. */
  PIECES_PER_WORKER = 4,
  /* Shorter writes waste their time in the system call. */
  MIN_WRITE_BYTES = 16 * KIB,
  MIN_SCRATCH_BYTES = 64 * KIB,
  /* The library has no use for more scratch memory than this. */
  SCRATCH_BYTES_PER_ELEMENT = 24,
  MAX_EXCHANGED_BYTES = 8 * MIB,
  /* A buffer that only saves time takes this part of the memory. */
  MINOR_PART = 16
};

/* What the search for a plan gives up, step by step, until the plan fits. */
typedef struct plan_limits {
  double tile_bytes;
  int bands; /* that a rank has under way */
} plan_limits;

static int64_t clamp(double value, int64_t least, int64_t most) {
  return value >= (double)most    ? most
         : value <= (double)least ? topk_min(least, most)
                                  : (int64_t)value;
}

static double record_bytes(const job_plan *plan) { return (double)plan->problem->record_bytes; }

static double result_bytes(const job_plan *plan) {
  return (double)fields_bytes(plan->problem, 16) / 16;
}

static int64_t grain_rows(const job_plan *plan) {
  const box_grid *grid = &plan->row_grid;
  return grid_box_size(grid, 0, plan->problem->first_axis) *
         grid_box_size(grid, plan->problem->end_axis, grid->dimensions);
}

static int64_t grain_columns(const job_plan *plan) {
  return grid_box_size(&plan->column_grid, plan->problem->first_axis, plan->problem->end_axis);
}

static double grain_elements(const job_plan *plan) {
  return (double)grain_rows(plan) * (double)grain_columns(plan);
}

static int64_t wanted_columns(const job_plan *plan) {
  return clamp(COLUMNS_PER_K * (double)plan->problem->list_length, 1, plan->problem->columns);
}

/* The grains of a row that one rank has. */
static int64_t slab_grains(const job_plan *plan) {
  return topk_ceil_div(plan->column_grid.boxes,
                       plan->split == SPLIT_ROWS ? 1 : plan->resources.ranks);
}

/* The memory that is left once the datasets have what so many readers need. The weights do not
 * count, since they are read before the workers start. */
static double room_beside_readers(const job_plan *plan, int readers) {
  double room = (double)(plan->resources.memory - plan->problem->axis_bytes);
  for (int id = 0; id < DATASET_WEIGHTS; id++) {
    const topk_description *about = plan->problem->datasets[id].about;
    room -= about ? (double)about->shared_bytes + readers * (double)about->reader_bytes : 0;
  }
  return room;
}

static double minor_bytes(const job_plan *plan) {
  return room_beside_readers(plan, 1) / MINOR_PART;
}

/* Cuts the source's grain until its rows' results fit. A filtered grain is decoded again for each
 * of its parts, so it gets half of the room. Ranks and threads do not count here, so that the grain
 * still fits when the job is resumed with others. */
static void choose_grain(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const source_cuts *cuts = &plan->cuts;
  const int first = problem->first_axis, axes = problem->end_axis - first;
  const double room = room_beside_readers(plan, 1);
  const double minor = fmin(minor_bytes(plan), MAX_TILE_BYTES);
  const bool is_in_one_tile = cuts->is_filtered && !cuts->shares_chunks;
  int64_t *grain = plan->origin.grain, whole[TOPK_MAX_DIMENSIONS];
  for (int d = 0; d < problem->dimensions; d++) {
    whole[d] = topk_max(topk_min(cuts->grain[d], problem->shape[d]), 1);
    grain[d] = is_axis(problem, d) ? 1 : whole[d];
  }
  const double row_bytes =
      record_bytes(plan) + result_bytes(plan) + cuts->row_bytes +
      is_in_one_tile * (double)product(whole, first, first + axes) * cuts->element_bytes;
  shape_limit(problem->dimensions, grain,
              clamp((cuts->is_filtered ? room / 2 : minor) / row_bytes, 1, INT64_MAX));
  const double column_bytes = (double)product(grain, 0, problem->dimensions) * cuts->element_bytes;
  memcpy(grain + first, whole + first, (size_t)axes * sizeof *grain);
  shape_limit(axes, grain + first,
              clamp((is_in_one_tile ? room / 2 : minor) / column_bytes, 1, INT64_MAX));
  /* Equal parts line up with the next chunk as well as any can. */
  for (int d = 0; d < problem->dimensions; d++)
    grain[d] = topk_ceil_div(whole[d], topk_ceil_div(whole[d], grain[d]));
}

/* A grid whose boxes are whole along the axis, or else in every other dimension. */
static box_grid grid_of_grains(const job_problem *problem, const int64_t *grain, bool cuts_axis) {
  int64_t sides[TOPK_MAX_DIMENSIONS];
  topk_box region = problem->region;
  for (int d = 0; d < problem->dimensions; d++) {
    sides[d] = is_axis(problem, d) == cuts_axis ? grain[d] : problem->shape[d];
    /* A job with no rows still has its columns. */
    region.count[d] = topk_max(region.count[d], cuts_axis);
  }
  return grid_of(problem->dimensions, &region, sides);
}

box_grid plan_row_grid(const job_problem *problem, const job_origin *origin) {
  return grid_of_grains(problem, origin->grain, false);
}

/* Whole rows need no merging, so they are best unless they would leave workers idle. But only a
 * batch that all ranks share can be saved half done. */
static job_split choose_split(const job_plan *plan, double fitting_grains) {
  const double columns = (double)plan->column_grid.boxes;
  const double row_cost = columns * grain_elements(plan) * plan->cuts.element_cost;
  if (plan->cuts.split != SPLIT_AUTO)
    return plan->cuts.split;
  if (plan->origin.position.column > 0 ||
      (columns > 1 && row_cost > (double)topk_min(plan->resources.memory, MAX_ROUND_COST)))
    return SPLIT_COLUMNS;
  if (plan->problem->options.split != SPLIT_AUTO)
    return plan->problem->options.split;
  const double enough = (double)PIECES_PER_WORKER * plan->resources.ranks * plan->workers;
  return (double)plan->row_grid.boxes >= fmin(columns / fmax(fitting_grains, 1), enough)
             ? SPLIT_ROWS
             : SPLIT_COLUMNS;
}

/* A band's rows must follow each other in its batch, since its records do. */
static bool has_consecutive_grains(const job_plan *plan) {
  const box_grid *grid = &plan->row_grid;
  bool has_several = false;
  for (int d = 0; d < grid->dimensions; d++) {
    if (has_several && grid->counts[d] > 1)
      return false;
    has_several |= !is_axis(plan->problem, d) && grid_box_size(grid, d, d + 1) > 1;
  }
  return true;
}

static double band_row_bytes(const job_plan *plan) {
  return (double)(plan->tile_grains * grain_columns(plan)) * plan->cuts.element_bytes +
         plan->cuts.row_bytes + record_bytes(plan);
}

/* A tile is made of whole grains: first along the rows, and then across them. */
static void cut_between_grains(job_plan *plan, double tile_bytes) {
  const double fitting_grains = tile_bytes / (grain_elements(plan) * plan->cuts.element_bytes);
  plan->split = choose_split(plan, fitting_grains);
  plan->tile_grains = clamp(fitting_grains, 1, slab_grains(plan));
  const int64_t tiles = topk_ceil_div(slab_grains(plan), plan->tile_grains);
  plan->is_collective = plan->split == SPLIT_COLUMNS && (plan->resources.ranks > 1 || tiles > 1 ||
                                                         plan->origin.position.column > 0);
  const double rows = (double)grain_rows(plan);
  const double share = ceil((double)plan->row_grid.boxes / plan->workers /
                            (plan->is_collective ? 1 : plan->resources.ranks));
  const int64_t band_grains =
      clamp(fmin(tile_bytes / (rows * band_row_bytes(plan)), share), 1, INT64_MAX);
  plan->band_rows = band_grains * grain_rows(plan);

  const double band_cost =
      (double)(band_grains * slab_grains(plan)) * grain_elements(plan) * plan->cuts.element_cost;
  const double bands =
      fmin(fmin(BATCH_COST / band_cost, tile_bytes / (double)plan->band_rows / record_bytes(plan)),
           share / (double)band_grains / PIECES_PER_WORKER);
  /* A batch that the workers share has a tile for each of them. */
  const int64_t least = plan->is_collective ? topk_ceil_div(plan->workers, tiles) : 1;
  plan->batch_grains =
      band_grains * (has_consecutive_grains(plan) ? clamp(bands, least, INT32_MAX) : 1);
}

/* A filtered grain may have a million rows and one column, as when it is a time step. A round then
 * keeps many grains decoded, and each band goes across all of them. */
static void cut_through_grains(job_plan *plan, double tile_bytes) {
  const topk_description *logits = logits_of(plan->problem);
  const double grain_bytes =
      fmax((double)logits->chunk_bytes, grain_elements(plan) * logits->stored_size);
  const double held = plan->workers * (double)logits->chunk_bytes;
  const double wanted = fmax((double)wanted_columns(plan) / (double)grain_columns(plan),
                             PIECES_PER_WORKER * plan->workers);
  plan->split = SPLIT_COLUMNS;
  plan->is_collective = true;
  plan->batch_grains = 1;
  plan->tile_grains = clamp(fmin(wanted, (held + room_beside_readers(plan, 1) / 4) / grain_bytes),
                            1, slab_grains(plan));
  plan->band_rows = clamp(fmin(fmin(tile_bytes, plan->cuts.tile_bytes) / band_row_bytes(plan),
                               (double)grain_rows(plan) / PIECES_PER_WORKER / plan->workers),
                          1, INT64_MAX);
  plan->cache_bytes[DATASET_LOGITS] =
      clamp((double)plan->tile_grains * grain_bytes - held, 0, INT64_MAX);
}

/* Enough rounds are under way for that many bands, and one more lets the workers go on while the
 * ranks merge. */
static void choose_overlap(job_plan *plan, int bands_under_way) {
  const int64_t batches = topk_ceil_div(topk_max(plan->row_grid.boxes, 1), plan->batch_grains);
  const bool shares = plan->is_collective;
  const int64_t turns = shares ? batches : topk_ceil_div(batches, plan->resources.ranks);
  const int64_t rounds = shares ? topk_ceil_div(slab_grains(plan), plan->tile_grains) : 1;
  const int64_t bands = shares ? topk_ceil_div(plan->batch_rows, plan->band_rows) : 1;
  const double all_rounds = (double)turns * (double)rounds;
  plan->workers = (int)clamp(all_rounds * (double)bands, 1, plan->workers);
  plan->slots = (int)clamp(all_rounds, 1,
                           topk_ceil_div(bands_under_way, bands) + (shares && bands_under_way > 1));
  plan->arrays = (int)topk_min(plan->slots, rounds);
  plan->batches = (int)topk_min(topk_ceil_div(plan->slots - 1, rounds) + 1, turns);
  plan->writer_slots = (int)topk_min(topk_min(bands_under_way, batches), MAX_WRITER_SLOTS);
}

/* Doubles the grains that are written at a time until their results are long runs in the file. */
static void choose_collected(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const box_grid *grid = &plan->row_grid;
  const topk_box whole = problem_with_length(problem, &problem->region, problem->list_length);
  plan->collected_grains = plan->collected_bytes = 0;
  for (int64_t grains = plan->batch_grains; grains < grid->boxes; grains *= 2) {
    topk_box box;
    grid_take_before(grid, 0, grid->boxes, grains, &box);
    box = problem_with_length(problem, &box, problem->list_length);
    const box_runs runs = box_runs_of(problem->dimensions, &whole, &box);
    const int64_t doubled = topk_min(2 * grains, grid->boxes);
    const int64_t rows = topk_min(doubled * grain_rows(plan), problem->rows);
    if (runs.count == 1 || runs.length * 4 >= MIN_WRITE_BYTES ||
        (double)rows * result_bytes(plan) > minor_bytes(plan))
      return;
    plan->collected_grains = doubled;
    plan->collected_bytes = fields_bytes(problem, rows);
  }
}

static void count_memory(job_plan *plan) {
  const job_problem *problem = plan->problem;
  const job_resources *resources = &plan->resources;
  const double record = record_bytes(plan), rows = (double)plan->batch_rows;
  const double tile = (double)plan->band_rows * (band_row_bytes(plan) - record);
  /* The library needs room for some records, and for the keys of the columns that k calls for. */
  const double keys = (double)topk_min(plan->tile_columns, wanted_columns(plan)) * 1.5 *
                      (double)topk_type_size(topk_real_type(problem->type));
  plan->scratch_bytes = clamp(fmax(tile / 4, 4 * record + keys), MIN_SCRATCH_BYTES, INT64_MAX);
  /* It exchanges a 16th of its limit at a time, or one record, and uses half of the limit. */
  plan->exchange_bytes =
      clamp(fmin(16 * fmin(rows * record, MAX_EXCHANGED_BYTES), 2 * minor_bytes(plan)),
            MIN_SCRATCH_BYTES, INT64_MAX);
  const double exchange = fmax(fmin((double)plan->exchange_bytes / 2, 8 * rows * record),
                               (3 + (double)topk_min(resources->ranks, 15)) * record);
  const double worker = tile + (double)plan->scratch_bytes +
                        (problem->options.targets ? (double)plan->band_rows * sizeof(int64_t) : 0);
  const double batch = rows * (plan->arrays * record + plan->looks_up * (double)sizeof(double) +
                               !plan->is_collective * result_bytes(plan));
  plan->memory_needed = (double)resources->memory - room_beside_readers(plan, plan->workers) +
                        plan->workers * worker + plan->batches * batch +
                        plan->is_collective * exchange +
                        plan->writer_slots * rows * result_bytes(plan) +
                        (double)(plan->collected_bytes + plan->cache_bytes[DATASET_LOGITS]);
}

static bool fits(job_plan *plan, plan_limits limits) {
  const job_problem *problem = plan->problem;
  const source_cuts *cuts = &plan->cuts;
  plan->workers = (int)topk_min(cuts->most_workers, limits.bands);
  plan->cache_bytes[DATASET_LOGITS] = 0;
  const bool cuts_grains =
      cuts->shares_chunks && grain_rows(plan) > 1 && grain_columns(plan) < wanted_columns(plan) &&
      (double)grain_rows(plan) * (double)wanted_columns(plan) * cuts->element_bytes >
          limits.tile_bytes;
  (cuts_grains ? cut_through_grains : cut_between_grains)(plan, limits.tile_bytes);
  if (plan->origin.position.column > 0)
    plan->batch_grains = plan->origin.batch_grains;
  plan->batch_rows =
      clamp((double)plan->batch_grains * (double)grain_rows(plan), 1, topk_max(problem->rows, 1));
  plan->band_rows = topk_min(plan->band_rows, plan->batch_rows);
  plan->tile_columns = topk_min(plan->tile_grains * grain_columns(plan), problem->columns);
  const bool has_whole_rows =
      plan->tile_grains >= plan->column_grid.boxes && plan->origin.position.column == 0;
  plan->looks_up = problem->options.targets &&
                   (problem->options.weights || problem->keeps_target_values || !has_whole_rows);
  choose_overlap(plan, cuts_grains ? 1 : limits.bands);
  choose_collected(plan);
  count_memory(plan);
  return plan->memory_needed <= (double)plan->resources.memory;
}

/* A tile grows to have the columns that k calls for, while that leaves one for each worker. */
static double best_tile_bytes(const job_plan *plan) {
  const double wanted = (double)grain_rows(plan) * (double)wanted_columns(plan);
  const double share = (double)plan->problem->rows * (double)plan->problem->columns /
                       plan->resources.ranks / plan->cuts.most_workers;
  const double grown = fmin(fmin(wanted, share) * plan->cuts.element_bytes, MAX_TILE_BYTES);
  return fmax(fmax(plan->cuts.tile_bytes, grown), 4 * record_bytes(plan));
}

/* The tile shrinks a little, then the bands under way go, and last the rest of the tile. It keeps
 * about k columns, since merging would otherwise take longer than selecting. */
static bool shrink_until_fits(job_plan *plan, const job_origin *origin, int64_t memory) {
  plan->origin = *origin;
  plan->resources.memory = memory;
  if (origin->grain[0] == 0)
    choose_grain(plan);
  plan->row_grid = plan_row_grid(plan->problem, &plan->origin);
  plan->column_grid = grid_of_grains(plan->problem, plan->origin.grain, true);
  const double best = best_tile_bytes(plan);
  for (plan_limits limits = {best, 2 * plan->cuts.most_workers}; !fits(plan, limits);)
    if (limits.bands > 1 && limits.tile_bytes <= best / 4)
      limits.bands = limits.bands * 3 / 4;
    else if ((limits.tile_bytes /= 2) < record_bytes(plan) / 8)
      return false;
  return true;
}

/* What is left saves time, as scratch memory for the library and as decoded chunks. Both are taken
 * only as they are needed. */
static void share_out_the_rest(job_plan *plan) {
  double rest = (double)plan->resources.memory - plan->memory_needed;
  bool is_filtered[DATASET_COUNT] = {0};
  int filtered = 0;
  for (int id = 0; id < DATASET_WEIGHTS; id++) {
    const topk_description *about = plan->problem->datasets[id].about;
    filtered += is_filtered[id] = about && about->chunk_bytes > 0;
  }
  const double usable =
      (double)plan->band_rows * (double)plan->tile_columns * SCRATCH_BYTES_PER_ELEMENT;
  const int64_t more = (int64_t)fmin(usable, rest / (filtered ? 4 : 1) / plan->workers);
  plan->scratch_bytes += more;
  rest -= (double)more * plan->workers;
  for (int id = 0; id < DATASET_COUNT; id++)
    plan->cache_bytes[id] += is_filtered[id] ? (int64_t)(rest / filtered) : 0;
}

/* Some buffers grow with the memory, so each size has to be tried. */
static int64_t least_mebibytes(job_plan *plan, const job_origin *origin) {
  int64_t too_little = plan->resources.memory / MIB, enough = too_little + 1;
  while (enough < INT64_MAX / MIB / 2 && !shrink_until_fits(plan, origin, enough * MIB))
    enough *= 2;
  while (enough - too_little > 1) {
    const int64_t middle = too_little + (enough - too_little) / 2;
    *(shrink_until_fits(plan, origin, middle * MIB) ? &enough : &too_little) = middle;
  }
  return enough;
}

bool plan_make(job_plan *plan, const job_problem *problem, const job_resources *resources,
               const source_cuts *cuts, const job_origin *origin, topk_message *error) {
  *plan = (job_plan){.problem = problem, .resources = *resources, .cuts = *cuts};
  if (shrink_until_fits(plan, origin, resources->memory)) {
    plan->origin.batch_grains = plan->batch_grains;
    share_out_the_rest(plan);
    return true;
  }
  const topk_description *logits = logits_of(problem);
  topk_message_set(error, "--memory of %" PRId64 " bytes cannot hold ", resources->memory);
  if (origin->position.column > 0)
    topk_message_add(error, "the rows that were left half done");
  else if (origin->grain[0] > 0)
    topk_message_add(error, "the batches in which the job was begun");
  else if (cuts->is_filtered)
    topk_message_add(error, "one chunk of %s (%s) and the results of one row", logits->path,
                     topk_describe_shape(logits->dimensions, logits->chunk).text);
  else
    topk_message_add(error, "the results of one row of %s", logits->path);
  topk_message_add(error, " at -k %" PRId64 "; give --memory %" PRId64 "M or more",
                   problem->list_length, least_mebibytes(plan, origin));
  return false;
}
