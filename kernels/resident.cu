// Short rows: a block, often of one warp, loads a whole row into registers and selects from there.
#include "block/survey.cuh"
#include "select.cuh"

namespace topk {
namespace {

constexpr int TILES_PER_WARP = 2;

template <topk_type Type, bool Plain>
__global__ void __launch_bounds__(block::max_threads(Type), 1)
    resident_kernel(const __grid_constant__ topk_task given, const int64_t first_selection,
                    const Scale<RealOf<Type>> scale) {
  using Key = KeyOf<Type>;
  constexpr unsigned tile_length = TILE_VECTORS * Vector<Type>::length;
  uint4 *const shared = dynamic_shared();
  take_turn();
  const topk_task task = folded<Type, Plain>(given);
  const Row<Type> row(task, first_selection + blockIdx.x, VECTOR_ALIGNMENT);
  const auto index_of = [](int t) -> unsigned {
    return t * block::warp_count() + block::warp_index();
  };
  static_assert(TILES_PER_WARP == 2);
  const bool is_used[] = {index_of(0) * tile_length < row.positions(),
                          index_of(1) * tile_length < row.positions()};

  Tile<Type> tiles[TILES_PER_WARP];
#pragma unroll
  for (int t = 0; t < TILES_PER_WARP; t++)
    if (is_used[t])
      tiles[t] = row.is_whole_tile(index_of(t)) ? row.load_whole_tile(index_of(t), warp::lane())
                                                : row.load_any_tile(index_of(t), warp::lane());

  const Rival<Type> rival = Rival<Type>::of(row, row.head);
  block::Tally<Type> tally;
#pragma unroll
  for (int t = 0; t < TILES_PER_WARP; t++) {
    if (is_used[t]) {
      Key peaks[TILE_DEPTH];
      tiles[t] = tiles[t].negated_if(task.query.smallest);
      tally.template add<!Plain>(tiles[t], index_of(t), task.query, scale, rival, peaks);
    }
  }

  const int64_t k = topk_min(task.query.k, task.columns);
  block::Shortlist<Type> list(shared, k);
  const block::Survey<Type> survey(tally, task.query, scale, static_cast<unsigned>(k));
  const auto items = Items<Type>::below(row.positions());
  list.floor = items.lowest_with(survey.floor);
  list.narrow(
      [&](Key least, auto take) {
#pragma unroll
        for (int t = 0; t < TILES_PER_WARP; t++)
          if (is_used[t])
            block::offer(tiles[t], index_of(t), items, least, take);
      },
      survey.top, survey.is_tight(k) || list.is_few(static_cast<unsigned>(task.columns)));
  survey.conclude(row, items, list, scale);
}

} // namespace

topk_status select_resident(topk_context *context, const topk_task &task, Span span) {
  const int64_t k = topk_min(task.query.k, task.columns);
  const int64_t tiles = topk_ceil_div(vectors_spanned(task, VECTOR_ALIGNMENT), TILE_VECTORS);
  // More warps share the work when there are few rows, or when the list is long.
  const bool spreads = span.count < 4 * device_of(context).multiprocessors || k > 16;
  const int64_t warps = topk_max(topk_ceil_div(tiles, spreads ? 1 : TILES_PER_WARP), k / 128);
  const int threads = static_cast<int>(topk_min(32 * warps, block::max_threads(task.query.type)));
  return with_type(task.query.type, [&](auto type) {
    return launch(context,
                  is_plain(task) ? resident_kernel<type, true> : resident_kernel<type, false>,
                  {span.count, threads, block::Shortlist<type>::shared_bytes(k, threads), true},
                  task, span.first, scale_of<type>(task.query));
  });
}

} // namespace topk
