// This file chooses the blocks, clusters and memory of the filter kernel.
#include "block/groups.cuh"
#include "block/sample.cuh"
#include "select/filter.cuh"
#include "select/launchers.cuh"
#include "warp/sums.cuh"

namespace topk {
namespace {

int64_t ceil_power_of_2(int64_t n) { return int64_t{1} << ceil_log2(n); }

struct Shape {
  const Device &device;
  topk_type type;
  int64_t rows;
  int64_t columns;
  int64_t k;
  int64_t vectors;
  int64_t tiles = topk_ceil_div(vectors, TILE_VECTORS);

  int64_t key_bytes() const { return type == TOPK_F64 ? 8 : 4; }
};

// A row gets as many blocks as can each have a multiprocessor and enough work.
int cluster_shift_for(const Shape &shape, int64_t tiles) {
  if (!shape.device.has_clusters || tiles <= tuning::MAX_TILES_WITHOUT_CLUSTER)
    return 0;
  // Clusters of more than two blocks fit well on only half of the multiprocessors.
  const int64_t fitting = shape.device.multiprocessors / shape.rows;
  const int64_t most =
      shape.k > tuning::MAX_K_OF_USUAL_CLUSTER ? MAX_CLUSTER_BLOCKS : tuning::USUAL_CLUSTER_BLOCKS;
  return floor_log2(clamp(
      topk_min(topk_max(fitting / 2, topk_min(fitting, 2)), tiles / tuning::MIN_TILES_IN_CLUSTER),
      1, topk_min(most, shape.device.max_cluster_blocks)));
}

int threads_for(const Shape &shape, int64_t blocks, int64_t tiles) {
  const int64_t most = max_threads(shape.type);
  const int64_t usual =
      clamp(topk_max(32 * tiles / tuning::TILES_PER_WARP, shape.k / tuning::WINNERS_PER_THREAD), 32,
            tuning::USUAL_THREADS);
  // Where blocks are few, they get more threads, as long as they all still run at once.
  const int64_t room =
      int64_t{1} << floor_log2(topk_max(shape.device.multiprocessors * most / blocks, 1));
  const int64_t useful =
      topk_max(topk_min(32 * tiles, tuning::THREADS_OF_FEW_BLOCKS << (tiles > tuning::MANY_TILES)),
               shape.k / tuning::WINNERS_PER_THREAD);
  return static_cast<int>(topk_min(ceil_power_of_2(topk_max(usual, topk_min(room, useful))), most));
}

enum class Room { AMPLE, TIGHT, GLOBAL };

// Returns how many candidates a sample's threshold lets pass, on all but a few rows. Ties and the
// coarseness of maxima add to them.
int64_t likely_candidates(const FilterPlan &plan, int64_t tiles, int threads) {
  const double rank = plan.sample_rank;
  const double samples = std::fmax(32.0 * tiles / (plan.sample_tiles * threads), 1);
  return std::lround((rank + tuning::FILTER_MARGIN.deviations * std::sqrt(rank)) * samples *
                     tuning::FILTER_ROOM_PER_CANDIDATE)
         << plan.cluster.shift;
}

// Lays out the memory for blocks of so many threads, and returns the shared bytes. Two histograms
// come first, then the candidates. Sorting needs as much room again, which until then holds the
// strided maxima and the groups' maxima.
int64_t lay_out(const Shape &shape, int64_t tiles, int threads, Room room, FilterPlan *plan) {
  const int64_t k = shape.k;
  const int64_t local_k = topk_ceil_div(k, 1 << plan->cluster.shift); // for each block
  const bool streams = !plan->gemm_groups;
  const int warps = threads / 32;
  const bool one_tile_serves =
      tiles <= warps ||
      (tiles > block::SAMPLE_TILES * warps && local_k * warps >= tuning::AMPLE_SAMPLE_RANK * tiles);
  plan->sample_tiles = one_tile_serves ? 1 : block::SAMPLE_TILES;
  plan->sample_rank = block::rank_in_tiles(local_k, plan->sample_tiles * warps,
                                           topk_ceil_div(shape.vectors, 1 << plan->cluster.shift));
  int64_t capacity =
      k + 32 + topk_max(k / (room == Room::TIGHT ? 8 : 4), topk_min(2 * threads, 512));
  if (plan->samples && room != Room::TIGHT)
    capacity = topk_max(capacity, likely_candidates(*plan, tiles, threads));
  plan->capacity = static_cast<unsigned>(topk_min(capacity, shape.columns + 1) + 1) & ~1U;
  const int64_t candidates = plan->capacity * 2 * shape.key_bytes() / 16;

  int64_t strided = 0;
  int64_t groups = 0;
  plan->strided_shift = -1;
  if (streams) {
    const int64_t tiles_per_warp = topk_ceil_div(tiles, threads / 32);
    if (plan->samples && tiles_per_warp > block::SAMPLE_TILES &&
        local_k > tuning::MAX_K_AMONG_LANES && local_k * tuning::THREADS_PER_WINNER > threads) {
      const int64_t vectors_per_thread = TILE_DEPTH * tiles_per_warp;
      const int64_t wanted =
          topk_ceil_div(local_k * topk_type_size(shape.type) *
                            (room == Room::TIGHT ? 3 : tuning::STRIDED_MAXIMA_PER_TWO_WINNERS),
                        32);
      plan->strided_shift = floor_log2(clamp(tiles * TILE_VECTORS / wanted, 1, vectors_per_thread));
      strided = topk_ceil_div(vectors_per_thread, 1 << plan->strided_shift) * threads;
    }
    const auto count = [&] { return 32 * topk_ceil_div(tiles, 1 << plan->group_shift); };
    plan->group_shift = 0;
    while (count() * shape.key_bytes() > tuning::MAX_GROUPS_BYTES ||
           count() > topk_max(tuning::FEW_GROUPS, tuning::GROUPS_PER_WINNER * local_k))
      plan->group_shift++;
    groups = count() * shape.key_bytes() / 16;
  }
  plan->buffer_size = static_cast<unsigned>(candidates + topk_max(candidates, strided));
  const bool in_shared = room != Room::GLOBAL;
  plan->groups_at = static_cast<unsigned>(2 * threads + (in_shared ? candidates + strided : 0));
  return 16 * topk_max(plan->groups_at + groups, in_shared ? 2 * threads + plan->buffer_size : 0);
}

bool needs_segments(const Shape &shape, const topk_task &task) {
  // A threshold needs several groups for each of the best k.
  if (shape.tiles * 32 < 2 * shape.k)
    return false;
  if (task.column_stride > 1)
    return true;
  const int cluster_shift = cluster_shift_for(shape, shape.tiles);
  const bool fills_gpu = 3 * shape.rows << cluster_shift >= 2 * shape.device.multiprocessors;
  return shape.tiles >> cluster_shift >
         (fills_gpu ? tuning::MAX_TILES_ON_FULL_GPU : tuning::MAX_TILES_ON_IDLE_GPU);
}

bool is_worth_sampling(const Shape &shape, const topk_task &task, int64_t block_tiles,
                       int threads) {
  const bool is_slow = block_tiles < shape.tiles || shape.type == TOPK_F64 || !has_plain_pass(task);
  const int64_t most = is_slow ? tuning::MAX_SAMPLED_COLUMNS_PER_WINNER_IF_SLOW
                               : tuning::MAX_SAMPLED_COLUMNS_PER_WINNER;
  // In a wave or two, blocks would make their second pass together, with the memory idle.
  const bool has_few_waves =
      shape.rows * threads <= 2 * shape.device.multiprocessors * max_threads(shape.type);
  return block_tiles <= block::SAMPLE_TILES * threads / 32 || shape.columns <= most * shape.k ||
         (has_few_waves && !is_slow);
}

topk_status run(topk_context *context, const topk_task &task, Span span, Grid grid, FilterPlan plan,
                bool in_shared) {
  plan.first_selection = span.first;
  grid.blocks = span.count << plan.cluster.shift;
  if (!in_shared)
    TOPK_TRY(lay_out_scratch(context, TOPK_SLOT_BACKEND, [&](Arena &arena) {
      plan.buffers = arena.take<uint4>(grid.blocks * plan.buffer_size);
    }));
  return launch_filter(context, task, grid, plan);
}

int alignment_for(const topk_task &task) {
  const int64_t bytes = task.columns * topk_type_size(task.query.type);
  return bytes <= tuning::MAX_SHORT_ROW_BYTES ? VECTOR_ALIGNMENT : LINE_ALIGNMENT;
}

Shape shape_of(const Device &device, const topk_task &task, Span span) {
  return {device,
          task.query.type,
          span.count,
          task.columns,
          topk_min(task.query.k, task.columns),
          vectors_spanned(task, alignment_for(task))};
}

} // namespace

bool suits_collecting(const Device &device, const topk_task &task, Span span) {
  return needs_segments(shape_of(device, task, span), task);
}

topk_status select_by_filtering(topk_context *context, const topk_task &task, Span span) {
  const Device &device = device_of(context);
  FilterPlan plan = {};
  plan.alignment = alignment_for(task);
  const Shape shape = shape_of(device, task, span);
  plan.k = static_cast<unsigned>(shape.k);
  int64_t tiles = shape.tiles;
  if (task.group_maxima) {
    plan.gemm_groups = static_cast<unsigned>(topk_ceil_div(task.columns, GEMM_SEGMENT_COLUMNS)) *
                       GEMM_GROUPS_PER_SEGMENT;
    plan.group_shift = GEMM_GROUP_SHIFT;
    // Searching the groups is as much work as streaming this many tiles.
    tiles = topk_ceil_div(plan.gemm_groups, 128) + (shape.k << plan.group_shift) / 32;
  }
  plan.cluster.shift = cluster_shift_for(shape, tiles);
  tiles = topk_ceil_div(tiles, 1 << plan.cluster.shift);
  const int64_t blocks = span.count << plan.cluster.shift;
  const int most = max_threads(shape.type);
  int threads = threads_for(shape, blocks, tiles);
  plan.samples = !plan.gemm_groups && is_worth_sampling(shape, task, tiles, threads);
  const auto fits = [&](Room room) {
    return (lay_out(shape, tiles, threads, room, &plan) + STATIC_SHARED_BYTES) * (most / threads) <=
           device.shared_bytes + STATIC_SHARED_BYTES;
  };
  while (threads < most && !fits(Room::AMPLE))
    threads *= 2;
  const bool may_be_tight = plan.cluster.shift > 0 ||
                            16 * shape.vectors <= tuning::MAX_TIGHT_ROW_BYTES_PER_WINNER * shape.k;
  const Room room = fits(Room::AMPLE) || threads < most ? Room::AMPLE
                    : may_be_tight && fits(Room::TIGHT) ? Room::TIGHT
                                                        : Room::GLOBAL;
  const bool in_shared = room != Room::GLOBAL;
  Grid grid = {0, threads, lay_out(shape, tiles, threads, room, &plan), true,
               1 << plan.cluster.shift};

  const int64_t wave = device.multiprocessors * most / threads;
  plan.multiprocessors = device.multiprocessors;
  plan.wave = static_cast<unsigned>(blocks > 2 * wave ? wave : 0);
  plan.stagger_ns =
      static_cast<unsigned>(topk_min(tiles * tuning::STAGGER_NS_PER_TILE, tuning::MAX_STAGGER_NS));
  const int64_t selection_bytes = int64_t{16} * plan.buffer_size << plan.cluster.shift;
  const int64_t scratch_bytes = topk_min(context->memory_limit / 2, INT32_MAX);
  return in_batches(span, in_shared ? span.count : scratch_bytes / selection_bytes,
                    [&](Span batch) { return run(context, task, batch, grid, plan, in_shared); });
}

} // namespace topk
