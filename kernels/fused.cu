// Long rows in one launch: a block, or a team when rows are few, streams a row and selects from it.
#include <algorithm>

#include "block/groups.cuh"
#include "block/team.cuh"
#include "select.cuh"

namespace topk {
namespace {

// The fewer the blocks, the sooner it pays to spread a row over the whole GPU instead.
// Each limit has a tile to spare, for rows that start off a line.
constexpr int64_t FEW_ROWS = 8;
constexpr unsigned MAX_TILES_OF_FEW_ROWS = 32 + 1;
constexpr unsigned MAX_TILES_ON_IDLE_GPU = 128 + 1;
constexpr unsigned MAX_TILES_ON_FULL_GPU = 512 + 1;

struct Plan {
  int64_t first_selection;
  block::Team team;
  unsigned tiles;
  unsigned member_tiles;
  int group_shift;
  unsigned peaks_at; // in shared memory, counted in vectors
  unsigned inbox_at;
  unsigned multiprocessors;
  unsigned staggered_blocks;
  unsigned stagger_ns; // between the blocks of a multiprocessor
};

template <topk_type Type, bool Extras>
__global__ void __launch_bounds__(block::max_threads(Type), 1)
    fused_kernel(const __grid_constant__ topk_task task, const Plan plan,
                 const Scale<RealOf<Type>> scale) {
  uint4 *const shared = dynamic_shared();
  plan.team.join();
  // Blocks that start together would all select together, and leave the memory idle meanwhile.
  if (blockIdx.x < plan.staggered_blocks)
    __nanosleep(blockIdx.x / plan.multiprocessors * plan.stagger_ns);
  const Row<Type> row(task, plan.first_selection + plan.team.index(), LINE_ALIGNMENT);
  const auto groups_in = [&](unsigned tiles) { return tiles * TILE_VECTORS >> plan.group_shift; };
  const unsigned first = min(plan.team.member() * plan.member_tiles, plan.tiles);
  const unsigned end = min(first + plan.member_tiles, plan.tiles);
  auto *const peaks = reinterpret_cast<KeyOf<Type> *>(shared + plan.peaks_at);
  block::Tally<Type> tally = block::stream<Type, Extras>(row, first, end, scale, plan.group_shift,
                                                         peaks + groups_in(first));
  plan.team.pool(tally, &shared[plan.inbox_at].x, peaks, groups_in(first), groups_in(end), scale);
  if (plan.team.member() != 0)
    return;

  const int64_t k = topk_min(task.query.k, task.columns);
  block::Shortlist<Type> list(shared, k);
  const block::Survey<Type> survey(tally, task.query, scale, static_cast<unsigned>(k));
  const auto items = Items<Type>::below(plan.tiles * TILE_VECTORS * Vector<Type>::length - 1);
  const unsigned groups = groups_in(plan.tiles);
  list.floor = items.lowest_with(survey.floor);
  block::shortlist_runs(
      list, items, {peaks, groups, plan.group_shift}, groups, [](unsigned i) { return i; },
      survey.top, survey.is_tight(k));
  block::shortlist_elements(list, items, row, plan.group_shift, survey.top);
  survey.conclude(row, items, list, scale);
}

// Clusters of more than two blocks fit well on only half of the multiprocessors.
int team_shift_for(const Device &device, int64_t rows, int64_t tiles) {
  if (!device.has_clusters || tiles <= 32 || 2 * rows > device.multiprocessors)
    return 0;
  return 8 * rows > device.multiprocessors ? 1 : 2;
}

int threads_for(const Device &device, topk_type type, int64_t blocks, int64_t tiles, int64_t k) {
  // A warp for every 8 tiles, and enough threads for their peaks to give a tight floor.
  const int64_t most = k > 2048 ? 1024 : k > 128 ? 512 : k > 64 || tiles > 64 ? 256 : 128;
  const int64_t usual = clamp(topk_max(tiles * 4, 2 * k), 64, most);
  // Few blocks take more, as far as they all still run at once.
  const int64_t room = device.multiprocessors * block::max_threads(type) / blocks / 2 + 1;
  const int64_t spare = topk_min(room, clamp(tiles * 32, 32, tiles > 128 ? 1024 : 512));
  return std::min(1 << ceil_log2(topk_max(usual, spare)), block::max_threads(type));
}

template <topk_type Type>
Grid plan_for(const Device &device, const topk_task &task, Span span, Plan *plan) {
  const int64_t k = topk_min(task.query.k, task.columns);
  const int64_t tiles = topk_ceil_div(vectors_spanned(task, LINE_ALIGNMENT), TILE_VECTORS);
  const int team_shift = team_shift_for(device, span.count, tiles);
  const int64_t blocks = span.count << team_shift;
  const int64_t member_tiles = topk_ceil_div(tiles, 1 << team_shift);
  const int threads = threads_for(device, Type, blocks, member_tiles, k);
  // Larger groups leave fewer peaks to search, but more to read again: at most 1/64 of the row.
  int group_shift = block::least_group_shift(tiles * TILE_VECTORS, k);
  const auto groups = [&] { return tiles * TILE_VECTORS >> group_shift; };
  while (group_shift < block::MAX_GROUP_SHIFT && groups() > 1024 && groups() > 128 * k)
    group_shift++;

  const int64_t peaks_at = block::Shortlist<Type>::shared_bytes(k, threads) / 16;
  const int64_t inbox_at = peaks_at + topk_ceil_div(groups() * sizeof(KeyOf<Type>), 16);
  const int64_t inbox_bytes = sizeof(block::Tally<Type>) * threads * ((1 << team_shift) - 1);
  const int64_t wave = device.multiprocessors * block::max_threads(Type) / threads;
  *plan = {span.first,
           {team_shift},
           static_cast<unsigned>(tiles),
           static_cast<unsigned>(member_tiles),
           group_shift,
           static_cast<unsigned>(peaks_at),
           static_cast<unsigned>(inbox_at),
           static_cast<unsigned>(device.multiprocessors),
           static_cast<unsigned>(blocks > 2 * wave ? wave : 0),
           static_cast<unsigned>(topk_min(tiles * 48, 4096))};
  return {blocks, threads, 16 * inbox_at + inbox_bytes, false, 1 << team_shift};
}

} // namespace

bool suits_fused(topk_context *context, const topk_task &task, Span span) {
  const Device &device = device_of(context);
  Plan plan;
  const Grid grid = with_type(task.query.type,
                              [&](auto type) { return plan_for<type>(device, task, span, &plan); });
  const bool fills_gpu = 3 * grid.blocks >= 2 * device.multiprocessors;
  const bool is_short =
      span.count <= FEW_ROWS
          ? plan.tiles <= MAX_TILES_OF_FEW_ROWS
          : plan.member_tiles <= (fills_gpu ? MAX_TILES_ON_FULL_GPU : MAX_TILES_ON_IDLE_GPU);
  return is_short && grid.shared_bytes <= device.shared_bytes;
}

topk_status select_fused(topk_context *context, const topk_task &task, Span span) {
  return with_type(task.query.type, [&](auto type) {
    Plan plan;
    const Grid grid = plan_for<type>(device_of(context), task, span, &plan);
    return launch(context,
                  needs_extras(task.query) ? fused_kernel<type, true> : fused_kernel<type, false>,
                  grid, task, plan, scale_of<type>(task.query));
  });
}

} // namespace topk
